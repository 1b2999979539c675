#!/bin/sh
# Usage: [FOREIGN_ARCHITECTURE=arm64] unpack_package.sh DIR PACKAGE...
# Unpacks Debian or Ubuntu packages, with the dependencies this machine lacks, into DIR/packages.
# For a foreign architecture that means all their dependencies.
# It needs no root and writes nothing outside DIR.
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/cache/archives/partial" "$1/apt/unpacked" "$1/packages"
dir=$(cd "$1" && pwd)
shift

exec 9>"$dir/apt/lock"
flock 9
(cd "$dir/apt/unpacked" && ls "$@") >/dev/null 2>&1 && exit 0

# The system's hooks are cleared because they act on the system's own folders.
cat >"$dir/apt/apt.conf" <<END
Dir::State::Lists "$dir/apt/lists";
Dir::Cache "$dir/apt/cache";
Debug::NoLocking "true";
Acquire::Languages "none";
Acquire::Retries "2";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
[ -z "${FOREIGN_ARCHITECTURE:-}" ] || cat >>"$dir/apt/apt.conf" <<END
APT::Architecture "$FOREIGN_ARCHITECTURE";
#clear APT::Architectures;
APT::Architectures { "$FOREIGN_ARCHITECTURE"; };
Dir::State::status "/dev/null";
END

apt() {
    LC_ALL=C apt-get -q -c "$dir/apt/apt.conf" "$@"
}

# One unreachable source fails the update, but the others may still have the package.
apt update || true
plan=$(apt --simulate --no-install-recommends install "$@")
missing=$(echo "$plan" | awk '$1 == "Inst" { print $2 }')

downloads=$(mktemp -d "$dir/apt/downloads.XXXXXX")
trap 'rm -rf "$downloads"' EXIT
cd "$downloads"
# shellcheck disable=SC2046,SC2086 # One package a word.
apt download $(printf '%s\n' "$@" $missing | sort -u)
for archive in ./*.deb; do
    dpkg -x "$archive" "$dir/packages"
done
cd "$dir/apt/unpacked"
touch "$@"
