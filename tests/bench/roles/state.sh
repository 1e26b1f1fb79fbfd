#!/bin/sh
# Prints what the roles manage, so that hosts set up by different tools can be compared.
dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\n'
apt-mark showmanual
set -- /etc/fail2ban /etc/nginx /etc/ssh/sshd_config /etc/apt/apt.conf.d
find "$@" -printf '%p %y %m %u %g %l\n' | sort
find "$@" -type f | sort | xargs sha256sum
find /usr/lib -maxdepth 2 -name EXTERNALLY-MANAGED
systemctl is-enabled fail2ban nginx
systemctl is-active fail2ban nginx ssh
