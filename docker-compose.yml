# Steward on PostgreSQL, with two workers. docs/deployment.md says how to start it.
name: steward

x-steward: &steward
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  environment:
    STEWARD_DB: postgres://steward:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/steward?sslmode=disable
    STEWARD_QUEUE: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@redis:6379
    STEWARD_PUBLIC_URL: ${STEWARD_PUBLIC_URL:-http://127.0.0.1:8080}
    # Your own Redis servers and the rest, taken from .env if they are there.
    STEWARD_TARGET:
    STEWARD_PROTECT:
    STEWARD_SOURCE:
    STEWARD_HOOK:
    STEWARD_TRUSTED_PROXY:
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    interval: 10s
    timeout: 5s
    start_period: 20s

services:
  admin:
    <<: *steward
    command: [admin, serve, --no-worker, --listen, ":8080"]
    ports: ["127.0.0.1:8080:8080"]

  scheduler:
    <<: *steward
    command: [scheduler, serve, --monitor, ":8080"]
    deploy: { replicas: 2 }

  # The queue. It is not a target, and losing it loses nothing.
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    user: redis
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    volumes: ["queue:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: steward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, steward]
      interval: 5s
      timeout: 3s
      start_period: 30s

volumes:
  database:
  queue:
