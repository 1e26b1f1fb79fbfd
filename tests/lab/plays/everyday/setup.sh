#!/bin/sh
/share/samples/use apt
apt-get -qq update
mkdir -p /opt/old/inner /opt/shared/inner /opt/tree
echo old >/opt/old/inner/file; echo a >/opt/shared/inner/file; echo a >/opt/tree/a
printf 'one\ntwo\n' | tee /opt/lines /opt/cut /opt/replaced /opt/block /opt/plain /opt/attributes >/dev/null
printf '[s]\nk = 1\n' >/opt/settings.ini
cp /usr/bin/id /opt/tool; cp /usr/bin/id /opt/capable; setcap cap_kill,cap_chown=ep /opt/capable
setfacl -m u:daemon:r /opt/plain
printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/sample.service
systemctl daemon-reload
groupadd leaving
