# PostgreSQL is both the store and the broker. The three secrets come from .env, as do connections and Variables.
x-taskflow: &taskflow
  build: .
  env_file: .env
  init: true
  restart: unless-stopped
  stop_grace_period: 10m
  depends_on:
    postgres:
      condition: service_healthy

x-environment: &environment
  TASKFLOW_DATABASE_URL: postgres://taskflow:${POSTGRES_PASSWORD:?set it in .env}@postgres/taskflow
  TASKFLOW_BROKER_URL: postgres://taskflow:${POSTGRES_PASSWORD:?set it in .env}@postgres/taskflow
  TASKFLOW_SECRET_KEY: ${TASKFLOW_SECRET_KEY:?set it in .env}

x-healthcheck: &healthcheck # As text, because podman-compose empties a list that several containers share.
  test: >-
    node -e "fetch('http://127.0.0.1:8080/healthz').then((r) => process.exit(r.ok ? 0 : 1))"
  interval: 30s

services:
  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: taskflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "taskflow"]
      interval: 2s
      retries: 30

  server:
    <<: *taskflow
    environment:
      <<: *environment
      TASKFLOW_TOKEN: ${TASKFLOW_TOKEN:?set it in .env}
    ports: ["127.0.0.1:${TASKFLOW_PORT-8080}:8080"]
    healthcheck: *healthcheck

  worker:
    <<: *taskflow
    command: ["taskflow", "worker", "--health-port", "8080"]
    environment:
      <<: *environment
      # Tasks have no need of the admin token.
      TASKFLOW_TOKEN: ""
    healthcheck: *healthcheck
    deploy:
      replicas: 2

volumes:
  postgres:
