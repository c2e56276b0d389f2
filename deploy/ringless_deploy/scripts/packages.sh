# Installs the packages named, and the Pi's camera and GPIO libraries where the base has them.
# It upgrades only what they require, so the kernel and firmware stay as they are.
set -eu
wanted="$*"
if [ -e /etc/rpi-issue ]; then
    wanted="$wanted python3-picamera2 python3-gpiozero python3-lgpio"
fi
if [ "$(dpkg-query -W -f '${db:Status-Status}\n' $wanted 2>/dev/null | grep -c '^installed')" != "$(echo $wanted | wc -w)" ]; then
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
    apt-get update -qq
    apt-get install -qq --yes --no-install-recommends --no-upgrade --no-remove $wanted
    apt-get clean
fi
