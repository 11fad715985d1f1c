#!/bin/bash
# Roles and passwords are set at every start. Were they set only on the first, a database published
# later would still accept its earlier password.
set -euo pipefail

for role in writer reader; do
  [[ -s /secrets/$role/password ]] || head -c 24 /dev/urandom | base64 >"/secrets/$role/password"
done
if [[ -n ${MOLTUNE_DB_PASSWORD:-} ]]; then
  printf '%s\n' "$MOLTUNE_DB_PASSWORD" >/secrets/writer/password
fi

[[ -s $PGDATA/PG_VERSION ]] || initdb --encoding UTF8 --auth reject >/dev/null
# No other server can be using this volume, and a stale process id may by now be another process's.
rm -f "$PGDATA/postmaster.pid" /var/run/postgresql/.s.PGSQL.*.lock
options=(-c hba_file=/etc/moltune/pg_hba.conf -c max_connections=500)
pg_ctl start --wait --timeout 3600 --silent -o "${options[*]} -c listen_addresses= -c log_min_error_statement=panic"
psql --quiet --set ON_ERROR_STOP=1 --file /etc/moltune/roles.sql
pg_ctl stop --wait --silent
exec postgres "${options[@]}" -c listen_addresses='*' "$@"
