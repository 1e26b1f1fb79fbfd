#!/bin/bash
# samples.sh: make tiny packages in /share/samples, unless they are there already. It needs no network.
#
#   deb/      a signed apt repository
#   rpm/      a signed dnf repository, with a group, an advisory and a module; extra/ is a second one
#   loose/    .rpm files that are in no repository
#   wheels/   for pip's --find-links
#
# On a host, `/share/samples/use apt` or `/share/samples/use dnf` adds the repository and its key.
set -euo pipefail
SELF=$(readlink -f "$0")
STAMP=$(sha256sum <"$SELF")

if [ "${1:-}" != _make ]; then
    export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
    mkdir -p "$LAB/share"
    exec 8>"$LAB/samples.lock"; flock 8
    [ "$(cat "$LAB/share/samples/stamp" 2>/dev/null)" = "$STAMP" ] || "${SELF%/*}/inside.sh" /lab/samples.sh _make
    exit
fi

# deb NAME VERSION [CONTROL LINES]
deb() {
    local root=/tmp/deb-$1-$2
    mkdir -p "$root/DEBIAN" "$root/opt" deb
    echo "$2" >"$root/opt/$1"
    printf 'Package: %s\nVersion: %s\nArchitecture: all\nSection: misc\nMaintainer: lab\nDescription: test\n%b' \
        "$1" "$2" "${3:-}" >"$root/DEBIAN/control"
    dpkg-deb -b "$root" "deb/$1_$2.deb" >/dev/null
}

# rpm_in FOLDER NAME VERSION [SPEC LINES]
rpm_in() {
    printf 'Name: %s\nVersion: %s\nRelease: 1.el9\nSummary: test\nLicense: MIT\nBuildArch: noarch\n%b
%%description\ntest\n%%install\nmkdir -p %%{buildroot}/opt; echo %s >%%{buildroot}/opt/%s\n%%files\n/opt/%s\n' \
        "$2" "$3" "${4:-}" "$3" "$2" "$2" >/tmp/sample.spec
    rpmbuild --quiet -bb -D "_rpmdir $PWD/$1" -D '_build_name_fmt %%{NAME}-%%{VERSION}.rpm' \
        -D '__os_install_post %{nil}' /tmp/sample.spec 2>/tmp/log || { cat /tmp/log >&2; exit 1; }
}

# wheel NAME VERSION [METADATA LINES]
wheel() {
    local root=/tmp/wheel-$1-$2 info=$1-$2.dist-info
    mkdir -p "$root/$info" wheels
    echo "version = '$2'" >"$root/$1.py"
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n%b' "${1//_/-}" "$2" "${3:-}" >"$root/$info/METADATA"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$root/$info/WHEEL"
    printf '%s,,\n' "$1.py" "$info"/{METADATA,WHEEL,RECORD} >"$root/$info/RECORD"
    python3 -m zipfile -c "wheels/$1-$2-py3-none-any.whl" "$root"/*
}

rm -rf /share/samples.new; mkdir /share/samples.new; cd /share/samples.new

deb hw-one 1.0-1; deb hw-one 2.0-1; deb hw-lib 1; deb hw-app 1 'Depends: hw-lib\n'
deb needy 1 'Depends: hw-one (>= 2)\n'
/lab/sign.sh "$PWD/deb"

for version in 1.0 1.1 2.0; do rpm_in rpm hw-one $version; done
for version in 1.0 2.0; do
    rpm_in rpm hw-two $version; rpm_in rpm hw-epoch $version 'Epoch: 3'; rpm_in loose hw-loose $version 'Requires: hw-lib'
done
for name in lib weak glob-a glob-b member optional; do rpm_in rpm hw-$name 1; done
rpm_in rpm hw-app 1 'Requires: hw-lib\nRecommends: hw-weak'
rpm_in rpm hw-real 1 'Provides: hw-virtual = 1, hw-optional'
rpm_in rpm needy 1 'Requires: hw-one >= 2'
rpm_in rpm hw-rival 1 'Conflicts: hw-real'
rpm_in rpm hw-broken 1 'Requires: hw-nowhere'
rpm_in rpm hw-modular 1 'ModularityLabel: hw-module:1:1:abcd'
rpm_in extra hw-extra 1
export GNUPGHOME=/tmp/gnupg
rpmsign -D '_gpg_name lab@' -D '__gpg /usr/bin/gpg' --addsign ./*/*.rpm >/dev/null 2>/tmp/log || { cat /tmp/log >&2; exit 1; }
rpm_in loose hw-unsigned 1

cat >/tmp/comps.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<comps><group><id>hw-group</id><name>Lab Tools</name><description>test</description><uservisible>true</uservisible>
<packagelist><packagereq type="mandatory">hw-member</packagereq><packagereq type="optional">hw-optional</packagereq>
</packagelist></group></comps>
END
cat >/tmp/updateinfo.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<updates><update type="security" status="final" from="lab" version="1"><id>LAB-1</id><title>test</title>
<pkglist><collection><package name="hw-one" epoch="0" version="1.1" release="1.el9" arch="noarch">
<filename>hw-one-1.1.rpm</filename></package></collection></pkglist></update></updates>
END
cat >/tmp/modules.yaml <<'END'
document: modulemd
version: 2
data:
  name: hw-module
  stream: "1"
  version: 1
  context: abcd
  arch: noarch
  summary: test
  description: test
  license: {module: [MIT]}
  profiles: {common: {rpms: [hw-modular]}}
  artifacts: {rpms: ["hw-modular-0:1-1.el9.noarch"]}
END
createrepo_c -q -g /tmp/comps.xml rpm; createrepo_c -q extra
modifyrepo_c /tmp/updateinfo.xml rpm/repodata; modifyrepo_c --mdtype modules /tmp/modules.yaml rpm/repodata
for repo in rpm extra; do gpg -q --batch -u lab@ --armor --detach-sign $repo/repodata/repomd.xml; done

wheel hw_one 1.0; wheel hw_one 2.0; wheel hw_lib 1.0; wheel hw_app 1.0 'Requires-Dist: hw-lib\n'

cat >use <<'END'
#!/bin/sh -e
url=http://ctl:8880
if [ "$1" = apt ]; then
    echo "deb [signed-by=/share/keys/lab.gpg] $url/${2:-samples/deb} noble main" >"/etc/apt/sources.list.d/${2:-samples}.list"
    apt-get -qq update
else
    printf '[%s]\nname=test\nbaseurl=%s\nenabled=%s\ngpgcheck=1\ngpgkey=%s\n' \
        samples $url/samples/rpm 1 $url/keys/lab.asc extra $url/samples/extra 0 $url/keys/lab.asc >/etc/yum.repos.d/samples.repo
fi
END
chmod +x use
echo "$STAMP" >stamp
rm -rf /share/samples; mv /share/samples.new /share/samples
