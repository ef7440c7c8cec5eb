#!/usr/bin/env bash
# Runs the image with buildah: sees it refuse to start with no tokens, stores a descriptor, sends SIGTERM, starts a new
# container on the same volume and reads the descriptor back. Needs root, curl, grpcurl and jq: test-image.sh [TAG]
set -euo pipefail
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs

# In a network of its own the image keeps its default address, whatever else runs on this machine.
[[ -n ${OWN_NETWORK:-} ]] || OWN_NETWORK=1 exec unshare --net bash "$0" "$@"
ip link set lo up

image=${1:-localhost/tensormeta}
scratch=$(mktemp -d)
containers=()
trap 'jobs -p | xargs -r kill; wait; buildah rm "${containers[@]}" >/dev/null; rm -rf "$scratch"' EXIT

fail() {
  echo "$0: $*" >&2
  exit 1
}

configured() {
  buildah inspect --type image "$image" | jq --raw-output ".Docker.config | $1"
}
mapfile -t serve < <(configured '.Entrypoint + .Cmd | .[]')
mapfile -t health_check < <(configured '.Healthcheck.Test[1:][]')

token=only-for-this-test
mkdir "$scratch/secrets"
echo "admin $token" >"$scratch/secrets/tokens"
chmod -R a+rX "$scratch/secrets"

# Sets $container.
create() {
  container=$(buildah from --pull-never "$image")
  containers+=("$container")
  # As Docker does, make a new volume from the image's folder, owner included.
  [[ -d $scratch/volume ]] || cp -a "$(buildah mount "$container")/data" "$scratch/volume"
  # Otherwise buildah mounts a volume of its own over ours.
  buildah config --volume /data- "$container"
}

start() {
  create
  buildah run --volume "$scratch/volume:/data" --volume "$scratch/secrets:/secrets:ro" \
    --env TENSORMETA_TOKEN_FILE=/secrets/tokens "$container" -- "${serve[@]}" &
  runner=$!
  for _ in {1..60}; do
    sleep 0.5
    buildah run "$container" -- "${health_check[@]}" && return
  done
  fail "the health check never passed"
}

stop() {
  # A signal to buildah would kill the server outright, so find the server among its descendants.
  local server=$runner child
  while child=$(pgrep --oldest --parent "$server"); do server=$child; done
  (($(ps -o uid= -p "$server") != 0)) || fail "the server runs as root"
  kill -TERM "$server"
  wait "$runner" || fail "the server did not exit cleanly on SIGTERM"
}

call() {
  grpcurl -plaintext -max-time 30 -H "authorization: Bearer $token" -d "$2" 127.0.0.1:50051 "tensormeta.v1.TensorService/$1"
}

create
refusal=$(timeout 60 buildah run --volume "$scratch/volume:/data" "$container" -- "${serve[@]}" 2>&1) &&
  fail "the server starts with no tokens"
[[ $refusal == *--token-file*--no-auth* ]] || fail "with no tokens the server says: $refusal"

start
[[ $(token=wrong call ListTensors '{}' 2>&1) == *Unauthenticated* ]] || fail "a wrong token is not refused"
page=$(curl --silent -H 'accept: text/html' 127.0.0.1:50051/ 127.0.0.1:50051/page.css)
[[ $page == *'Will your model fit?'*prefers-color-scheme* ]] || fail "the image does not serve the page"
call CreateTensor '{"name": "kept", "tensor": {"text": "f32[3, 4]"}}' >/dev/null
stop
! buildah run "${containers[0]}" -- "${health_check[@]}" 2>/dev/null || fail "the health check passes with no server"

start
shape=$(call GetShape '{"tensor": {"name": "kept"}}' | jq --compact-output .shape)
[[ $shape == '["3","4"]' ]] || fail "the descriptor came back with shape $shape"
stop
echo "$image kept its descriptor across a restart"
