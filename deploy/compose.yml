# The API and workers on PostgreSQL and a bucket of yours. docs/fleet.md says what goes in deploy/.env.
x-photomill: &photomill
  build: { context: .., dockerfile: deploy/Dockerfile }
  env_file: .env
  environment:
    PHOTOMILL_DATABASE_URL: postgresql://photomill@database/photomill
    # Inside the URL, it could not have characters such as @ or /.
    PGPASSWORD: ${DATABASE_PASSWORD:?}
    PHOTOMILL_STORAGE_URL: ${PHOTOMILL_STORAGE_URL:?}
  volumes: ["data:/data"]
  init: true
  restart: unless-stopped
  stop_grace_period: 340s
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  api:
    <<: *photomill
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    ports: ["127.0.0.1:8400:8400"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8400/readyz').raise_for_status()"]
  worker:
    <<: *photomill
    command: [worker]
  migrate:
    <<: *photomill
    command: [migrate]
    restart: "no"
    depends_on:
      database: { condition: service_healthy }
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: photomill
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, photomill]
      interval: 2s
      retries: 30

volumes:
  data:
  database:
