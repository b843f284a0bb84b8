# Moorlog with its own Postgres and Redis, on one host. SETTINGS is the folder that holds
# moorlog.env, worker.env and api.env: see docs/hosting.md.
name: moorlog

x-services: &services
  MOORLOG_DATABASE_URL: postgresql://moorlog:${POSTGRES_PASSWORD:?}@postgres/moorlog
  MOORLOG_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis

x-moorlog: &moorlog
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: *services
  env_file: ["${SETTINGS:?}/moorlog.env"]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-probe: &probe
  interval: 30s
  timeout: 20s
  start_period: 60s

services:
  postgres:
    image: postgres:17
    # A failed statement in the log could hold users' metadata.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: moorlog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moorlog]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:8
    user: redis
    # It keeps nothing, since a message is only a wake-up. The password stays off the command line.
    command:
      - sh
      - -c
      - echo "requirepass $$REDISCLI_AUTH" >/tmp/redis.conf && exec redis-server /tmp/redis.conf --save ''
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  migrate:
    <<: *moorlog
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *moorlog
    command: [worker]
    env_file: ["${SETTINGS}/moorlog.env", "${SETTINGS}/worker.env"]
    environment:
      <<: *services
      MOORLOG_METRICS_URL: http://0.0.0.0:9464
    volumes: [archive:/archive]
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      <<: *probe
      test: [CMD, moorlog, doctor, schema, worker]

  beat:
    <<: *moorlog
    command: [beat]
    healthcheck:
      <<: *probe
      test: [CMD, moorlog, doctor, beat]

  api:
    <<: *moorlog
    command: [api, --host=0.0.0.0, --port=8000]
    env_file: ["${SETTINGS}/moorlog.env", "${SETTINGS}/api.env"]
    volumes: [cache:/home/moorlog/.cache]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  # For commands, as in `docker compose run --rm cli doctor`. `up` does not start it.
  cli:
    <<: *moorlog
    profiles: [cli]
    env_file: ["${SETTINGS}/moorlog.env", "${SETTINGS}/worker.env", "${SETTINGS}/api.env"]
    volumes: [archive:/archive]
    restart: "no"

volumes:
  postgres:
  archive:
  cache:
