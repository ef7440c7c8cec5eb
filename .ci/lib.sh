# shellcheck shell=bash
# Sourced by every check: moves to the repository's root, finds the tools of .ci/setup, and cleans up on exit.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
tools=$CARGO_TARGET_DIR/tools
export PATH=$tools/venv/bin:$tools/conda/bin:$PATH

# The contract and the public Rust items are compared with those of this commit.
# shellcheck disable=SC2034
last_release=a9d2a5b

scratch=$(mktemp -d)

# Ends what this shell has left running in the background.
end_jobs() {
  local pid
  for pid in $(jobs -pr); do
    kill "$pid" 2>/dev/null || true
  done
  wait
}

clean_up() {
  end_jobs
  rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Makes the Python environment $tools/NAME, with the packages that .ci/requirements/NAME.txt pins.
install_environment() {
  [[ -d $tools/$1 ]] || python3 -m venv "$tools/$1"
  # Few of the modules are ever imported, and a cache of the wheels would take gigabytes of disk.
  "$tools/$1/bin/pip" install --quiet --no-compile --no-cache-dir --no-deps --requirement ".ci/requirements/$1.txt"
}

# Runs a command until it succeeds, for up to a minute.
eventually() {
  local deadline=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { "$@"; return; }
    sleep 0.1
  done
}

# Prints what stands in the fenced blocks of this kind.
fenced() {
  sed -n "/^\`\`\`$1\$/,/^\`/{/^\`/!p}"
}

# For steps that run real models: a process that passes 8 GiB fails, and the machine stays up.
cap_memory() {
  ulimit -S -d $((8 * 1024 * 1024))
}

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Makes NAME.crt and NAME.key for localhost, in the plainest way.
self_sign() {
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -out "$1.crt" -keyout "$1.key" 2>/dev/null
}

# Arguments go to the test program.
run_ignored_tests() {
  cargo test --locked --tests -- --ignored "$@" | tee "$scratch/report"
  grep -qE '^test result: ok\. [1-9]' "$scratch/report" || fail "no ignored test ran"
}

# Sets $TENSORMETA to a debug build, unless it already names a binary. Call it before `cap_memory`.
build_server() {
  [[ -z ${TENSORMETA:-} ]] || return 0
  # With the examples, dependencies get the features that `cargo test` builds them with.
  cargo build --locked --quiet --bins --examples
  export TENSORMETA=$CARGO_TARGET_DIR/debug/tensormeta
}

# Starts `tensormeta serve` with these flags, in an empty folder and on a free port. Sets $server_pid, and $address to
# HOST:PORT.
# shellcheck disable=SC2120,SC2034  # The flags are optional, and the caller reads the variables.
start_server() {
  build_server
  local folder bound='listening on 127\.0\.0\.1:[1-9][0-9]*'
  folder=$(mktemp -d -p "$scratch")
  (cd "$folder" && RUST_LOG=info exec "$TENSORMETA" serve --listen 127.0.0.1:0 "$@") >"$folder.log" 2>&1 &
  server_pid=$!
  eventually grep -q "$bound" "$folder.log" || fail "the server did not start: $(<"$folder.log")"
  address=$(grep -o -m 1 "$bound" "$folder.log" | cut -d ' ' -f 3)
}

# Fails unless the server at HOST:PORT has the page's files, and answers for one of its examples.
expect_page() {
  local path words
  while read -r path words; do
    [[ $(curl --silent --fail -H 'accept: text/html' -H 'sec-fetch-site: none' "$1$path") == *"$words"* ]] ||
      fail "the page's $path does not have: $words"
  done <<'PATHS'
/ Will your model fit?
/page.css prefers-color-scheme
/page.js addEventListener
/fit?model=example:bert-base fits in 24 GiB
PATHS
}
