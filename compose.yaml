# Sluice on a laptop:
#
#   export SLUICE_TOKEN=$(openssl rand -hex 24)
#   docker compose up --detach
#   curl -H "Authorization: Bearer $SLUICE_TOKEN" localhost:8080/v1/jobs -d '{"url": "http://host.docker.internal:3000/hook"}'
#
# The database's password is no secret, so its port is not published.
name: sluice

x-settings: &settings
  DATABASE_URL: postgres://sluice:sluice@database/sluice?sslmode=disable
  SLUICE_ENCRYPTION_KEYS_FILE: /keys/sluice

x-service: &service
  build: .
  volumes: ["keys:/keys:ro"]
  stop_grace_period: 11s
  depends_on:
    database: {condition: service_started}
    key: {condition: service_completed_successfully}

services:
  database:
    image: postgres:18
    environment: {POSTGRES_USER: sluice, POSTGRES_PASSWORD: sluice}
    volumes: ["database:/var/lib/postgresql"]

  # It makes the key that seals the secrets, once. Keep that volume for as long as the database's.
  key:
    build: .
    command: [sluice, key, --file, /keys/sluice]
    volumes: ["keys:/keys"]
    healthcheck: {disable: true}

  # Both services wait for the database by themselves.
  api:
    <<: *service
    command: [enqueue-api]
    environment:
      <<: *settings
      SLUICE_ADMIN_TOKENS: ${SLUICE_TOKEN:?make one up with openssl rand -hex 24}
    ports: ["127.0.0.1:${SLUICE_PORT:-8080}:8080"]

  dispatcher:
    <<: *service
    command: [dispatcher]
    environment:
      <<: *settings
      SLUICE_ALLOW_NETWORKS: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7
      SLUICE_LOG_LEVEL: debug
    ulimits: {nofile: 65536}
    extra_hosts: ["host.docker.internal:host-gateway"]

volumes:
  database:
  keys:
