#!/bin/sh
/share/samples/use dnf
printf '%s\n' '[signed]' baseurl=http://ctl:8880/samples/extra enabled=0 repo_gpgcheck=1 gpgkey=http://ctl:8880/keys/lab.asc \
    >/etc/yum.repos.d/signed.repo
mkdir /var/other
