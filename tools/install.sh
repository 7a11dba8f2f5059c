#!/bin/sh
# Usage: install.sh PYTHON VENV EXTRAS. Installs the checkout on the sourced ROS 2 or the wheels.
set -eu
python=$1 venv=$2 extras=$3

fail() { echo "hexpatrol: $*" >&2; exit 2; }
get_ros="Install ROS 2 Jazzy or Kilted (https://docs.ros.org), source its setup.bash and try again.
Without ROS, 'pip install .' still gives you 'hexpatrol eval'."

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    fail "install Python 3.10 or later, or name one: make PYTHON=python3.12"

if [ -n "${ROS_DISTRO:-}" ]; then
    "$python" -c 'import rclpy' 2>/dev/null ||
        fail "ROS 2 $ROS_DISTRO is sourced, but $python cannot import its rclpy.
Name the Python that ROS was built for: make PYTHON=/usr/bin/python3"
    ros="the sourced ROS 2 $ROS_DISTRO" venv_flags=--system-site-packages
else
    [ "$(uname -sm)" = "Linux x86_64" ] ||
        fail "no ROS 2 is sourced, and its wheels exist for Linux x86_64 only. $get_ros"
    ros="the ROS 2 Jazzy wheels" venv_flags="" extras="ros${extras:+,$extras}"
fi

# The wheels put their libraries first in every Python of the venv, so the two cannot share one.
if [ -f "$venv/ros-source" ] && [ "$(cat "$venv/ros-source")" != "$ros" ]; then
    fail "$venv was made for $(cat "$venv/ros-source"), not $ros.
Delete it, or use another: make VENV=.venv-other"
fi

stamp="$venv/installed-$extras"
[ -f "$stamp" ] && [ -z "$(find setup.py package.xml -newer "$stamp")" ] && exit 0

echo "Installing into $venv, on $ros" >&2
[ -x "$venv/bin/pip" ] || "$python" -m venv $venv_flags "$venv" ||
    fail "Python's venv module is missing. On Debian or Ubuntu: apt install python3-venv"
echo "$ros" >"$venv/ros-source"
touch "$venv/COLCON_IGNORE"
"$venv/bin/pip" install --quiet --editable ".${extras:+[$extras]}" ||
    fail "pip failed. If it found no ros-jazzy wheel for $("$python" -V), use Python 3.10 to 3.14
(make PYTHON=python3.12). Or: $get_ros"
# colcon installs this note, by which launch files and nodes find the venv.
[ -z "${ROS_DISTRO:-}" ] || echo "$(cd "$venv" && pwd)/bin/python" >"$venv/interpreter"
touch "$stamp"
