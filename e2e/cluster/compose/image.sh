#!/usr/bin/env bash
# Builds one image from this machine's Postgres, nats-server and shell, to stand in for the official
# postgres and nats images where none can be pulled. Usage: image.sh NAME POSTGRES_BIN NATS_SERVER
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{bin,etc,var/lib/postgresql}
install -d -m 1777 "$root/tmp" "$root/var/run/postgresql"

lib=$("$2/pg_config" --pkglibdir)
programs=("$2"/{postgres,initdb,psql,pg_isready})
cp --parents -rL "${programs[@]}" "$lib"/{plpgsql,dict_snowball}.so "$("$2/pg_config" --sharedir)" /usr/share/zoneinfo "$root"
for program in sh cat od tr mv mkdir chown chmod setpriv wget; do
  programs+=("$(command -v $program)")
  cp -L "${programs[-1]}" "$root/bin"
done
cp "$3" "$root/bin/nats-server"
ldd "${programs[@]}" | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp --parents -L -t "$root"
printf '%s\n' 'root:x:0:0::/:/bin/sh' 'postgres:x:999:999::/:/bin/sh' >"$root/etc/passwd"

cat >"$root/bin/entrypoint" <<'END'
#!/bin/sh
set -e
[ "$1" = postgres ] || exec "$@"
chown 999 /var/lib/postgresql
as="setpriv --reuid 999 --regid 999 --clear-groups"
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  $as initdb --auth scram-sha-256 --pwfile "$POSTGRES_PASSWORD_FILE" --encoding UTF8 --locale C
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
fi
exec $as "$@" -c listen_addresses='*'
END
chmod 755 "$root/bin/entrypoint"
tar -C "$root" -c . | docker import --change "ENV PATH=/bin:$2" --change "ENV PGDATA=/var/lib/postgresql/data" \
  --change 'ENTRYPOINT ["/bin/entrypoint"]' - "$1"
