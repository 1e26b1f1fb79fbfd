#!/bin/sh
/share/samples/use dnf
mkdir /var/other
printf '# Kept.\n[old]\nname=Old\nbaseurl=http://ctl:8880/samples/extra\nenabled=0\n' >/etc/yum.repos.d/old.repo
