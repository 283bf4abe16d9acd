# Keylore on PostgreSQL and Redis. Copy example.env to .env and fill it in first.

x-keylore: &keylore
  image: keylore
  restart: unless-stopped
  init: true
  environment:
    DATABASE_URL: postgres://keylore:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres:5432/keylore
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379/0
    KEYLORE_PUBLIC_URL: ${KEYLORE_PUBLIC_URL:-}
    KEYLORE_TIME_ZONE: ${KEYLORE_TIME_ZONE:-}
    KEYLORE_ALLOWED_PATHS: /inputs
    KEYLORE_RATER_ENDPOINT: ${KEYLORE_RATER_ENDPOINT:-}
    KEYLORE_RATER_KEY: ${KEYLORE_RATER_KEY:-}
    HF_TOKEN: ${HF_TOKEN:-}
  volumes:
    - home:/data/home
    - files:/data/files
    - models:/data/models
    - ${KEYLORE_INPUTS:-./inputs}:/inputs:ro

x-worker: &worker
  <<: *keylore
  # The image is built for `web`, so a worker must never look for it in a registry.
  pull_policy: never
  # A worker serves no page. Its heartbeat shows on the queue's page, and in /healthz.
  healthcheck:
    disable: true
  depends_on:
    web:
      condition: service_healthy

services:
  web:
    <<: *keylore
    build:
      context: ..
      dockerfile: docker/Dockerfile
    pull_policy: build
    command: ["serve", "--host", "0.0.0.0", "--port", "8000", "--no-worker", "--processes", "${KEYLORE_PROCESSES:-4}"]
    ports:
      - ${KEYLORE_LISTEN:-127.0.0.1:8000}:8000
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  worker:
    <<: *worker
    command: ["worker", "--device", "cpu"]

  # The explorer's short questions, which must not wait behind a long run.
  probes:
    <<: *worker
    command: ["worker", "--device", "cpu", "--queue", "probes"]

  gpu-worker:
    <<: *worker
    profiles: ["gpu"]
    command: ["worker", "--device", "cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${KEYLORE_GPU:-0}"]
              capabilities: ["gpu"]

  postgres:
    image: postgres:15
    # Each process of the web server keeps up to 18 connections.
    command: ["postgres", "-c", "max_connections=300"]
    restart: unless-stopped
    environment:
      POSTGRES_USER: keylore
      POSTGRES_DB: keylore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the database is first being made, only its socket answers.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "keylore"]
      interval: 5s
      retries: 24

  # It carries only nudges. The queue itself is in the database, so nothing here is saved.
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set it in docker/.env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in docker/.env}
    healthcheck:
      test: ["CMD", "redis-cli", "-e", "ping"]
      interval: 5s
      retries: 24

volumes:
  database:
  files:
  home:
  models:
