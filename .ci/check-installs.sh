#!/usr/bin/env bash
# From a wheel and from a git URL, in clean environments outside the checkout, with no compiler and
# no Node: `generate` and the demo with its page must work, and the install must stay small.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CC=false CXX=false
most_mb=431

# This makes an sdist, and then the wheel from that, with this machine's Node.
python3 -m venv tools
tools/bin/python -m pip install -q build
tools/bin/python -m build --outdir . "$checkout"

mkdir bin
ln -s "$(command -v git)" "$(command -v sh)" "$(command -v uname)" bin
for source in "$scratch"/cospeech-*.whl "git+file://$checkout"; do
    python3 -m venv --clear env
    PATH="$scratch/bin" env/bin/python -m pip install -q "$source"
    size_mb=$(du -sm env | cut -f1)
    PATH="$scratch/bin" env/bin/python "$checkout/.ci/installed.py"
    echo "works when installed from ${source##*/}, and takes $size_mb MB of at most $most_mb"
    ((size_mb <= most_mb))
done
