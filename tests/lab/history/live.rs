//! Undoing what is not a file: what goes back, what stays, and what stops an undo. `seeded` has the everyday cases.

use super::snapshot::{Snapshot, assert_goes_both_ways, run, undo};
use crate::harness::Lab;

/// A repository with `db`, which has a setting and whose purge deletes its data.
const DATABASE: &str = r#"
touch /opt/kept; mkdir -p /var/repo /tmp/db/DEBIAN /tmp/db/etc; cd /tmp/db
printf 'Package: db\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDepends: hw-lib\nDescription: test\n' >DEBIAN/control
echo size=1 >etc/db.conf; echo /etc/db.conf >DEBIAN/conffiles
printf '#!/bin/sh\nmkdir -p /srv/db; echo empty >/srv/db/schema\n' >DEBIAN/postinst
printf '#!/bin/sh\n[ "$1" != purge ] || rm -rf /srv/db\n' >DEBIAN/postrm; chmod +x DEBIAN/post*
cd /var/repo; dpkg-deb -Znone -b /tmp/db db.deb
{ dpkg-deb -f db.deb; printf 'Filename: db.deb\nSize: %s\nSHA256: %.64s\n' "$(stat -c %s db.deb)" "$(sha256sum db.deb)"; } >Packages
echo 'deb [trusted=yes] file:/var/repo ./' >/etc/apt/sources.list.d/db.list
/share/samples/use apt"#;
const INSTALL: &str = "tasks: [apt: {name: db}, lineinfile: {path: /etc/db.conf, line: port=1}]";

fn host(kind: &str, set_up: &str) -> Lab {
    let lab = Lab::of_kinds(&[kind]);
    lab.on("h1", "systemctl is-system-running --wait || true");
    lab.on("h1", set_up);
    lab
}

#[track_caller]
fn assert_refused(lab: &Lab, why: &str) {
    let before = Snapshot::of(lab);
    let refused = undo(lab, &[]);
    assert!(refused.status != Some(0) && refused.output.contains(why), "{}", refused.output);
    before.assert_is_back(lab, &refused);
}

