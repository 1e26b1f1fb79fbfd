#!/bin/bash
# glibc.sh PROGRAM...: fail if a program needs a glibc newer than 2.34, which Rocky Linux 9 has.
set -euo pipefail
LIMIT=2.34

[ $# -gt 0 ] || { sed -n '2s/^# //p' "$0"; exit 2; }
for program in "$@"; do
    # The loader refuses a program by its table of needed versions, so that is what counts.
    newest=$(readelf --version-info --wide "$program" | grep -oP 'Name: GLIBC_\K[0-9.]+' | sort -V | tail -n 1) ||
        { echo "$program names no glibc version: it must be linked dynamically" >&2; exit 1; }
    if ! printf '%s\n' "$newest" "$LIMIT" | sort -V -C; then
        echo "$program needs glibc $newest, which is newer than $LIMIT, for:" >&2
        readelf --dyn-syms --wide "$program" | grep -oP "\S+@GLIBC_$newest\b" >&2
        exit 1
    fi
    echo "$program needs glibc $newest"
done
