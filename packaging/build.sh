#!/bin/bash
# build.sh [FOLDER]: the .deb and .rpm of the controller and of the agent, and a tarball of both, into FOLDER
# (target/packages). It needs git, dpkg-deb and rpmbuild, and no root. PROGRAMS names a folder that has both programs.
set -euo pipefail
umask 022
out=$(realpath -m "${1:-$(dirname "$0")/../target/packages}") PROGRAMS=${PROGRAMS:+$(realpath "$PROGRAMS")}
cd "$(dirname "$(readlink -f "$0")")/.."
type dpkg-deb rpmbuild >/dev/null || { echo "install dpkg and rpm: on Debian, apt-get install rpm" >&2; exit 1; }
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
GLIBC=2.34

if [ -z "$PROGRAMS" ]; then
    # Built alone, the agent leaves out the features that only the controller needs.
    PROGRAMS=$work/programs
    for name in hostwright-agent hostwright; do
        cargo build --locked --profile dist -p $name
        install -D -t "$PROGRAMS" "${CARGO_TARGET_DIR:-target}/dist/$name"
    done
fi
tests/glibc.sh "$PROGRAMS"/hostwright{,-agent}
controller=$PROGRAMS/hostwright
version=$("$controller" --version); version=${version##* }
"$controller" doc --man "$work/man"
gzip -9n "$work"/man/*

# lay_out NAME [OPTION OF completions]: a program with its man pages and completions, in $work/NAME/usr.
lay_out() {
    local usr=$work/$1/usr page
    install -D -t "$usr/bin" "$PROGRAMS/$1"
    mkdir -p "$usr"/share/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
    for page in "$work/man/$1"*; do [ ! -e "$page" ] || mv "$page" "$usr/share/man/man1"; done
    "$controller" completions "${@:2}" bash >"$usr/share/bash-completion/completions/$1"
    "$controller" completions "${@:2}" zsh >"$usr/share/zsh/site-functions/_$1"
    "$controller" completions "${@:2}" fish >"$usr/share/fish/vendor_completions.d/$1.fish"
}

# deb NAME SUMMARY [MORE DEPENDENCIES]
deb() {
    local tree=$work/deb-$1
    cp -al "$work/$1" "$tree"; mkdir "$tree/DEBIAN"
    # Debian's zsh looks elsewhere.
    mv "$tree"/usr/share/zsh/{site-functions,vendor-completions}
    cat >"$tree/DEBIAN/control" <<END
Package: $1
Version: $version
Architecture: $(dpkg --print-architecture)
Section: admin
Priority: optional
Maintainer: hostwright
Installed-Size: $(du -sk --apparent-size "$tree/usr" | cut -f1)
Depends: libc6 (>= $GLIBC), libgcc-s1${3:+, $3}
Description: $2
END
    dpkg-deb --root-owner-group -Zgzip --build "$tree" "$out" >/dev/null
}

# rpm_of NAME SUMMARY [MORE DEPENDENCIES]
rpm_of() {
    cat >"$work/spec" <<END
Name: $1
Version: $version
Release: 1
Summary: $2
License: Unspecified
AutoReqProv: no
Requires: glibc >= $GLIBC, libgcc${3:+, $3}
%description
$2.
%install
cp -a "$work/$1/." %{buildroot}
%files
$(find "$work/$1" -type f -printf '/%P\n')
END
    rpmbuild --quiet -bb -D "_topdir $work/rpm" -D "_dbpath $work/rpm/db" -D "_rpmdir $out" -D '__os_install_post %{nil}' \
        -D '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' -D '_build_id_links none' \
        -D 'debug_package %{nil}' "$work/spec"
}

mkdir -p "$out"
lay_out hostwright-agent --agent
lay_out hostwright
manual=$work/hostwright/usr/share/doc/hostwright
# Tracked files only: running an example leaves credentials beside it.
mkdir -p "$manual"; git ls-files -z README.md CHANGELOG.md docs examples templates | xargs -0 cp -P --parents -t "$manual"

summary="Runs hostwright's tasks on a host, and heals it"
deb hostwright-agent "$summary"
rpm_of hostwright-agent "$summary"
summary="Runs Ansible playbooks through a small agent"
deb hostwright "$summary" "hostwright-agent (= $version), openssh-client"
rpm_of hostwright "$summary" "hostwright-agent = $version, openssh-clients"

name=hostwright-$version-$(uname -m)
mkdir "$work/$name"; cp -al "$work"/hostwright{,-agent}/usr/. "$work/$name"
tar -C "$work" --owner=0 --group=0 --sort=name -czf "$out/$name.tar.gz" "$name"
ls "$out"/hostwright*
