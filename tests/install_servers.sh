#!/bin/sh
# Installs PostgreSQL and Java from Debian's or Ubuntu's packages, where they are missing.
set -eu
missing=
command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing=postgresql
command -v java >/dev/null || missing="$missing default-jre-headless"
[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
    echo "Install PostgreSQL 13 or later and Java 17 or later, with initdb and java on the PATH." >&2
    exit 1
fi
[ "$(id -u)" = 0 ] && as_root= || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
