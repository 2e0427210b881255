#!/bin/sh
# Installs released programs, after checking them against the release's SHA256SUMS.
set -eu

# hack/dist fills this in. Where it is empty, the release is the folder that holds this script.
release_url=

usage() {
  cat >&2 <<'TEXT'
usage: install.sh [--to FOLDER] [--from URL|FOLDER] [crdhook|hello-operator]

  --to     where the programs go; by default ~/.local/bin
  --from   where the release's files are
TEXT
  exit 2
}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

fetch() {
  case $from in
    *://*) curl --fail --silent --show-error --location --retry 3 --output "$scratch/$1" "$from/$1" ;;
    *) cp "$from/$1" "$scratch/$1" ;;
  esac || fail "could not get $from/$1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

package=crdhook to=$HOME/.local/bin from=${release_url:-$(dirname "$0")}
while [ $# -gt 0 ]; do
  case $1 in
    --to) [ $# -gt 1 ] || usage; to=$2; shift ;;
    --from) [ $# -gt 1 ] || usage; from=${2%/}; shift ;;
    crdhook | hello-operator) package=$1 ;;
    *) usage ;;
  esac
  shift
done

case $(uname -s) in
  Linux) system=unknown-linux-gnu ;;
  Darwin) system=apple-darwin ;;
  *) fail "there is no build for $(uname -s), only for Linux and macOS" ;;
esac
target=$(uname -m | sed s/arm64/aarch64/)-$system

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
fetch SHA256SUMS
listed=$(grep -E "^[0-9a-f]{64}  $package-[0-9][^/]*-$target\.tar\.gz\$" "$scratch/SHA256SUMS" | head -n 1)
[ -n "$listed" ] || fail "$from has no $package for $target"
archive=${listed#*  }
fetch "$archive"
actual=$(sha256 <"$scratch/$archive")
[ "$actual" = "${listed%% *}" ] || fail "$archive has the checksum $actual, but SHA256SUMS lists ${listed%% *}"

tar -xzf "$scratch/$archive" -C "$scratch"
mkdir -p "$to"
for program in "$scratch/${archive%.tar.gz}"/bin/*; do
  # By a rename, so that neither a running program nor a second install sees half a file.
  name=${program##*/}
  cp "$program" "$to/.$name.$$"
  mv -f "$to/.$name.$$" "$to/$name"
  echo "installed $to/$name" >&2
done
# kubectl runs a program of this name for `kubectl crdhook`.
[ "$package" != crdhook ] || ln -sf crdhook "$to/kubectl-crdhook"
