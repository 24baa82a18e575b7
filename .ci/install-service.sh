#!/usr/bin/env bash
# A sound server whose null sink stands in for a microphone, a voice for the recogniser,
# and the proxy that deploy/nginx.conf is for.
set -euo pipefail

packages=(pulseaudio pulseaudio-utils libportaudio2 libasound2-plugins espeak-ng nginx-light openssl)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
