#!/bin/sh
# Checks the plan for a new stack, in a store of its own, so nothing is created. Run it with
# `sh test.sh`.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
od -An -N32 -tx1 /dev/urandom >"$scratch/key"

# expect TEXT: fails unless the plan has it.
expect() {
  grep -qF -- "$1" "$scratch/plan" && return
  cat "$scratch/plan"
  echo "FAILED: the plan lacks $1" >&2
  exit 1
}

# Keep it apart from any daemon, and from what resmon has noted of this checkout.
unset RESMON_ADDR
export XDG_STATE_HOME="$scratch"
"${RESMON_BIN:-resmon}" preview --store "$scratch/state" --key-file "$scratch/key" \
  --stack dev --var greeting=Hi >"$scratch/plan"

expect 'input: "Hi, '
expect 'Plan: 1 to create'
echo "ok"
