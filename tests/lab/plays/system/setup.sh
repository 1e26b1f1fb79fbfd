#!/bin/sh
printf '# Kept.\nauth\trequired\tpam_env.so  a=1 b=2\nauth [success=1 default=ignore] pam_unix.so nullok\n\n@include common-account\n-session optional pam_systemd.so\n' >/etc/pam.d/sample
printf '# Kept.\n*  soft  nofile  1024\nops hard nproc 100\n' >/etc/security/limits.conf
printf '# Kept.\n5 4 * * * other\n' | crontab -u ops -
