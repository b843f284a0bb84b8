release: moorlog migrate
web: moorlog api --host 0.0.0.0 --port $PORT
worker: moorlog worker
beat: moorlog beat
