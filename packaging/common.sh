# shellcheck shell=bash
# What these scripts share. Source it from a script in this directory.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

version=$(cargo pkgid -p mpiscope-cli | sed 's/.*[#@]//')
target=${CARGO_TARGET_DIR:-target}
packages=$target/packages
machine=$(uname -m)
oldest_glibc=2.28
environment=${XDG_CACHE_HOME:-$HOME/.cache}/mpiscope-packaging/glibc-$oldest_glibc
sysroot=$environment/$machine-conda-linux-gnu/sysroot
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"
mkdir -p "$packages"

# lay_out COMMAND PREFIX: puts a built command under PREFIX, with all that it installs.
# Nothing is stripped, because debuggers need the types of the MPIR symbols.
lay_out() {
    install -D "$1" "$2/bin/mpiscope"
    "$2/bin/mpiscope" install --prefix "$2" >/dev/null
    mkdir -p "$2/share/doc/mpiscope"
    git ls-files -z '*.md' 'docs/*' 'LICENSE-*' | xargs -0 cp --parents -t "$2/share/doc/mpiscope"
}

# glibc_floor PREFIX: the oldest glibc on which everything there runs.
glibc_floor() {
    readelf --version-info "$1/bin/mpiscope" "$1"/lib/*.so |
        sed -n 's/.*Name: GLIBC_\([0-9.]*\).*/\1/p' | sort -V | tail -1
}
