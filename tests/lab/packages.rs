//! Packages, repositories and their keys, against the real apt, dnf, rpm and pip.

use crate::harness::Expect::Works;
use crate::harness::{Lab, eventually};

#[test]
fn each_kind_of_host_presents_itself_as_its_distribution() {
    let play = "
- hosts: all
  gather_subset: min
  tasks: [assert: {that: \"[ansible_distribution, ansible_distribution_major_version, ansible_pkg_mgr] | join('/') == seen\"}]
";
    Lab::of_kinds(&["rocky", "ubuntu"])
        .check(play, &[("h1", "seen=Rocky/9/dnf", Works), ("h2", "seen=Ubuntu/24/apt", Works)]);
}

#[test]
fn the_apt_side_converges() {
    let lab = Lab::for_play("apt-family");
    lab.assert_converges("apt-family", &[]);
    let state =
        "apt-get -qq update; apt-mark showhold; readlink -f /usr/local/bin/hw; python3 -c 'import hw_app, hw_lib'";
    assert_eq!(lab.on("h1", state), "sudo\n/usr/bin/true");

    // None of these may leave apt with a source that it cannot use, or a key that was not named.
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - apt_repository: {repo: '{{ item.0 }}', filename: z, update_cache: '{{ item.1 }}', update_cache_retries: 1}
      loop: [['deb http://ctl:8880/samples/deb noble extra', false], ['deb http://ctl:8880/nothing noble main', true]]
      register: lines
      ignore_errors: true
    - deb822_repository: {name: z, uris: 'http://ctl:8880/samples/deb', suites: noble, signed_by: /share/keys/other.gpg}
      register: stanza
      ignore_errors: true
    - {apt_key: {id: DEADBEEF, file: /share/keys/lab.asc}, register: key, ignore_errors: true}
    - assert:
        that:
          - lines.results[0].msg is search('another signed-by') and stanza.msg is search('another signed-by')
          - lines.results[1].msg is search('as they were')
          - key.msg is search('does not have the key')
";
    lab.check(play, &[("h1", "", Works)]);
    lab.on("h1", "apt-get -qq update && ! ls /etc/apt/sources.list.d/z.* && ! apt-key list | grep lab@");

    // A held lock is waited for, and a list keeps its other bytes.
    let hold = r#"printf '# caf\351\r\n' >/etc/apt/sources.list.d/z.list
        systemd-run -qu holder python3 -c 'import fcntl, signal
lock = open("/var/lib/dpkg/lock-frontend", "w"); fcntl.lockf(lock, fcntl.LOCK_EX); open("/run/held", "w"); signal.pause()'"#;
    lab.on("h1", hold);
    lab.wait_until("h1", "test -e /run/held");
    let play = "[{hosts: all, gather_facts: false, tasks: [dpkg_selections: {name: sudo, selection: install},
        apt_repository: {repo: 'deb http://ctl/z z z', filename: z, update_cache: false}]}]";
    let running = lab.play(play, [("h1", "")]).start();
    assert!(eventually(|| lab.read("output").contains("Waiting for process")), "{}", lab.read("output"));
    lab.on("h1", "systemctl stop holder");
    running.finish().assert_recap(&["h1"], "ok=2 changed=2");
    lab.on("h1", r"printf '# caf\351\r\ndeb http://ctl/z z z\r\n' | cmp - /etc/apt/sources.list.d/z.list");
}

#[test]
fn the_dnf_side_converges() {
    let lab = Lab::for_play("dnf-family");
    lab.on(
        "h1",
        "dnf --version; rpm --import /share/keys/lab.asc; cd /share/samples/rpm; rpm -i hw-two-1.0.rpm hw-epoch-1.0.rpm hw-glob-*",
    );
    // Even to say what it would do, dnf writes its cache and its logs, and rpm the index of its database.
    lab.assert_converges(
        "dnf-family",
        &["/var/cache/dnf", "/var/lib/dnf", "/var/log/", "/var/lib/rpm", "/root/.rpmdb"],
    );
    let state = lab.on("h1", "dnf -qy upgrade hw-epoch hw-one >/dev/null; cd /opt; echo $(grep . hw-*)");
    assert_eq!(state, "hw-epoch:1.0 hw-lib:1 hw-loose:1.0 hw-member:1 hw-modular:1 hw-one:2.0 hw-real:1 hw-two:2.0");

    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - shell: systemd-run --unit holder sleep 1000; systemctl show -P MainPID holder >/var/lib/dnf/rpmdb_lock.pid
    - {name: What is done needs no dnf, dnf: {name: [hw-one, hw-virtual], lock_timeout: 0}}
    - {dnf: {name: hw-weak, lock_timeout: 0}, register: held, failed_when: held.msg is not search('holds dnf')}
    - command: systemd-run --on-active=2 --timer-property=AccuracySec=1 systemctl stop holder
    - {dnf: {name: hw-weak}, register: waited, failed_when: waited is not changed}
    - name: Neither a provider nor a download is removed
      dnf: '{{ item }}'
      loop: [{name: hw-optional, state: absent}, {name: hw-two, state: absent, download_only: true}]
      register: left
      failed_when: left is changed
    - dnf: {name: ['@hw-group', '@hw-module:1/common'], state: absent}
      loop: [1, 2]
      register: removed
    - shell: |
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=h1 -keyout /run/tls.pem -out /run/tls.pem
        systemd-run --working-directory /share/keys openssl s_server -WWW -accept 127.0.0.1:8443 -cert /run/tls.pem
    - wait_for: {port: 8443}
    - rpm_key: {key: 'https://127.0.0.1:8443/other.asc', state: absent, validate_certs: '{{ item }}'}
      loop: [true, false]
      register: key
      ignore_errors: true
    - assert: {that: [key.results.0 is failed, key.results.1 is changed]}
    - assert: {that: 'removed.results | map(attribute=\"changed\") == [true, false]'}
";
    lab.check(play, &[("h1", "", Works)]);
    lab.on("h1", "test -e /opt/hw-weak -a ! -e /opt/hw-member -a ! -e /opt/hw-modular");
}

#[test]
fn dnf_5_converges_and_is_healed() {
    let lab = Lab::for_play("dnf5");
    lab.on("h1", "dnf -qy install hw-two-1.0 hw-epoch-3:1.0 'hw-glob-*' 2>&1");
    lab.assert_converges("dnf5", &["/var/cache/libdnf5", "/usr/lib/sysimage/libdnf5", "/var/log/", "/var/lib/rpm"]);
    let state = "cd /opt; echo $(grep . hw-*)";
    let converged =
        "hw-epoch:2.0 hw-extra:1 hw-glob-b:1 hw-lib:1 hw-loose:1.0 hw-member:1 hw-one:1.0 hw-real:1 hw-two:2.0";
    assert_eq!(lab.on("h1", state), converged);

    // Neither a lock nor an exclusion is passed over in silence, and nothing is downgraded unasked.
    lab.on("h1", "dnf -q versionlock add hw-two");
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo excludepkgs=hw-one >>/etc/dnf/dnf.conf
    - dnf5: '{{ item }}'
      loop: [{name: hw-one, state: latest}, {name: /share/samples/rpm/hw-epoch-1.0.rpm}, {name: hw-one, state: absent},
             {name: hw-two-1.0, allow_downgrade: true}, {name: hw-nothing}]
      register: left
      ignore_errors: true
    - assert:
        that:
          - left is not changed and left.results | map(attribute='rc') == [0, 0, 1, 1, 1]
          - left.results.4.failures == ['No package hw-nothing available.']
";
    lab.check(play, &[("h1", "", Works)]);

    lab.enroll(&["--no-listen", "--heal-every", "1d"]);
    let play = "[{hosts: all, gather_facts: false, tasks: [{name: Kept, dnf5: {name: hw-real}}]}]";
    lab.play(play, [("h1", "")]).args(&["--pin", "node"]).finish().expect(0, &["repaired   Kept"]);
    assert_eq!(lab.on("h1", &format!("rpm -e hw-real; hostwright-agent heal now >&2; {state}")), converged);
}

#[test]
fn the_healer_installs_a_missing_package_and_leaves_versions_alone() {
    let lab = Lab::for_play("dnf-family");
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - {name: Repository, yum_repository: {name: new, file: old, description: New, baseurl: 'http://ctl:8880/samples/extra'}}
    - {name: Key, rpm_key: {key: /share/keys/lab.asc}}
    - {name: Missing, package: {name: [hw-extra, hw-two]}}
    - {name: Version, dnf: {name: hw-one-1.1}}
    - {name: Newest, dnf: {name: hw-lib, state: latest}}
";
    lab.inventory([("h1", "")]);
    lab.enroll(&["--no-listen", "--heal-every", "1d"]).expect(0, &[]);
    let pinned = lab.play(play, [("h1", "")]).args(&["--pin", "node"]).finish();
    pinned.expect(0, &["repaired   Repository", "repaired   Key", "repaired   Missing", "uncovered  Newest: latest"]);
    // A host that is right is checked without dnf.
    lab.on(
        "h1",
        "chmod -x /usr/bin/dnf-3; hostwright-agent heal now; hostwright-agent status; chmod +x /usr/bin/dnf-3",
    );

    let damage = "rpm -e hw-extra; rpm -U --oldpackage /share/samples/rpm/hw-one-1.0.rpm; sed -i /^baseurl.=/d /etc/yum.repos.d/old.repo";
    let said = lab.on("h1", &format!("{damage}; hostwright-agent heal now || true; hostwright-agent status || true"));
    assert_eq!(lab.on("h1", "cat /opt/hw-extra /opt/hw-one"), "1\n1.0", "{said}");
    assert!(said.contains("never removes a package or changes its version"), "{said}");
    let said = lab.on("h1", "rpm -U /share/samples/rpm/hw-one-2.0.rpm; hostwright-agent heal now; cat /opt/hw-one");
    assert!(said.contains("hw-one-2.0-1.el9.noarch stays in place of hw-one-1.1") && said.ends_with("\n2.0"), "{said}");
}

#[test]
fn a_missing_package_is_not_installed_at_the_cost_of_anothers_version() {
    for (kind, manager, drift) in [
        ("ubuntu", "apt", "dpkg -r needy; dpkg -i /share/samples/deb/hw-one_1.0-1.deb"),
        ("rocky", "dnf", "rpm -e needy; rpm -U --oldpackage /share/samples/rpm/hw-one-1.0.rpm"),
    ] {
        let lab = Lab::of_kinds(&[kind]);
        lab.enroll(&["--no-listen", "--heal-every", "1d"]);
        lab.on("h1", &format!("/share/samples/use {manager}"));
        let play =
            format!("[{{hosts: all, gather_facts: false, tasks: [{manager}: {{name: needy, update_cache: true}}]}}]");
        lab.play(&play, [("h1", "")]).args(&["--pin", "node"]).finish().expect(0, &["will keep 1 in place"]);
        let said = lab.on("h1", &format!("{drift}; hostwright-agent heal now"));
        assert!(said.contains("never removes a package or changes its version"), "{said}");
        assert!(lab.holds("h1", "grep ^1.0 /opt/hw-one && test ! -e /opt/needy"), "{manager}");
    }
}

/// Each host trusts a key that has expired. The repository has it prolonged, and a package that it has signed.
const EXPIRED_KEY: &str = r#"mkdir /srv/repo; cd /srv/repo
    gpg -q --batch --passphrase '' --faked-system-time 20200101T000000 --quick-generate-key vendor rsa2048 sign 1y
    gpg --export --armor vendor >old.asc; rpm --import old.asc
    gpg -q --batch --quick-set-expire "$(gpg --list-keys --with-colons | awk -F: '/^fpr/ {print $10}')" 20y
    gpg --export --armor vendor >key.asc
    cp /share/samples/rpm/hw-two-1.0.rpm .; rpmsign --delsign *.rpm
    rpmsign -D '_gpg_name vendor' -D '__gpg /usr/bin/gpg' --addsign *.rpm; createrepo_c -q .
    printf '[vendor]\nbaseurl=file:///srv/repo\ngpgkey=file:///srv/repo/key.asc\n' >/etc/yum.repos.d/vendor.repo
    if rpm -K *.rpm; then exit 1; fi"#;

#[test]
fn a_key_that_its_vendor_has_prolonged_replaces_rpms_expired_copy() {
    let lab = Lab::of_kinds(&["rocky", "rocky"]);
    lab.on("h1", EXPIRED_KEY);
    lab.on("h2", EXPIRED_KEY);
    let run = |host, task: &str, flags: &[&str]| {
        lab.play(&format!("[{{hosts: all, gather_facts: false, tasks: [{task}]}}]"), [(host, "")]).args(flags).finish()
    };
    run("h1", "rpm_key: {key: /srv/repo/old.asc}", &[]).assert_recap(&["h1"], "ok=1");
    let renew = |flags: &[&str]| run("h1", "rpm_key: {key: /srv/repo/key.asc}", flags);
    lab.run_as_foreseen(renew).assert_recap(&["h1"], "ok=1 changed=1");
    renew(&[]).assert_recap(&["h1"], "ok=1");
    lab.on("h1", "rpm -K /srv/repo/*.rpm");

    run("h2", "dnf: {name: hw-two}", &[]).expect(0, &["had expired, so dnf takes the repository's", "changed=1"]);
    lab.on("h2", "rpm -q hw-two; rpm -K /srv/repo/*.rpm");
}

#[test]
fn later_tasks_download_while_an_earlier_one_is_at_work() {
    let lab = Lab::up(1);
    let serve = "mkdir /srv/www; cp -r /share/samples/deb /srv/www; for name in early late read; do echo $name >/srv/www/$name; done
        systemd-run -qu www -p StandardError=append:/run/www.log python3 -m http.server -d /srv/www 8000
        echo 'deb [signed-by=/share/keys/lab.gpg] http://localhost:8000/deb noble main' >/etc/apt/sources.list.d/www.list";
    lab.on("h1", serve);
    lab.wait_until("h1", "curl -sf localhost:8000/deb/ && apt-get -qq update");
    // The server goes away during the slow task, once it has been asked for both.
    let play = r#"
- hosts: all
  gather_facts: false
  vars: {sum: "sha256:{{ (name ~ newline) | hash('sha256') }}", newline: "\n"}
  tasks:
    - shell: |
        until grep -q 'GET /early' /run/www.log && grep -q 'GET /deb/.*hw-one' /run/www.log; do sleep 0.1; done
        sleep 1
        test ! -e /srv/early && ! ls /var/cache/apt/archives/*.deb && systemctl stop www
      timeout: 60
      register: slow
    - apt: {name: hw-one}
    - {get_url: {url: 'http://localhost:8000/early', dest: /srv/early, checksum: '{{ sum }}'}, vars: {name: early}, register: got}
    - {get_url: {url: 'http://localhost:8000/late', dest: /srv/late, checksum: '{{ sum }}'}, vars: {name: late}, when: slow is failed}
    - {get_url: {url: 'http://localhost:8000/read', dest: /srv/read}, ignore_errors: true}
    - assert: {that: "got.status_code == 200 and got.msg == 'OK (6 bytes)'"}
"#;
    lab.play(play, [("h1", "")]).finish().assert_recap(&["h1"], "ok=5 changed=3 skipped=1 ignored=1");
    assert_eq!(
        lab.on(
            "h1",
            "cat /srv/early; sed -n '/GET .late/p; /GET .read/p' /run/www.log; ls -A /var/tmp | sed -n /hostwright/p"
        ),
        "early"
    );
    lab.on("h1", "dpkg -s hw-one && ls /var/cache/apt/archives/hw-one*.deb");
}
