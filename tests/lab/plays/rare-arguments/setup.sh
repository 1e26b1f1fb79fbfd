#!/bin/sh
dpkg -i /share/gfs2/*.deb >/dev/null
truncate -s 300M /var/shared.img /var/disk.img
touch /etc/apt/sources.list.d/old-name.sources
useradd -m typist
iptables -A OUTPUT -j RETURN -m owner ! --uid-owner 5 -m owner --gid-owner 6
