#!/bin/sh
# Usage: unpack_package.sh DIR PACKAGE
# Unpacks a Debian or Ubuntu package, with the dependencies this machine lacks, into DIR/packages.
# It needs no root and writes nothing outside DIR.
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/cache/archives/partial" "$1/apt/unpacked" "$1/packages"
dir=$(cd "$1" && pwd)
package=$2

exec 9>"$dir/apt/lock"
flock 9
[ -e "$dir/apt/unpacked/$package" ] && exit 0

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

apt() {
    LC_ALL=C apt-get -q -c "$dir/apt/apt.conf" "$@"
}

# One unreachable source fails the update, but the others may still have the package.
apt update || true
plan=$(apt --simulate --no-install-recommends install "$package")
missing=$(echo "$plan" | awk -v package="$package" '$1 == "Inst" && $2 != package { print $2 }')

downloads=$(mktemp -d "$dir/apt/downloads.XXXXXX")
trap 'rm -rf "$downloads"' EXIT
cd "$downloads"
# shellcheck disable=SC2086 # One package a word.
apt download "$package" $missing
for archive in ./*.deb; do
    dpkg -x "$archive" "$dir/packages"
done
touch "$dir/apt/unpacked/$package"
