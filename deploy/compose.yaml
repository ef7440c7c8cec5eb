# Two replicas on one PostgreSQL, reachable from this machine only:
#   echo "admin $(openssl rand -hex 32)" > deploy/tokens
#   POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up --build
name: tensormeta

services:
  tensormeta:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TENSORMETA_STORE: postgres://tensormeta@postgres/tensormeta
      TENSORMETA_TOKEN_FILE: /run/secrets/tokens
      # Outside the URL, any character may stand in a password.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    secrets: [tokens]
    deploy:
      replicas: 2
    ports:
      - 127.0.0.1:50051-50052:50051
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than --drain-seconds.
    stop_grace_period: 15s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: tensormeta
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which is closed while the database is first being set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tensormeta]
      interval: 2s
      retries: 30
    restart: unless-stopped

secrets:
  # Compose mounts it with its owner and mode, and the server's user, 65532, must be able to read it.
  tokens:
    file: tokens

volumes:
  postgres:
