# docker compose up --detach --wait
# docker compose exec api cat /secrets/admin-key
# Your own settings go into .env: see .env.example.
name: priorly

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

x-service: &service
  <<: *image
  environment:
    PRIORLY_DATABASE_URL: postgresql://priorly@database:5432/priorly
    PRIORLY_DATABASE_PASSWORD_FILE: /secrets/database-password
    PRIORLY_ADMIN_KEY_FILE: /secrets/admin-key
    PRIORLY_DATABASE_POOL: ${PRIORLY_DATABASE_POOL:-21}
    # These are passed on from the shell or from .env, where they are set.
    PRIORLY_ADMIN_KEY: # at least 16 characters; replaces the generated key
    PRIORLY_CACHE_MB:
    PRIORLY_CLIENT_TIMEOUT:
    PRIORLY_CORS_ORIGINS:
    PRIORLY_CURSOR_LIFETIME:
    PRIORLY_DASK_SCHEDULER:
    PRIORLY_KEEP_INTERACTIONS_FOR:
    PRIORLY_KEEP_IMPRESSIONS_FOR:
    PRIORLY_KEEP_MODELS:
    PRIORLY_KEEP_MODELS_FOR:
    PRIORLY_LEASE:
    PRIORLY_LOG_LEVEL:
    PRIORLY_MAX_IN_FLIGHT:
    PRIORLY_PATH_PREFIX:
    PRIORLY_PUBLIC_RATE_LIMIT:
    PRIORLY_RETRAIN_INTERVAL:
    PRIORLY_TOKEN_RATE_LIMIT:
    PRIORLY_WORK_TIMEOUT:
    PRIORLY_WRITE_WAIT:
  volumes:
    - secrets:/secrets:ro
    # Replicas map the live model from here, and so share one copy of it in memory.
    - cache:/var/cache/priorly
  depends_on:
    database: { condition: service_healthy }

services:
  # Makes the database's password and the admin key on the first start, and then exits.
  secrets:
    <<: *image
    command: [priorly, keys, init, /secrets]
    restart: "no"
    network_mode: none
    volumes:
      - secrets:/secrets

  database:
    image: postgres:17.6
    restart: unless-stopped
    stop_grace_period: 2m # for its last checkpoint
    logging: *logging
    shm_size: 256m
    command: [postgres, -c, max_connections=300, -c, shared_buffers=256MB, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: priorly
      POSTGRES_DB: priorly
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    volumes:
      - secrets:/secrets:ro
      - database:/var/lib/postgresql/data
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, priorly]
      interval: 3s
      retries: 20
      start_period: 5m # for recovery after a crash

  api:
    <<: *service
    command: [priorly, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    deploy: { replicas: "${PRIORLY_REPLICAS:-1}" }
    ports:
      - ${PRIORLY_BIND:-127.0.0.1}:${PRIORLY_PORTS:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=5)"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *service
    command: [priorly, worker, --alive-file, /tmp/alive]
    healthcheck:
      test: [CMD, python, -c, "import os, time; assert time.time() - os.path.getmtime('/tmp/alive') < 120"]
      interval: 5s
      start_period: 60s

  dask-scheduler:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --port, "8786", --no-dashboard]

  dask-worker:
    <<: *image
    profiles: [dask]
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard]
    deploy: { replicas: "${PRIORLY_DASK_WORKERS:-1}" }
    depends_on: [dask-scheduler]

volumes:
  cache:
  database:
  secrets:
