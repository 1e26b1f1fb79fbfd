#!/bin/sh
/share/samples/use apt
printf '# Kept.\n# deb http://off.example.org noble main\n' >/etc/apt/sources.list.d/old.list
echo '# See sources.list.d.' >/etc/apt/sources.list
