# shellcheck shell=bash
# Sourced instead of lib.sh: starts a throwaway PostgreSQL on $port, with its socket in $scratch. The user postgres
# has $password. Its certificate, $scratch/server.crt, is self-signed for localhost.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH
port=$(free_port)
password=$(openssl rand -hex 16)
echo "$password" >"$scratch/password"
self_sign "$scratch/server"

# PostgreSQL and PgBouncer refuse to run as root.
as_owner=(env --chdir "$scratch")
if ((EUID == 0)); then
  chown -R postgres "$scratch"
  as_owner+=(setpriv --reuid postgres --regid postgres --clear-groups)
fi
"${as_owner[@]}" initdb --no-sync --username postgres --pwfile password --auth scram-sha-256 \
  --encoding UTF8 --locale C.UTF-8 data >/dev/null
# A gentler stop would wait for any connection that a failed test left open.
trap '"${as_owner[@]}" pg_ctl stop --silent --pgdata data --mode immediate || true; clean_up' EXIT
"${as_owner[@]}" pg_ctl start --silent --pgdata data --log log \
  --options "-h 127.0.0.1 -p $port -k $scratch -c max_connections=300 -c ssl=on" \
  --options "-c ssl_cert_file=$scratch/server.crt -c ssl_key_file=$scratch/server.key" ||
  fail "PostgreSQL did not start: $(<"$scratch/log")"
