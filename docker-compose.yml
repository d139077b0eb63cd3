# `docker compose up` crawls the demo web on three partitions. Watch it at http://localhost:7400.
# `docker compose down --volumes` forgets the crawl. deploy/compose.postgres.yml runs the same on PostgreSQL.
name: petrimesh

x-petrimesh: &petrimesh
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    PETRIMESH_NATS: nats://nats:4222
    PETRIMESH_NATS_WAIT: 2m
    PETRIMESH_HOST: 0.0.0.0
    PETRIMESH_LOG_FORMAT: text
    PETRIMESH_DISK_DIR: /app/.petrimesh
    SQLITE_TMPDIR: /app/.petrimesh
    PETRIMESH_PARTITIONS: p1,p2,p3
    PETRIMESH_SET: |
      direct=false
      allowPrivate=true
      delayMs=100
      backoffMs=250
  depends_on: [nats]
  restart: unless-stopped
  read_only: true
  # For the workers' copies of the URLs on disk.
  volumes: ["disk:/app/.petrimesh"]
  cap_drop: [ALL]

services:
  nats:
    image: nats:2.15.1-alpine
    command: [--config, /etc/nats/petrimesh.conf]
    configs:
      - source: nats
        target: /etc/nats/petrimesh.conf
    volumes: ["nats:/data"]
    restart: unless-stopped
  worker-1:
    <<: *petrimesh
    command: [worker, crawler, --partition, p1]
  worker-2:
    <<: *petrimesh
    command: [worker, crawler, --partition, p2]
  worker-3:
    <<: *petrimesh
    command: [worker, crawler, --partition, p3]
  gateway:
    <<: *petrimesh
    # It has no tokens, so it is published on this machine's loopback alone. Set PETRIMESH_ADMIN_TOKEN for real work.
    command: [gateway, --port, "7400", --insecure]
    ports: ["127.0.0.1:7400:7400"]
  web:
    <<: *petrimesh
    command: [demo-web, --name, web, --url, "http://gateway:7400"]

configs:
  nats:
    content: |
      listen: "0.0.0.0:4222"
      jetstream { store_dir: "/data", sync_interval: always }

volumes:
  nats:
  disk:
