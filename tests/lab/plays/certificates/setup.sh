#!/bin/sh
dpkg -i /share/tools/python3-*.deb >/dev/null
mkdir /opt/pki
echo damaged >/opt/pki/damaged
