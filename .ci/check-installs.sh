#!/usr/bin/env bash
# From a wheel and from a git URL, in clean environments outside the checkout, with no compiler:
# `generate` and the demo must work, and torch must not have come along.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CC=false CXX=false

python3 -m pip wheel -q --no-deps -w . "$checkout"
for source in "$scratch"/cospeech-*.whl "git+file://$checkout"; do
    python3 -m venv --clear env
    env/bin/python -m pip install -q "$source"
    env/bin/python "$checkout/.ci/installed.py"
    echo "works when installed from ${source##*/}"
done
