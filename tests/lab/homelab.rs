//! `examples/homelab`. Its tests fetch packages and programs, and run only with `--ignored`.

use crate::harness::{Finished, Lab, tests_path};
use crate::talos;

const TOKEN: &str = "token-of-the-apps";

/// Copies the example into the scratch folder, beside the lab's own `ansible.cfg`.
fn check_out(lab: &Lab) {
    lab.here(&format!("cp -Rn {}/. .", tests_path("../examples/homelab")));
    lab.command(&["check", "-i", "hosts.yml", "gateway.yml", "talos.yml", "apps.yml", "snapshot.yml"])
        .finish()
        .expect(0, &["0 errors"]);
}

fn run(lab: &Lab, arguments: &[&str]) -> Finished {
    let variables = format!("@{}", tests_path("lab/plays/homelab/vars.yml"));
    talos::run(lab, &[&["-i", "hosts.yml", "-e", &variables], arguments].concat())
}

#[track_caller]
fn assert_converges(lab: &Lab, arguments: &[&str]) {
    let changes = |finished: Finished| finished.expect(0, &[]).output.lines().any(|line| line.starts_with("changed: "));
    assert!(changes(run(lab, arguments)));
    let second = run(lab, arguments).expect(0, &[]);
    assert!(!second.output.contains("changed: "), "{}", second.output);
}

/// `h2` is on the gateway's LAN and nowhere else. `h3` is beyond the gateway, and has no route to the LAN.
#[test]
#[ignore = "fetches packages"]
fn a_host_behind_the_gateway_gets_its_lease_its_names_and_a_way_out() {
    let lab = Lab::up(3);
    lab.script("homelab.sh", &["packages"]);
    check_out(&lab);
    lab.hosts(&["wire", "h1", "h2", "eth1"]);
    lab.on("h1", "/share/samples/use apt gateway; sysctl -qw net.ipv4.ip_forward=0");
    // A lab host may not set the clock, so chrony only serves it. Its /dev/kmsg is /dev/null, which must stay open.
    let drop_in = "[Unit]\nConditionCapability=\n[Service]\nProtectKernelLogs=no\nExecStart=\nExecStart=!chronyd -x";
    lab.on(
        "h1",
        &format!("echo '{drop_in}' | install -D -m 644 /dev/stdin /etc/systemd/system/chrony.service.d/lab.conf"),
    );
    lab.on("h2", "ip link set eth0 down; ip link set eth1 address 02:00:00:00:00:12 up");
    lab.on("h3", "systemd-run -q socat TCP-LISTEN:80,fork,reuseaddr SYSTEM:'printenv SOCAT_PEERADDR'");

    assert_converges(&lab, &["gateway.yml", "--tags", "router"]);
    assert_eq!(lab.on("h1", "command -v dnsmasq chronyd || true"), "");
    assert_converges(&lab, &["gateway.yml", "--skip-tags", "nfsd"]);

    let script = r#"#!/bin/sh
        [ "$1" = bound ] || exit 0
        ip addr replace $ip/$mask dev $interface; ip route replace default via $router
        echo nameserver $dns >/etc/resolv.conf; echo $ip $ntpsrv >/root/lease"#;
    lab.put_text("h2", script, "/root/bound");
    let lease =
        "chmod +x /root/bound; busybox udhcpc -i eth1 -O ntpsrv -n -q -t 10 -s /root/bound >&2; cat /root/lease";
    assert_eq!(lab.on("h2", lease), "198.51.100.112 198.51.100.1");
    let names = "for name in anything.apps node3; do getent hosts $name.lab.example | cut -d ' ' -f 1; done";
    assert_eq!(lab.on("h2", names), "198.51.100.200\n198.51.100.13");
    assert_eq!(lab.on("h2", "socat -T 20 -u TCP:10.77.0.13:80 -"), "10.77.0.11");
    // An NTP client's packet has 48 bytes, and begins with 0x23.
    lab.wait_until("h2", "[ $(printf '#%47s' '' | socat -T 3 - UDP:198.51.100.1:123 | wc -c) = 48 ]");
    assert!(lab.on("h1", "cat /etc/exports").contains("/srv/nfs 198.51.100.0/24(rw"));

    // From outside, the LAN is out of reach even with a route.
    let inwards = "ip route add 198.51.100.0/24 via 10.77.0.11; ping -c 1 -W 2 198.51.100.112 >&2 || echo closed";
    assert_eq!(lab.on("h3", inwards), "closed");
}

/// `h1` is the gateway, and also plays the cluster that Talos would have made.
#[test]
#[ignore = "builds a cluster"]
fn the_nodes_the_apps_and_the_snapshot_converge() {
    let lab = Lab::up(1);
    lab.script("homelab.sh", &["web"]);
    lab.script("k8s.sh", &["single"]);
    check_out(&lab);
    talos::prepare(&lab);
    lab.write("nodes/kubeconfig", &lab.on("h1", "cat /etc/kubernetes/admin.conf"));
    lab.write("group_vars/all/secrets.yml", &format!("apps_token: {TOKEN}"));

    run(&lab, &["talos.yml", "--check"]).expect(0, &["a real run waits for it"]);
    for playbook in ["talos.yml", "apps.yml", "snapshot.yml"] {
        assert_converges(&lab, &[playbook]);
    }
    let kinds = "kubectl get ipaddresspools,l2advertisements,applications -A -o name | cut -d . -f 1 | xargs";
    assert_eq!(lab.on("h1", kinds), "ipaddresspool l2advertisement application");

    // Only the second node answers, and there are more old snapshots than are kept.
    let snapshot = "mkdir -p /nodes/a; cd /nodes/a; echo 198.51.100.12 >at; touch config etcd; cd /var/backups/etcd
        for day in $(seq 10 19); do touch 2020-01-$day.db; done; TALOS_NODES=/nodes etcd-snapshot
        systemctl is-active etcd-snapshot.timer; cat *.db; echo; ls *.db | wc -l; ls | head -1";
    assert_eq!(lab.on("h1", snapshot), "active\netcd\n8\n2020-01-13.db");
}
