# shellcheck shell=bash
# What the scripts in scripts/suites share. Each defines `setup`, `lint` and `run_tests`, and ends
# with `dispatch "$@"`. Arguments after `test` go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export RESMON_TEST_TOOLS=${RESMON_TEST_TOOLS:-$HOME/.cache/resmon-test}
export RESMON_BIN=${RESMON_BIN:-$PWD/target/debug/resmon}
tools=$RESMON_TEST_TOOLS/$(basename "$0")
requirements=integration-tests/requirements.txt
# The one environment that every suite runs in.
bin=$RESMON_TEST_TOOLS/python/bin

need() {
  local tool
  for tool in "$@"; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed" >&2 && exit 77; }
  done
}

# once FOLDER INSTALLER PACKAGE...: installs into the folder, unless these very packages are there.
once() {
  local folder=$1 installer=$2
  shift 2
  if [[ $(cat "$folder.installed" 2>/dev/null) == "$*" ]]; then return; fi
  rm -rf "$folder"
  "$installer" "$folder" "$@"
  echo "$*" >"$folder.installed"
}

with_pip() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile "${@:2}"
}

with_npm() {
  mkdir -p "$1"
  npm install --prefix "$1" --loglevel=error --no-audit --no-fund --save-exact "${@:2}"
}

lint_python() {
  "$bin/ruff" check "$@"
  "$bin/ruff" format --check "$@"
}

# The command looks for it beside itself.
build_resmon_hcl() { go -C client-sdk/hcl build -o "$(dirname "$RESMON_BIN")/resmon-hcl"; }

check_go_format() { ! gofmt -l "$@" | grep .; }

dispatch() {
  case ${1:-} in
    setup)
      need python3 go
      mkdir -p "$tools"
      # shellcheck disable=SC2046 # One word a line.
      once "${bin%/bin}" with_pip $(cat "$requirements")
      setup
      ;;
    lint) lint ;;
    test) run_tests "${@:2}" ;;
    *) echo "usage: $0 setup|test|lint" >&2 && exit 2 ;;
  esac
}
