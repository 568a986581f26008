#!/bin/sh
# Build the Containerfile on a local Debian base, and try the image. Needs root, buildah and debootstrap.
# Given a Python that has the lab and `pod`, it goes on to run the chart's pod. With `release`, it tries a release instead.
set -eu
for program in buildah debootstrap; do
    command -v $program >/dev/null || { echo "$program is missing: apt-get install buildah debootstrap" >&2; exit 2; }
done
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
export BUILDAH_ISOLATION=chroot
own_buildah="buildah --storage-driver vfs --root $work/storage --runroot $work/run"
buildah() { command $own_buildah "$@"; }

debootstrap --variant=minbase --include=python3-venv,ca-certificates bookworm "$work/base" ${MIRROR:-} >"$work/log" \
    || { tail "$work/log"; exit 1; }
# The host's trust store, for a package index behind a private CA.
cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/ssl/certs/"
printf '[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n' >"$work/base/etc/pip.conf"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base" /
buildah commit --quiet --rm "$base" localhost/lab-base

if [ "${2:-}" = release ]; then
    "$1" -m lab.registry "$work" BUILDAH="$own_buildah" BASE_IMAGE=localhost/lab-base PLATFORMS="linux/$(dpkg --print-architecture)"
    exit
fi
make image BUILDAH="$own_buildah" BASE_IMAGE=localhost/lab-base PLATFORMS="linux/$(dpkg --print-architecture)" DIST="$work"
buildah tag "$(buildah pull --quiet "oci-archive:$(echo "$work"/*-image.tar)")" localhost/csr-approver
container=$(buildah from localhost/csr-approver)
inside() { buildah run --env AWS_EC2_METADATA_DISABLED=true --volume "$PWD/fixtures:/fixtures:ro" "$@"; }

test "$(inside "$container" id -u)" = 65532
inside "$container" sh -c '! command -v cc && ! command -v gcc'
inside "$container" machine-approver --version
# As OpenShift runs it: under a user ID that has no account.
status=0
inside --user 1000650000:0 "$container" csr-approver audit -f /fixtures/example.yaml >"$work/audit" || status=$?
cat "$work/audit"
test $status = 1
grep -q 'deny  *Localhost' "$work/audit"
echo "The image was built, and ran audit."
test $# = 0 && exit

mkdir "$work/images"
go=$("$1" -c 'from lab import tools; print(tools.find("go"))')
CGO_ENABLED=0 GOCACHE="$work/go" "$go" build -o "$work/pause" lab/pause.go
pause=$(buildah from scratch)
buildah add --quiet "$pause" "$work/pause" /pause
buildah config --entrypoint '["/pause"]' "$pause"
buildah commit --quiet --rm "$pause" localhost/pause
for image in pause csr-approver; do
    buildah push --quiet localhost/$image "docker-archive:$work/images/$image.tar:localhost/$image:lab"
done
"$1" -m lab.pod "$work/images"
