#!/bin/sh
# Usage: make_venv.sh DIR REQUIREMENTS...
# Makes a virtual environment with the given requirements files, unless DIR already has them.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
venv=$1
shift

cat "$@" | cmp -s - "$venv/installed-requirements.txt" && exit 0

# Debian and Ubuntu ship Python without ensurepip; pip can install itself from its own wheel.
create_without_ensurepip() {
    "$python" -m venv --without-pip "$venv"
    sh "$root/scripts/unpack_package.sh" "$root/.deps" python3-pip-whl
    set -- "$root"/.deps/packages/usr/share/python-wheels/pip-*.whl
    "$venv/bin/python" "$1/pip" install --quiet --no-index "$1"
}

if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    "$python" -m venv "$venv" >/dev/null 2>&1 || create_without_ensurepip
fi
echo "Installing $* into $venv"
for file in "$@"; do
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$file"
done
cat "$@" >"$venv/installed-requirements.txt"
