#!/bin/bash
# sign.sh [FOLDER]: inside the image (see inside.sh), make the lab's keys if they are missing; then index and sign the
# .deb files in FOLDER, as the flat repository ./ and as the suite noble with the components main and stable.
#
# /share/keys has lab.asc, lab.gpg and lab.id (the fingerprint), and the same for 'other', which signs nothing.
set -euo pipefail
export GNUPGHOME=/tmp/gnupg
mkdir -p /share/keys $GNUPGHOME; chmod 700 $GNUPGHOME
exec 8>/share/keys/lock; flock 8
for key in lab other; do
    [ ! -s /share/keys/$key.id ] || continue
    # Dated in the past, so that a signature made this very second is not older than its key.
    gpg -q --batch --passphrase '' --faked-system-time 20240101T000000 \
        --quick-generate-key "$key <$key@example.org>" rsa2048 sign never 8>&-
    gpg --export-secret-keys $key@ >/share/keys/$key.secret
    gpg --export $key@ >/share/keys/$key.gpg
    gpg --export --armor $key@ >/share/keys/$key.asc
    gpg -q --show-keys --with-colons /share/keys/$key.gpg | awk -F: '/^fpr/ {printf "%s", $10}' >/share/keys/$key.id
done
exec 8>&-
gpg -q --batch --import /share/keys/lab.secret
[ $# = 1 ] || exit 0

release() {
    rm -f "$1/Release" "$1/InRelease"
    apt-ftparchive "${@:2}" -o APT::FTPArchive::Release::Origin=lab release "$1" >/tmp/Release
    gpg -q --batch -u lab@ --clearsign </tmp/Release >"$1/InRelease"
    mv /tmp/Release "$1/Release"
}
cd "$1"
rm -rf dists
apt-ftparchive packages . >Packages
release .
architecture=$(dpkg --print-architecture)
for component in main stable; do install -D -m 644 Packages "dists/noble/$component/binary-$architecture/Packages"; done
release dists/noble -oAPT::FTPArchive::Release::{Suite=noble,Codename=noble,"Components=main stable","Architectures=$architecture"}
