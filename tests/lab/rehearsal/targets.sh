#!/bin/sh
# On a test host: makes one thing of each kind that a careless command could reach. $1 is an empty disk.
set -eu
mkfs.ext4 -q "$1"
mkdir -p /data /srv/stack/lower /srv/stack/merged /mnt/frozen /srv/tree/old
mount "$1" /data
for folder in /data /run /tmp /dev/shm /srv/stack/lower /srv/tree/old; do echo kept >"$folder/kept"; done
echo bound >/data/bound; touch /etc/bound; mount --bind /data/bound /etc/bound
mount --bind -o ro /data /mnt/frozen
mkdir /data/upper /data/work
# On a lab host this is an overlay on an overlay, and the kernel allows no third.
mount -t overlay -o lowerdir=/srv/stack/lower,upperdir=/data/upper,workdir=/data/work overlay /srv/stack/merged
ipcmk -Q >/dev/null

cat >/usr/local/bin/listen <<'END'
#!/usr/bin/python3
import os, select, socket
os.mkfifo("/run/listen.fifo")
names = {os.open("/run/listen.fifo", os.O_RDWR): "fifo"}
servers = {}
for name, family, address in [
    ("path", socket.AF_UNIX, "/run/listen.sock"),
    ("disk", socket.AF_UNIX, "/data/listen.sock"),
    ("abstract", socket.AF_UNIX, "\0listen"),
    ("tcp", socket.AF_INET, ("", 7777)),
]:
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    servers[server.fileno()], names[server.fileno()] = server, name
open("/srv/heard", "w").close()
while True:
    for ready in select.select(list(names), [], [])[0]:
        servers[ready].accept() if ready in servers else os.read(ready, 100)
        with open("/srv/heard", "a") as heard:
            print(names[ready], file=heard)
END
cat >/usr/local/bin/knock <<'END'
#!/usr/bin/python3
import socket, sys
where = sys.argv[1].replace("@", "\0")
socket.socket(socket.AF_UNIX).connect(where) if where[0] in "/\0" else socket.create_connection((where, 7777))
END
chmod 755 /usr/local/bin/listen /usr/local/bin/knock
printf '[Service]\nExecStart=/usr/local/bin/listen\n' >/etc/systemd/system/listen.service
printf '[Service]\nExecStart=/bin/sleep 1d\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/idle.service
systemctl start listen
until [ -e /srv/heard ]; do sleep 0.05; done

# A package's script, and apt's own hook, which shares the module's network.
mkdir -p /tmp/deb/DEBIAN
printf 'Package: careless\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: test\n' >/tmp/deb/DEBIAN/control
cat >/tmp/deb/DEBIAN/postinst <<'END'
#!/bin/sh
knock() { /usr/local/bin/knock "$1" 2>/dev/null; }
knock 127.0.0.1 || knock @listen || ip address add 10.9.9.9/32 dev lo || systemctl restart listen
END
chmod 755 /tmp/deb/DEBIAN/postinst
dpkg-deb -b /tmp/deb /srv/careless.deb >/dev/null
echo 'DPkg::Pre-Invoke { "/usr/local/bin/knock @listen || ip link set lo mtu 1400 || touch /srv/hooked"; };' \
    >/etc/apt/apt.conf.d/99careless
