#pragma once

#include <string_view>

namespace hush::database {

// For any POSIX shell. It learns the socket and the port from the server that runs, and the superuser from
// Patroni's or Spilo's variables. A password stays in the environment. Patroni's own login is over TCP by
// default, so that is tried if the socket refuses. Root runs no program whose path another user could choose.
// The argument is the query.
inline constexpr std::string_view kScript = R"sh(
word() { tr '\0' '\n' <"$file" | sed -n "$1p"; }
places() {
  echo "data $PWD"
  for place in pg_wal base pg_tblspc/*; do (cd -P "$place" 2>/dev/null && echo "directory $PWD"); done
}
found=
for file in $(grep -lsae '--config-fil[e]=' /proc/[0-9]*/cmdline); do
  { cd -P "${file%/*}/cwd" || cd -P "$(word 3)"; } 2>/dev/null && [ -r postmaster.pid ] && found=1 && break
done
if [ -z "$found" ]; then
  grep -qsE 'postgres$|postmaster$|pg_rewind$|pg_basebackup$' /proc/[0-9]*/comm
  case $? in 1|2) echo state absent;; *) exit;; esac
  while read -r _ top _; do
    case $top in /|/proc|/proc/*|/sys|/sys/*|/dev|/dev/*) continue;; esac
    for data in "$top" "$top"/* "$top"/*/*; do [ -f "$data/global/pg_control" ] && (cd -P "$data" && places); done
  done </proc/mounts
  exit
fi
{ read -r _; read -r _; read -r _; read -r port; read -r socket; read -r _; read -r _; read -r state
} <postmaster.pid || exit
echo "state $state"
places
if [ "$state" = stopping ]; then
  for file in $(grep -lsa '^postgres: .*walsender ' /proc/[0-9]*/cmdline); do
    pid=${file#/proc/}; printf 'sender %s %s\n' "${pid%/*}" "$(tr '\0\n' '  ' <"$file")"
  done
fi
[ "$state" = ready ] || exit
case $socket in /*|@*) ;; '') socket=127.0.0.1;; *) socket=$PWD/$socket;; esac
[ "$(id -u)" = 0 ] || PATH=$PATH:$(word 1 | sed 's,/[^/]*$,,')
unset PGHOSTADDR PGSERVICE PGTARGETSESSIONATTRS
export PGUSER="${PATRONI_SUPERUSER_USERNAME:-${PGUSER_SUPERUSER:-postgres}}" PGCONNECT_TIMEOUT=3 \
  PGPASSWORD="${PATRONI_SUPERUSER_PASSWORD:-${PGPASSWORD_SUPERUSER:-$PGPASSWORD}}" PGAPPNAME=patroni-hush \
  PGCLIENTENCODING=UTF8 \
  PGOPTIONS='-c default_transaction_read_only=on -c statement_timeout=4s -c search_path=pg_catalog'
for host in "$socket" 127.0.0.1; do
  psql -XAtw -h "$host" -p "$port" -d postgres -c "$1"
  [ $? = 2 ] || break
done
)sh";

// For PostgreSQL 10 and later. Whole rows become JSON, so that a column may be missing. A user who would be
// shown only a part may not read data_directory, and so gets an error. Patroni opens replication connections
// for a moment to learn a timeline, which never leave the state `startup`. pgBackRest, WAL-G and Barman can
// hold a backup open in an ordinary session.
inline constexpr std::string_view kQuery = R"sql(
select 'answer ' || jsonb_build_object(
  'data', current_setting('data_directory'),
  'standby', pg_is_in_recovery(),
  'paused', case when pg_is_in_recovery() then pg_is_wal_replay_paused() end,
  'segment', pg_size_bytes(current_setting('wal_segment_size')),
  'pending', (select jsonb_agg(name) from pg_settings where pending_restart),
  'settings', (select jsonb_object_agg(name, setting) from pg_settings where name in
    ('recovery_min_apply_delay', 'max_slot_wal_keep_size', 'sync_replication_slots', 'synchronous_standby_names')),
  'slots', (select jsonb_agg(to_jsonb(s) || jsonb_build_object('catalog_xmin', catalog_xmin::text::bigint,
    'position', coalesce(confirmed_flush_lsn, restart_lsn) - '0/0')) from pg_replication_slots s),
  'clients', (select jsonb_agg(to_jsonb(r) || jsonb_build_object('plugin', plugin))
    from pg_stat_replication r left join pg_replication_slots on active_pid = pid
    where state <> 'startup' or plugin is not null),
  'backups', (select jsonb_agg(b) from (select pid, usename, client_addr, application_name, 'backup' as state
    from pg_stat_activity where backend_type = 'client backend' and application_name <> 'patroni-hush' and
      (application_name ~* '^(pgBackRest \[backup|barman_backup|pg_dump)' or
       query ~* '^\s*select\M.*\mpg_(backup_start|start_backup)\s*\(')) b))::text
)sql";

}  // namespace hush::database
