#!/usr/bin/env bash
# record.sh NAME: writes fixtures/NAME with the built product. Run it once for each release that changes a format.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
target=$here/fixtures/$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TASKFLOW_SECRET_KEY=the-key-of-the-fixtures
taskflow() { node "$root/dist/taskflow.js" "$@"; }

cp -r "$here/fixtures/source/." "$work"
cd "$work"
mkdir node_modules
ln -s "$root" node_modules/taskflow-ts
ln -s "$root/node_modules/zod" node_modules/zod
taskflow build --out build
taskflow variables set region eu-west
taskflow connections set warehouse postgres://loader:secret@localhost/warehouse

# The run is left unfinished: one item has failed, and the approval waits.
node "$root/dist/taskflow.js" run archive --param since=2026-12-31 --manifest build &
until [[ $(taskflow runs list --json) == *runId* ]]; do sleep 0.2; done
sleep 3
kill -9 $!
node -e '
  const db = new (require(process.argv[1]).DatabaseSync)(".taskflow/taskflow.db");
  db.exec("UPDATE owners SET host = \x27fixture\x27; VACUUM");
  db.close();
' "$root/node_modules/@photostructure/sqlite"

mkdir -p "$target/home"
cp -r .taskflow/{taskflow.db,logs,blobs} "$target/home"
cp -rL build "$target/build"
rm -f "$target"/build/*.ts