#[test]
fn an_undo_loses_no_data() {
    let lab = host("debian", DATABASE);
    let tasks = "tasks: [apt: {name: db}, user: {name: web}, \
        mount: {path: /srv/memory, src: tmpfs, fstype: tmpfs, state: mounted}]";
    run(&lab, tasks).expect(0, &[]);
    lab.on(
        "h1",
        "echo rows | tee /srv/db/table /home/web/notes /srv/memory/cache; dpkg -i /share/samples/deb/hw-app_1.deb",
    );
    let refused = undo(&lab, &[]);
    for why in ["would lose /srv/memory/cache", "would also remove or change hw-app"] {
        assert!(refused.status != Some(0) && refused.output.contains(why), "{}", refused.output);
    }
    lab.on("h1", "rm /srv/memory/cache; dpkg -r hw-app");
    undo(&lab, &[])
        .expect(0, &["db is removed and not purged, which might delete /srv/db/table", "/home/web, which holds"]);
    lab.on("h1", "cat /srv/db/table /home/web/notes; ! id web && ! test -e /srv/memory && ! test -e /opt/hw-lib");
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn a_package_is_purged_unless_that_loses_something() {
    let lab = host("debian", DATABASE);
    assert_goes_both_ways(&lab, &["apt: {name: db}", "lineinfile: {path: /etc/db.conf, line: port=1}"]);

    run(&lab, "tasks: [apt: {name: db}]").expect(0, &[]);
    lab.on("h1", "echo by hand >>/etc/db.conf");
    undo(&lab, &[]).expect(0, &["might delete /etc/db.conf"]);
    lab.on("h1", "grep 'by hand' /etc/db.conf; dpkg --purge db; mkdir /srv/db; echo rows >/srv/db/older");
    run(&lab, INSTALL).expect(0, &[]);
    undo(&lab, &[]).expect(0, &["might delete /srv/db/older"]);

    lab.on("h1", "rm /srv/db/older; apt-get -y install db; echo by hand >>/etc/db.conf");
    assert_goes_both_ways(&lab, &["apt: {name: db, state: absent, purge: true, autoremove: false}"]);
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn a_version_that_cannot_be_had_stays_and_a_node_keeps_its_kubelet() {
    let lab = host("debian", DATABASE);
    lab.on("h1", "cd /tmp/db; sed -i 's/^Version.*/Version: 0/; /^Depends/d' DEBIAN/control; dpkg-deb -b . ../db0.deb
        dpkg -i ../db0.deb; sed -i 's/^Package.*/Package: kubelet/' DEBIAN/control; rm -r etc DEBIAN/conffiles DEBIAN/post*
        dpkg-deb -b . ../kubelet.deb");
    run(&lab, "tasks: [apt: {name: [db, hw-one], state: latest}]").expect(0, &[]);
    undo(&lab, &[]).expect(0, &["no repository has db 0 any more", "db stays, and needs hw-lib"]);
    assert_eq!(lab.on("h1", "dpkg-query -W -f '${Version}' db; ls /opt | grep hw-"), "1hw-lib");

    run(&lab, "tasks: [apt: {deb: /tmp/kubelet.deb}]").expect(0, &[]);
    lab.on("h1", "mkdir /etc/kubernetes; touch /etc/kubernetes/kubelet.conf");
    assert_refused(&lab, "this node has joined a cluster");
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn rpm_packages_and_keys_go_both_ways() {
    for kind in ["rocky", "fedora"] {
        let lab = host(kind, "/share/samples/use dnf");
        assert_goes_both_ways(&lab, &["rpm_key: {key: /share/keys/lab.asc}", "dnf: {name: [hw-app, hw-epoch]}"]);
        lab.on("h1", "dnf -y install hw-one-1.0 hw-app hw-real");
        let replace = "dnf: {name: hw-rival, allowerasing: true}";
        assert_goes_both_ways(&lab, &["dnf: {name: needy}", "dnf: {name: hw-lib, state: absent}", replace]);
        run(&lab, "tasks: [dnf: {name: hw-one, state: latest}]").expect(0, &[]);
        lab.on("h1", "dnf -y install needy");
        assert_refused(&lab, "would also remove or change needy");
    }
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn a_service_that_a_deploy_broke_runs_again() {
    let lab = host(
        "debian",
        "echo true >/etc/app.conf; cd /etc/systemd/system
        printf '[Service]\\nExecStartPre=sh /etc/app.conf\\nExecStart=sleep infinity\\n' >app.service
        printf '[Install]\\nWantedBy=multi-user.target\\nAlso=app.timer\\n' >>app.service
        printf '[Timer]\\nOnActiveSec=1d\\n[Install]\\nWantedBy=timers.target\\n' >app.timer
        systemctl daemon-reload; systemctl start app",
    );
    let before = Snapshot::of(&lab);
    for restart in ["service: {name: app, state: restarted}", "command: systemctl restart app"] {
        let tasks =
            "systemd: {name: app, enabled: true}, {copy: {dest: /etc/app.conf, content: 'false'}, notify: Restart}";
        run(&lab, &format!("tasks: [{tasks}], handlers: [{{name: Restart, {restart}}}]")).expect(2, &[]);
        before.assert_is_back(&lab, &undo(&lab, &[]).expect(0, &[]));
    }
    let setting = "copy: {dest: /etc/sysctl.d/lab.conf, content: net.core.somaxconn=77}";
    assert_goes_both_ways(&lab, &[setting, "command: sysctl -p /etc/sysctl.d/lab.conf"]);
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn what_another_user_changed_goes_back_as_that_user() {
    let lab = host("ubuntu", "loginctl enable-linger ops; systemctl start user@$(id -u ops)");
    let unit = r#""[Service]\nExecStart=sleep 9999\n[Install]\nWantedBy=default.target\n""#;
    let tasks = [
        "file: {path: ~/.config/systemd/user, state: directory}".into(),
        format!("copy: {{dest: ~/.config/systemd/user/own.service, content: {unit}}}"),
        "systemd: {name: own, scope: user, state: started, enabled: true, daemon_reload: true}".into(),
        "cron: {name: own, job: 'true'}".into(),
    ];
    let tasks = tasks.map(|task: String| format!("{{{task}, become: true, become_user: ops}}"));
    assert_goes_both_ways(&lab, &tasks.each_ref().map(String::as_str));
    assert!(!lab.holds("h1", "pgrep -u ops -x sleep"));
    undo(&lab, &[]).expect(0, &[]);
    assert!(lab.holds("h1", "pgrep -u ops -x sleep"));
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn an_account_or_a_mount_that_is_in_use_stays() {
    let lab = host("debian", "true");
    run(&lab, "tasks: [group: {name: team}, user: {name: web, password: '$6$salt$hash'}]").expect(0, &[]);
    let shown = undo(&lab, &["--check", "--diff", "-v"]).expect(0, &["web"]).output;
    assert!(!shown.contains("salt"), "{shown}");
    lab.on("h1", "useradd -g team other; systemd-run -q --scope -u login setpriv --reuid web setsid -f sleep 999 >/dev/null 2>&1");
    assert_refused(&lab, "the primary group of other");
    assert_refused(&lab, "web is in use by the process sleep");

    run(&lab, "tasks: [mount: {path: /srv/m, src: /usr/share, fstype: none, opts: bind, state: ephemeral}]")
        .expect(0, &[]);
    lab.on("h1", "systemd-run -q -u busy --working-directory=/srv/m sleep 999");
    assert_refused(&lab, "busy");
    lab.on("h1", "systemctl stop busy");
    undo(&lab, &[]).expect(0, &[]);
    assert!(!lab.holds("h1", "test -e /srv/m"));
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn a_disk_is_mounted_as_it_was() {
    let lab = host("debian", "mkdir /srv/a /srv/b");
    let disk = lab.hosts(&["disk", "h1", "32M"]);
    lab.on("h1", &format!("mkfs.ext4 -q {disk}; mount -o nodev,commit=7 {disk} /srv/a; echo rows >/srv/a/table"));
    let mount =
        |path, opts| format!("mount: {{path: {path}, src: {disk}, fstype: ext4, opts: '{opts}', state: mounted}}");
    assert_goes_both_ways(&lab, &[&mount("/srv/a", "noatime,commit=9,errors=remount-ro")]);
    assert_goes_both_ways(&lab, &["mount: {path: /srv/a, state: absent}", &mount("/srv/b", "ro")]);
    assert_goes_both_ways(&lab, &[&mount("/srv/c/d", "nodev"), "mount: {path: /srv/c/d, state: absent}"]);
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn the_hosts_settings_go_both_ways() {
    let lab = host(
        "ubuntu",
        "/share/samples/use apt; dpkg -i /share/tools/*.deb; git init -q /var/source; cd /var/source
        for n in 1 2; do echo $n >file; git add .; git -c user.name=lab -c user.email=l@b commit -qm $n; git tag v$n; done
        git clone -q -b v1 /var/source /srv/old 2>&1; echo 'lab lab/old string 1' | debconf-set-selections",
    );
    let locales = lab.on("h1", "locale -a");
    assert_goes_both_ways(
        &lab,
        &[
            "hostname: {name: other}",
            "timezone: {name: Europe/Paris}",
            "locale_gen: {name: en_GB.UTF-8}",
            "alternatives: {name: hw, path: /bin/true, link: /usr/local/bin/hw}",
            "alternatives: {name: pager, path: /bin/cat}",
            "debconf: {name: lab, question: lab/old, vtype: string, value: '2'}",
            "debconf: {name: lab, question: lab/new, vtype: boolean, value: 'true'}",
            "dpkg_selections: {name: bash, selection: hold}",
            "apt_key: {file: /share/keys/lab.asc}",
            "git: {repo: /var/source, dest: /srv/new/checkout}",
            "git: {repo: /var/source, dest: /srv/old, version: v2}",
            "openssh_keypair: {path: /srv/key, type: ed25519}",
            "openssl_privatekey: {path: /srv/key.pem, size: 2048}",
        ],
    );
    assert_eq!(lab.on("h1", "locale -a"), locales);
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn whole_firewalls_go_both_ways() {
    let lab = host("debian", "nft add table inet own; nft add chain inet own old");
    let ruleset = "'table inet own { chain in { type filter hook input priority 0; tcp dport 9 drop; }; }'";
    assert_goes_both_ways(&lab, &[&format!("hostwright.node.nftables: {{ruleset: {ruleset}}}")]);

    let zone = |arguments: &str| format!("hostwright.node.firewall_zone: {{{arguments}}}");
    let port = "firewalld: {port: 81/tcp, state: enabled, permanent: true, immediate: true}";
    assert_goes_both_ways(&lab, &[&zone("name: public, ports: [80/tcp]"), port]);
    lab.on("h1", "systemctl enable --now firewalld; firewall-cmd --add-port=7777/tcp");
    assert_goes_both_ways(&lab, &[&zone("name: dmz, sources: [192.0.2.0/24], ports: [80-90/tcp]")]);
    assert_goes_both_ways(&lab, &[&zone("name: pods, sources: [10.244.0.0/16], target: ACCEPT")]);
    let stored = |arguments: &str| format!("firewalld: {{{arguments}, permanent: true}}");
    let forward = "port_forward: [{port: 80, proto: tcp, toport: 8080}], state: enabled, immediate: true";
    let settings = ["zone: new, state: present", "zone: dmz, target: DROP, state: enabled", forward].map(stored);
    assert_goes_both_ways(&lab, &settings.each_ref().map(String::as_str));
}

mod vm {
    use super::*;

    #[test]
    #[ignore = "needs the VM: .ci/slow vm"]
    fn the_kernels_settings_go_both_ways() {
        let lab = host("vm", "setsebool ssh_sysadm_login off");
        let kernel = || {
            let others =
                "grep -c ^dummy /proc/modules || :; getsebool ssh_sysadm_login; sysctl vm.dirty_ratio vm.dirty_bytes";
            lab.on("h1", &format!("{others}; ufw status; iptables -S INPUT | head -n1"))
        };
        let tasks = "tasks: [modprobe: {name: dummy}, seboolean: {name: ssh_sysadm_login, state: true}, \
            sysctl: {name: vm.dirty_bytes, value: '100000000'}, ufw: {rule: allow, port: '22'}, ufw: {state: enabled}]";
        let earlier = kernel();
        run(&lab, tasks).assert_recap(&["h1"], "ok=5 changed=5");
        let later = kernel();
        for state in [earlier, later] {
            let undone = undo(&lab, &[]).expect(0, &[]);
            assert_eq!(kernel(), state, "{}", undone.output);
        }
    }
}
