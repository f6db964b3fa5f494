#!/usr/bin/env bash
# record.sh NAME [postgres | crash]: writes fixtures/NAME. Run it once for each release that changes a format.
# RELEASE names the built checkout that writes it. `postgres` needs an empty database in TASKFLOW_DATABASE_URL.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=${RELEASE:-$here/../..}
target=$here/fixtures/$1
kind=${2:-sqlite}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TASKFLOW_SECRET_KEY=the-key-of-the-fixtures
taskflow() { node "$root/dist/taskflow.js" "$@"; }
anonymous="UPDATE owners SET host = 'fixture'"

keep_home() {
  node -e '
    const db = new (require(process.argv[1]).DatabaseSync)(".taskflow/taskflow.db");
    db.exec(process.argv[2]);
    db.close();
  ' "$root/node_modules/@photostructure/sqlite" "$anonymous; VACUUM"
  mkdir -p "$target/home"
  (cd .taskflow && cp -r taskflow.db "$@" "$target/home")
}

if [[ $kind == crash ]]; then cp -r "$here/fixtures/chain-source/." "$work"; else cp -r "$here/fixtures/source/." "$work"; fi
cd "$work"
mkdir node_modules
ln -s "$root" node_modules/taskflow-ts
ln -s "$root/node_modules/zod" node_modules/zod
taskflow build --out build

if [[ $kind == crash ]]; then
  CRASH_AT=80 taskflow run chain --manifest build || true
  keep_home journals
  exit
fi

taskflow variables set region eu-west
taskflow connections set warehouse postgres://loader:secret@localhost/warehouse

# The run is left unfinished: one item has failed, and the approval waits.
node "$root/dist/taskflow.js" run archive --param since=2026-12-31 --manifest build &
until [[ $(taskflow runs list --json) == *runId* ]]; do sleep 0.2; done
sleep 5
kill -9 $!

if [[ $kind == postgres ]]; then
  psql "$TASKFLOW_DATABASE_URL" -c "$anonymous"
  mkdir -p "$target"
  pg_dump "$TASKFLOW_DATABASE_URL" --inserts --no-owner --no-privileges | grep -v '^\\' | gzip -n > "$target/store.sql.gz"
  exit
fi

keep_home logs blobs
cp -rL build "$target/build"
rm -f "$target"/build/*.ts
