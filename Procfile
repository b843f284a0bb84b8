release: moorlog migrate
worker: moorlog worker
beat: moorlog beat
