#!/bin/sh
# Comes before go on the PATH of a gate run, and turns its test cache off even if a command sets GOFLAGS.
go='@GO@'

# The go behind us may be a wrapper that looks for the next one on PATH, which must not be this one.
own=${0%/*}
case $PATH in
*"$own":*) PATH=${PATH%%"$own":*}${PATH#*"$own":} ;;
esac
GOFLAGS="-count=1 $GOFLAGS" exec "$go" "$@"
