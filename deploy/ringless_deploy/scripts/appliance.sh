# Run inside the image, once the files of rootfs/ and the units are in place.
set -eu

echo "Installing Ringless"
[ -x /opt/ringless/bin/pip ] || python3 -m venv --system-site-packages /opt/ringless
wheel=$(echo /tmp/wheels/ringless-*.whl)
rm -rf /opt/ringless/lib/python3*/site-packages/ringless*
/opt/ringless/bin/pip install --quiet --no-index --no-compile --find-links /tmp/wheels "$wheel[device]"
# The root is read-only, so Python could not keep what it compiled later.
/opt/ringless/bin/python -m compileall -q -j 0 -x '/(training|tests?|tools|transformers|quantization|sympy|mpmath)/' /opt/ringless/lib >/dev/null || true
chmod 440 /etc/sudoers.d/ringless

echo "Locking the system down"
systemd-sysusers ringless.conf
id field >/dev/null 2>&1 || useradd --create-home --shell /bin/bash --groups adm,systemd-journal field
for user in $(awk -F: '$2 !~ /^[*]$/ && $2 !~ /^![*]?$/ { print $1 }' /etc/shadow) root field; do
    usermod --password '*' "$user"
done
rm -f /etc/ssh/ssh_host_* /etc/hostname /etc/sudoers.d/010_pi-nopasswd /var/swap
printf '127.0.0.1 localhost\n::1 localhost ip6-localhost\n' >/etc/hosts
ln -sf /run/NetworkManager/resolv.conf /etc/resolv.conf
# With a new id at each boot, journald would keep each boot's logs for ever.
systemd-id128 new >/etc/machine-id
ln -sf /etc/machine-id /var/lib/dbus/machine-id
touch /etc/default/locale
# When an IPv6 address changes as it starts, Avahi hears its own announcement and renames the station.
sed -i -e 's/^#*use-ipv6=.*/use-ipv6=no/' -e 's/^#*publish-aaaa-on-ipv4=.*/publish-aaaa-on-ipv4=no/' /etc/avahi/avahi-daemon.conf
if [ -d /etc/cloud ]; then touch /etc/cloud/cloud-init.disabled; fi

# These ask questions at the first boot, write to the root, or talk to a reader's port as if it were a modem.
for unit in userconfig sshswitch regenerate_ssh_host_keys sshd-keygen resize2fs_once rpi-resize systemd-growfs-root \
    systemd-firstboot dphys-swapfile rpi-resize-swap-file rpi-setup-loop@ rpi-eeprom-update fake-hwclock ModemManager \
    udisks2 bluetooth hciuart e2scrub_reap console-setup NetworkManager-wait-online; do
    ln -sf /dev/null "/etc/systemd/system/$unit.service"
done
for unit in ssh.socket apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer man-db.timer logrotate.timer \
    e2scrub_all.timer; do
    ln -sf /dev/null "/etc/systemd/system/$unit"
done
systemctl --quiet enable ringless-station.target ringless-setup.service ringless-grow.service NetworkManager.service \
    systemd-timesyncd.service ssh.service
systemctl --quiet set-default multi-user.target

# What the data partition starts with.
mkdir -p /data /etc/ringless /var/lib/ringless /var/lib/NetworkManager /var/lib/sudo
install -d /tmp/data /tmp/data/settings /tmp/data/systemd
install -d -m 700 /tmp/data/ssh
install -d -o ringless -g ringless /tmp/data/station
install -d -g systemd-journal -m 2755 /tmp/data/log
