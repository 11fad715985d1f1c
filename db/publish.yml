# Opens the database to other machines: docker compose -f docker-compose.yml -f db/publish.yml up
services:
  db:
    environment:
      MOLTUNE_DB_PASSWORD: ${MOLTUNE_DB_PASSWORD:?choose a password before you publish the database}
    ports:
      - ${DB_ADDRESS:-0.0.0.0}:${DB_PORT:-5432}:5432
