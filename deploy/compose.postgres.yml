# The same crawl on PostgreSQL in place of NATS. From the top of the checkout:
#   docker compose -f docker-compose.yml -f deploy/compose.postgres.yml up
# A project of its own, so that it shares no volume with the crawl on NATS.
name: petrimesh-postgres

x-on-postgres: &on-postgres
  environment:
    PETRIMESH_NATS: !reset null
    PETRIMESH_NATS_WAIT: !reset null
    PETRIMESH_POSTGRES: postgres://petrimesh@postgres:5432/petrimesh
    PETRIMESH_POSTGRES_WAIT: 2m
  depends_on: !override [postgres]

services:
  nats: !reset null
  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: petrimesh
      # It asks for no password, so its port is not published. For real work set POSTGRES_PASSWORD in place of this, and PGPASSWORD above.
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
  worker-1: *on-postgres
  worker-2: *on-postgres
  worker-3: *on-postgres
  gateway: *on-postgres
  web: *on-postgres

volumes:
  postgres:
