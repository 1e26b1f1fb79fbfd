//! Packages that are excluded, held, virtual or named by a pattern, and the logins of repositories.

use super::Ends::{Changed, ChangedOnce, Fails, Unchanged, Warns};
use super::check;
use crate::harness::Lab;

const FUNCTIONS: &str = r#"
at() { grep -x $2 /opt/$1; }
deb() {
    root=$(mktemp -d); chmod 755 $root; mkdir -p $root/DEBIAN $root/opt /srv/debs; echo $2 >$root/opt/$1
    printf "Package: $1\nVersion: $2\nArchitecture: all\nMaintainer: lab\nDescription: test\n$3" >$root/DEBIAN/control
    dpkg-deb -b $root /srv/debs/$1_$2.deb
}
unreadable() { not runuser -u ops -- grep -rs "$@"; }
"#;

/// Serves `/share` to those who give the password `hidden@1`.
const GUARDED: &str = "
import base64, functools, http.server as http
class Guarded(http.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers['Authorization'] == 'Basic ' + base64.b64encode(b'al:hidden@1').decode():
            return super().do_GET()
        self.send_response(401)
        self.send_header('WWW-Authenticate', 'Basic realm=lab')
        self.end_headers()
http.ThreadingHTTPServer(('127.0.0.1', 8081), functools.partial(Guarded, directory='/share')).serve_forever()
";
const ADDRESS: &str = "http://al:hidden%401@127.0.0.1:8081";

fn with_guarded_server(kind: &str) -> Lab {
    let lab = Lab::of_kinds(&[kind]);
    lab.put_text("h1", GUARDED, "/root/guarded.py");
    lab.on("h1", "systemd-run -q python3 /root/guarded.py");
    lab.wait_until("h1", "ss -Hltn | grep :8081");
    lab
}

#[test]
fn dnf_changes_no_version_unasked_and_says_what_stays() {
    let lab = with_guarded_server("rocky");
    let repository = format!(
        "yum_repository: {{name: closed, description: a, baseurl: '{ADDRESS}/samples/extra', gpgcheck: false}}"
    );
    let cases = [
        (
            "/share/samples/use dnf; dnf -qy install hw-one-2.0 hw-two-1.0 @hw-module:1/common",
            "dnf: {name: 'hw-one-1.*'}",
            Warns("stays in place of hw-one-1.*"),
            "",
        ),
        ("", "dnf: {name: 'hw-one < 2', state: latest}", Warns("stays in place of hw-one < 2"), ""),
        ("", "dnf: {name: ['hw-one-1*', hw-lib]}", Warns("stays in place of hw-one-1*"), "at hw-lib 1"),
        ("", "dnf: {name: 'hw-o*e-1.0'}", Fails("would downgrade hw-one"), "at hw-one 2.0"),
        ("", "dnf: {name: 'hw-one-1.*', allow_downgrade: true}", Changed, "at hw-one 1.1"),
        (
            "echo 'exclude=hw-two hw-weak' >>/etc/dnf/dnf.conf; echo strict=0 >>/etc/dnf/dnf.conf",
            "dnf: {name: [hw-two, hw-one], state: latest}",
            Warns("hw-two stays as it is installed"),
            "at hw-one 2.0; at hw-two 1.0",
        ),
        ("", "dnf: {name: hw-one, state: latest, exclude: 'hw-o*'}", Fails("hw-one"), ""),
        ("", "dnf: {name: hw-two, state: absent, skip_broken: true}", Fails("dnf excludes hw-two"), ""),
        ("", "dnf: {name: 'hw-tw*'}", Unchanged, ""),
        ("", "dnf: {name: hw-two-2.0}", Fails("match: hw-two-2.0"), "at hw-two 1.0"),
        ("", "dnf: {name: [hw-weak, hw-member]}", Fails("match: hw-weak"), "test ! -e /opt/hw-member"),
        ("", "dnf: {name: [hw-broken, hw-member], skip_broken: true}", Warns("leaves out hw-broken"), "at hw-member 1"),
        ("", "dnf: {name: hw-virtual, state: latest}", Changed, "at hw-real 1"),
        // dnf then goes through the motions, and installs nothing.
        ("echo tsflags=test >>/etc/dnf/dnf.conf", "dnf: {name: hw-glob-a}", Fails("is not installed"), ""),
        (
            "sed -i /tsflags/d /etc/dnf/dnf.conf",
            "dnf: {name: '@hw-module:1', state: absent}",
            Changed,
            "test ! -e /opt/hw-modular; not grep state=enabled /etc/dnf/modules.d/hw-module.module",
        ),
        ("", &repository, Changed, "unreadable hidden /etc/yum.repos.d"),
        (
            r"printf '[old]\npassword = hidden0\n' >/etc/yum.repos.d/old.repo",
            "yum_repository: {name: old, description: a, baseurl: 'http://a', username: al, password: hidden2}",
            Changed,
            "unreadable hidden /etc/yum.repos.d; grep hidden2 /etc/yum.repos.d/old.repo",
        ),
        (
            "",
            "yum_repository: {name: old, description: a, baseurl: 'http://a', password: hidden2, mode: '0644'}",
            Warns("every user read the login"),
            "",
        ),
    ];
    let printed = check(&lab, FUNCTIONS, &cases);
    assert!(!printed.contains("hidden"), "{printed}");
}

#[test]
fn apt_and_pip_are_judged_by_what_is_installed() {
    let lab = with_guarded_server("ubuntu");
    lab.script("mirror.sh", &["docker"]);
    let offer = r"deb hw-real 1 'Provides: hw-virtual\n'; deb hw-real 2 'Provides: hw-virtual\n'; deb hw-held 1; deb hw-held 2
        deb hw-new 1; cd /srv/debs; apt-ftparchive packages . >Packages; dpkg -i hw-real_1.deb hw-held_1.deb
        echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list; apt-get update; apt-mark hold hw-held";
    let line = format!("deb [signed-by=/share/keys/lab.gpg] {ADDRESS}/samples/deb noble main");
    let listed = |state| format!("apt_repository: {{repo: '{line}', filename: closed, mode: '0644', state: {state}}}");
    let stanza = format!(
        "deb822_repository: {{name: closed, uris: '{ADDRESS}/samples/deb', suites: noble, components: main, \
         signed_by: /share/keys/lab.gpg}}"
    );
    let works = "unreadable hidden /etc/apt; apt-get -oAPT::Update::Error-Mode=any update; apt-cache show hw-app";
    let pip = |more| {
        format!(
            "pip: {{extra_args: '--no-index -f /share/samples/wheels', break_system_packages: true, name: hw-app, {more}}}"
        )
    };
    let cases = [
        (offer, "apt: {name: hw-virtual}", Unchanged, "at hw-real 1"),
        (
            "",
            "apt: {name: [hw-virtual, hw-held], state: latest}",
            Warns("hw-held is held"),
            "at hw-real 2; at hw-held 1",
        ),
        ("", "apt: {name: hw-held=2}", Fails("eld packages were changed"), "at hw-held 1"),
        ("", "apt: {name: 'hw-real=1*'}", Fails("downgrade"), "at hw-real 2"),
        // dpkg then goes through the motions, and installs nothing.
        ("", "apt: {name: hw-new, dpkg_options: no-act}", Fails("hw-new is not installed"), ""),
        (&format!("echo '{line}' >/etc/apt/sources.list.d/old.list"), &listed("present"), Changed, works),
        ("", &listed("absent"), Changed, "not grep -r -e hidden -e 8081 /etc/apt"),
        (
            "echo 'Acquire::GzipIndexes true;' >/etc/apt/apt.conf.d/packed; sed -i d /etc/apt/sources.list",
            &stanza,
            Changed,
            works,
        ),
        (
            "apt-get -y install hw-lib; ls /var/lib/apt/lists/*_Packages.*; sed -i '/^Suite/i Origin: Lab' /var/lib/apt/lists/*Release",
            "package_facts: {}, register: found, failed_when: \"found.ansible_facts.packages['hw-lib'].0.origin != 'Lab'\"",
            Unchanged,
            "",
        ),
        ("", "deb822_repository: {name: closed, state: absent}", Changed, "not grep -r hidden /etc/apt"),
        (
            "",
            &format!("hostwright.node.containerd: {{mirror: '{ADDRESS}/mirror/docker'}}"),
            ChangedOnce,
            "dpkg -s containerd.io; unreadable hidden /etc/apt",
        ),
        ("", &pip(""), ChangedOnce, ""),
        ("pip uninstall -y --break-system-packages hw-lib", &pip(""), Changed, "python3 -c 'import hw_lib'"),
    ];
    let printed = check(&lab, FUNCTIONS, &cases);
    assert!(!printed.contains("hidden"), "{printed}");
}

#[test]
fn the_healer_changes_no_version_to_put_back_a_python_package() {
    let lab = Lab::of_kinds(&["ubuntu"]);
    lab.on(
        "h1",
        r"cd /srv; info=hw_new-1.dist-info; mkdir $info
          printf 'Metadata-Version: 2.1\nName: hw-new\nVersion: 1\nRequires-Dist: hw-one>=2\n' >$info/METADATA
          printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
          printf '%s,,\n' $info/METADATA $info/WHEEL $info/RECORD >$info/RECORD
          python3 -m zipfile -c hw_new-1-py3-none-any.whl $info
          printf '[global]\nno-index=1\nbreak-system-packages=1\nfind-links=/srv /share/samples/wheels\n' >/etc/pip.conf",
    );
    lab.enroll(&["--no-listen", "--heal-every", "1d"]);
    let play = "[{hosts: all, gather_facts: false, tasks: [pip: {name: hw-new}]}]";
    lab.play(play, [("h1", "")]).args(&["--pin", "python"]).finish().expect(0, &["repaired"]);
    let heal =
        "pip uninstall -qy hw-new; hostwright-agent heal now >&2 || true; pip list --format=freeze | grep ^hw- | xargs";
    assert_eq!(lab.on("h1", heal), "hw-new==1 hw-one==2.0");
    assert_eq!(lab.on("h1", &format!("pip install -q hw-one==1.0; {heal}")), "hw-one==1.0");
}
