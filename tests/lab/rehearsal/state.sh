#!/bin/sh
# On a host with the things of targets.sh: what history/snapshot.sh does not look at. $1 is a disk that nothing uses.
cat /run/kept /tmp/kept /dev/shm/kept /srv/heard
ls /run/new /tmp/new /dev/shm/new /dev/new 2>&1
stat -c '%n %F %a' /dev/null /proc/version
head -c 1M "$1" | md5sum
systemctl show --property=MainPID,NRestarts listen
ip -o link | cut -d' ' -f2-5
ip -br address
ip route
ipcs -q
find /sys/fs/cgroup -name careless
grep -c careless /proc/net/unix
journalctl -q -t careless
