"""Celery: the app, beat's schedule, and starting and stopping a worker."""
