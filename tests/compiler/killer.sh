#!/bin/sh
# Stands in for the clang at $REAL. A job that brings it code with taint is killed, as if memory had run out.
for argument; do
  case $argument in
  *.bc) if grep -q __asiago_call_labels "$argument"; then touch "$KILLED"; kill -KILL $PPID; exit 1; fi ;;
  esac
done
exec "$REAL" "$@"
