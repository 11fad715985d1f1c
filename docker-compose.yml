# EXPERIMENT picks a preset, or a file inside this folder. See docs/cluster.md.

x-writer: &writer
  environment:
    MOLTUNE_STORAGE: postgresql://moltune@db/moltune
    MOLTUNE_PASSWORD_FILE: /secrets/password
    MOLTUNE_LEASE_SECONDS: ${MOLTUNE_LEASE_SECONDS:-30}
    MOLTUNE_BACKEND: ${MOLTUNE_BACKEND:-auto}
  volumes:
    - writer-password:/secrets:ro
  depends_on:
    db: { condition: service_healthy, restart: true }
  init: true
  restart: unless-stopped

services:
  db:
    build: db
    restart: unless-stopped
    shm_size: 256mb
    environment:
      MOLTUNE_DB_PASSWORD: ${MOLTUNE_DB_PASSWORD:-}
    volumes:
      - database:/var/lib/postgresql/data
      - writer-password:/secrets/writer
      - reader-password:/secrets/reader

  coordinator:
    <<: *writer
    build: { context: ., dockerfile: coordinator/Dockerfile }
    command: [submit, "${EXPERIMENT:-demo}"]
    restart: "no"
    working_dir: /project
    volumes:
      - writer-password:/secrets:ro
      - .:/project:ro
      - ${MOLTUNE_DATA_DIR:-datasets}:/data

  worker:
    <<: *writer
    build: { context: ., dockerfile: worker/Dockerfile }
    deploy:
      replicas: 2

  gpu-worker:
    <<: *writer
    profiles: [gpu]
    build: { context: ., dockerfile: worker/Dockerfile.cuda }
    command: [--workers-per-gpu, "${WORKERS_PER_GPU:-4}"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  dashboard:
    build: { context: ., dockerfile: dashboard/Dockerfile }
    restart: unless-stopped
    init: true
    environment:
      MOLTUNE_STORAGE: postgresql://moltune_reader@db/moltune
      MOLTUNE_PASSWORD_FILE: /secrets/password
    volumes:
      - reader-password:/secrets:ro
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8080}:8080
    depends_on:
      db: { condition: service_healthy }
      coordinator: { condition: service_completed_successfully }

volumes:
  database:
  datasets:
  writer-password:
  reader-password:
