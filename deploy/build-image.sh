#!/usr/bin/env bash
# Builds the Dockerfile with buildah, needing no Docker engine and no image registry: build-image.sh [TAG]
# The builder image is an empty shell around this machine's /usr, its Rust toolchain and vendored crates.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$scratch"/root/{cargo,etc/ssl/certs,tmp}
cargo vendor --quiet --locked "$scratch/vendor"
printf '[source]\ncrates-io.replace-with = "vendor"\nvendor.directory = "/vendor"\n' >"$scratch/root/cargo/config.toml"
ln -s usr/{bin,lib,lib64} "$scratch/root"
cp -a /etc/alternatives "$scratch/root/etc"
cp /etc/ssl/certs/ca-certificates.crt "$scratch/root/etc/ssl/certs"

builder=$(buildah from scratch)
buildah copy --quiet "$builder" "$scratch/root" /
buildah config --env PATH=/toolchain/bin:/usr/bin --env CARGO_HOME=/cargo "$builder"
buildah commit --quiet --rm "$builder" localhost/tensormeta-builder

# The OCI format has no health check.
buildah bud --pull-never --format docker --build-arg BUILDER=localhost/tensormeta-builder \
  --volume /usr:/usr:ro --volume "$(rustc --print sysroot):/toolchain:ro" --volume "$scratch/vendor:/vendor:ro" \
  --file deploy/Dockerfile --tag "${1:-localhost/tensormeta}" .
