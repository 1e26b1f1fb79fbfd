#!/bin/sh -e
# The apt and systemd commands of the roles' first run, and nothing else: no login, no facts and no file.
install() { DEBIAN_FRONTEND=noninteractive apt-get -y install "$1" </dev/null; }
install fail2ban
systemctl enable --now fail2ban
systemctl start ssh
install unattended-upgrades
install nginx
systemctl enable --now nginx
install git
install python3-pip
systemctl daemon-reload
systemctl restart ssh
systemctl reload fail2ban
systemctl reload nginx
