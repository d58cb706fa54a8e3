# Sluice on a laptop:
#
#   export SLUICE_TOKEN=$(openssl rand -hex 24)
#   docker compose up --detach
#   curl -H "Authorization: Bearer $SLUICE_TOKEN" localhost:8080/v1/jobs -d '{"url": "http://host.docker.internal:3000/hook"}'
#
# The database's password is no secret, so its port is not published.
name: sluice

x-database: &database
  DATABASE_URL: postgres://sluice:sluice@database/sluice?sslmode=disable

services:
  database:
    image: postgres:18
    environment: {POSTGRES_USER: sluice, POSTGRES_PASSWORD: sluice}
    volumes: ["database:/var/lib/postgresql"]

  # Both services wait for the database by themselves.
  api:
    build: .
    command: [enqueue-api]
    environment:
      <<: *database
      SLUICE_ADMIN_TOKENS: ${SLUICE_TOKEN:?make one up with openssl rand -hex 24}
    ports: ["127.0.0.1:${SLUICE_PORT:-8080}:8080"]
    stop_grace_period: 11s
    depends_on: [database]

  dispatcher:
    build: .
    command: [dispatcher]
    environment:
      <<: *database
      SLUICE_ALLOW_NETWORKS: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7
      SLUICE_LOG_LEVEL: debug
    ulimits: {nofile: 65536}
    extra_hosts: ["host.docker.internal:host-gateway"]
    stop_grace_period: 11s
    depends_on: [database]

volumes:
  database:
