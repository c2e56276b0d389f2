#!/bin/sh
# Makes a station of a Pi that runs 64-bit Raspberry Pi OS Trixie. Run it again to upgrade.
set -eu
if [ $# != 1 ] || [ ! -f "$1" ] || [ "$(id -u)" != 0 ]; then
    echo "usage: sudo sh deploy/install.sh STATION.toml" >&2
    exit 2
fi
if ! grep -q CODENAME=trixie /etc/os-release || [ ! -f /boot/firmware/cmdline.txt ]; then
    echo "Error: this is for a Raspberry Pi that runs Raspberry Pi OS Trixie." >&2
    exit 1
fi
here=$(cd "$(dirname "$0")" && pwd)

sh "$here/ringless_deploy/scripts/packages.sh" $(cat "$here/ringless_deploy/scripts/packages.txt")
# picamera2 comes from the system, and is built against the system's numpy.
/usr/bin/python3 -m venv --system-site-packages /opt/ringless
numpy=$(/usr/bin/python3 -c 'import numpy; print(numpy.__version__)')
/opt/ringless/bin/pip install --quiet "$(dirname "$here")[device]" "numpy==$numpy"
/opt/ringless/bin/python -m ringless_deploy.install "$1"
