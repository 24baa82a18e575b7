#!/usr/bin/env bash
# Compilers for the tests of the Unity and Unreal clients.
set -euo pipefail

apt-get update -qq
apt-get install -y -qq --no-install-recommends g++ mono-mcs mono-runtime libmono-system-numerics4.0-cil
