#!/usr/bin/env bash
# The independent programs that check our files and the viewer. Run as root on Debian.
set -euo pipefail

packages=(blender python3-numpy chromium)
command -v npm >/dev/null || packages+=(npm)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

cd "$(dirname "$0")/../tests/files/node"
npm install --no-package-lock --no-audit --no-fund
