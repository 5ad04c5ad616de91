# shellcheck shell=bash
# What scripts/test, scripts/lint and scripts/install share. It runs on the bash 3.2 of macOS.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export RESMON_TEST_TOOLS=${RESMON_TEST_TOOLS:-$HOME/.cache/resmon-test}
export PATH=$PATH:$RESMON_TEST_TOOLS/conda/bin:$RESMON_TEST_TOOLS/bin

# Unoptimized and with no debug information, Pulumi's Go SDK builds in half the time.
if [[ ${GOFLAGS:-} != *-gcflags* ]]; then
  usual_flags=$(go env GOFLAGS 2>/dev/null)
  export GOFLAGS="$usual_flags '-gcflags=all=-N -l -dwarf=false' -ldflags=-w"
fi

# The exit status of a check that lacks something it needs.
readonly NOT_RUN=77

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
results=()
failed=false

have() { command -v "$1" >/dev/null; }

# The suites that are not Rust, by name.
script_suites() {
  local suite
  for suite in scripts/suites/*; do
    if [[ -f $suite ]]; then basename "$suite"; fi
  done
}

# record NAME STATUS SECONDS
record() {
  local verdict=passed
  if [[ $2 == "$NOT_RUN" ]]; then
    verdict="NOT RUN"
    if [[ ${CI:-} == true ]]; then failed=true; fi
  elif [[ $2 != 0 ]]; then
    verdict=FAILED
    failed=true
  fi
  results+=("$(printf '%-8s %5ss  %s' "$verdict" "$3" "$1")")
}

# check NAME COMMAND...: runs the command, records how it went, and returns its status.
check() {
  local name=$1 started=$SECONDS status=0
  shift
  printf '\n== %s\n' "$name"
  "$@" || status=$?
  record "$name" "$status" $((SECONDS - started))
  return "$status"
}

# prepare GROUP SUITE...: installs a group of scripts/install, if one is named, and sets the suites
# up, all in the background. A suite whose set-up fails is not run.
prepare() {
  local group=$1 suite
  shift
  {
    if [[ -n $group ]]; then scripts/install "$group"; fi
    for suite in "$@"; do
      "scripts/suites/$suite" setup && touch "$scratch/$suite.ready"
    done
  } >"$scratch/prepare.log" 2>&1 &
  preparing=$!
  # A background job ignores Ctrl-C.
  trap 'kill "$preparing" 2>/dev/null; exit 130' INT TERM
}

await_preparation() {
  printf '\n== installing tools under %s\n' "$RESMON_TEST_TOOLS"
  wait "$preparing"
  trap - INT TERM
  cat "$scratch/prepare.log"
}

# run_suite NAME test|lint
run_suite() {
  if [[ ! -e $scratch/$1.ready ]]; then
    echo "its set-up failed: see above, or run scripts/suites/$1 setup" >&2
    return "$NOT_RUN"
  fi
  "scripts/suites/$1" "$2"
}

summarize() {
  printf '\n== summary, after %ss\n' "$SECONDS"
  printf '%s\n' "${results[@]}"
  ! $failed
}
