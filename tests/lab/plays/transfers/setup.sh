#!/bin/sh
# Programs, sample trees, archives and repositories with fixed times, certificates, and a web server.
dpkg -i /share/tools/*.deb >/dev/null 2>&1
mkdir -p /var/made/tree/bin /var/made/tree/etc /var/made/parts /opt/tls
cd /var/made || exit
echo tool >tree/bin/tool; chmod 755 tree/bin/tool; echo a=1 >tree/etc/a.conf; echo b >'tree/etc/b é.log'; ln -s bin/tool tree/link
printf one >parts/1; echo two >parts/2; echo hidden >parts/.0; mkdir parts/3
find tree -exec touch -h -d 2020-01-02 {} +
for end in '' .gz .bz2 .xz .zst; do tar --sort=name -caf tree.tar$end tree; done
find tree | sort | zip -qy tree.zip -@
(cd tree && sha256sum bin/tool etc/a.conf | sed 's,[a-z]*/,,' >../sums)

export GIT_AUTHOR_DATE=2020-01-02T00:00Z GIT_COMMITTER_DATE=2020-01-02T00:00Z
git config --system user.name lab; git config --system user.email lab@lab.example; git config --system protocol.file.allow always
commit() { echo "$1" >file; git add -A; git commit -qm "$1"; }
git init -qb main inner; (cd inner && commit inner)
git init -qb main repo
(cd repo && commit one && git tag -am one v1 && git checkout -qb side && commit side && git checkout -q main &&
    git submodule -q add /var/made/inner inner && commit two)

issue() { name=$1; shift; openssl req -x509 -newkey ed25519 -nodes -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@" 2>/dev/null; }
(cd /opt/tls && issue ca -addext keyUsage=keyCertSign && for end in server client; do
    issue $end -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false -addext subjectAltName=DNS:localhost
done)
