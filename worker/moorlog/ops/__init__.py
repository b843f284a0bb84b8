"""For operators: status, doctor, metrics, waiting for a sweep, and rotating keys."""
