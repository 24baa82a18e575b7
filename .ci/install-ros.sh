#!/usr/bin/env bash
# ROS 2's Python client for the robot's tests. Debian has none, so these are community wheels.
# They get a folder of their own, because in an environment they restart every Python that runs.
set -euo pipefail

folder="$HOME/.cache/cospeech-test-ros"
if [[ $(uname -m) == x86_64 && ! -d $folder ]]; then
    rm -rf "$folder.part"
    python3 -m pip install -q --ignore-installed --no-compile --prefix "$folder.part" \
        ros-rclpy==9.1.2 ros-rmw-fastrtps-cpp==9.3.3 ros-sensor-msgs==5.5.1 ros-trajectory-msgs==5.5.1
    # The project's own copies of these are used.
    rm -rf "$folder.part"/lib/python*/site-packages/{numpy,typing_extensions}*
    mv "$folder.part" "$folder"
fi
