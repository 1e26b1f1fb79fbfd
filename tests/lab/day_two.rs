//! Upgrades, removals, repairs and restores of real clusters. These tests run only with `--ignored`.

use nix::sys::signal::Signal;

use crate::harness::{Cluster, Finished, KUBECTL, MANIFESTS, OLDER, Run, assert_changes};

const NODES: [&str; 5] = ["h1", "h2", "h3", "h4", "h5"];

impl Cluster {
    fn apply(&self, objects: &str) {
        self.kubectl(&format!("apply -f - <<'END'\n{objects}\nEND"));
    }

    fn nodes(&self) -> String {
        self.kubectl("get nodes --no-headers | awk '{print $1, $2, $5}'")
    }

    fn serve_web(&self) {
        self.apply(include_str!("plays/cluster/web.yml"));
        self.kubectl("rollout status deployment web --timeout=250s");
    }

    fn upgrade(&self, arguments: &str) -> Run<'_> {
        let usual = "control_plane: [h1, h2, h3], mirror: 'http://ctl:8880/mirror/kubernetes', \
            configuration: {apply: {ignorePreflightErrors: [CoreDNSUnsupportedPlugins, CoreDNSMigration]}}";
        self.task(&NODES.join(","), "kubeadm_upgrade", &format!("{usual}, {arguments}"))
    }

    fn leave(&self, host: &str, arguments: &str, flags: &[&str]) -> Finished {
        let arguments = format!("control_plane: [h1, h2, h3], state: absent, {arguments}");
        self.task(host, "kubeadm_join", &arguments).args(flags).args(&["-T", "20"]).start().finish_slowly()
    }

    fn steer(&self, words: &[&str], hosts: &str) -> Finished {
        self.lab.command(words).args(&[hosts, "-i", "hosts.ini"]).finish()
    }
}

#[test]
#[ignore = "builds a cluster"]
fn five_nodes_are_upgraded_while_a_service_answers() {
    let cluster = Cluster::bare(&["ubuntu", "rocky", "ubuntu", "rocky", "ubuntu", "debian"]);
    let lab = &cluster.lab;
    lab.script("mirror.sh", &["kubernetes-older"]);
    cluster.group("h1\nh2\nh3", "h4\nh5");
    lab.enroll(&["--no-listen", "--heal-every", "1m", "--limit", "!h6"]);
    assert_changes(&cluster.site(&["-e", OLDER, "--pin", "cluster"]), &NODES, true);
    cluster.serve_web();
    let all_at = |version: &str| NODES.map(|node| format!("{node} Ready v{version}")).join("\n");
    assert_eq!(cluster.nodes(), all_at("1.33.4"));

    lab.wait_until("h6", "curl -sf -m 5 http://h1:30080/hostname");
    let asker =
        "while :; do curl -sf -m 20 -o /dev/null http://h1:30080/hostname; echo $$? >>/run/asked; sleep 0.5; done";
    lab.on("h6", &format!("systemd-run -q -u asker sh -c '{asker}'"));

    what_cannot_work_is_refused(&cluster);
    let preview = cluster.upgrade("version: '1.34'").args(&["--check", "--diff"]).finish();
    preview.expect(0, &["+ take a snapshot of etcd", "+ kubeadm upgrade apply v1.34.3", "+ drain h5"]);
    assert_eq!(cluster.nodes(), all_at("1.33.4"));
    lab.on("h1", "test ! -e /var/backups/etcd; kubeadm version -o short | grep v1.33");

    let is_cordoned = format!("{KUBECTL} get node h4 | grep SchedulingDisabled");
    for (host, moment) in [("h2", "pgrep -f 'kubeadm upgrad[e]'"), ("h1", &is_cordoned)] {
        let run = cluster.upgrade("version: '1.34'").start();
        let run = run.until(|| lab.holds(host, moment));
        run.signal(Signal::SIGKILL);
        assert_eq!(run.finish().status, None);
        cluster.steer(&["heal", "now"], "!h6");
    }
    assert_changes(&cluster.upgrade("version: '1.34'").start().finish_slowly(), &["h4", "h5"], true);
    let answers = lab.on("h6", "systemctl stop asker; sort /run/asked | uniq -c");
    eprintln!("requests by curl's exit status: {answers}");
    assert!(matches!(answers.split_whitespace().collect::<Vec<_>>()[..], [_, "0"]), "{answers}");

    cluster.steer(&["heal", "now"], "!h6");
    assert_eq!(cluster.nodes(), all_at("1.34.3"));
    for node in NODES {
        let found = "kubeadm version -o short; kubelet --version; \
            cat /etc/apt/sources.list.d/* /etc/yum.repos.d/* 2>/dev/null | grep -o 'stable:/v1.3.' | sort -u";
        assert_eq!(lab.on(node, found), "v1.34.3\nKubernetes v1.34.3\nstable:/v1.34", "{node}");
    }
    let images = cluster.kubectl("-n kube-system get pods -l tier=control-plane -o jsonpath={..spec..image}");
    assert_eq!(images.matches(":v1.34.3").count(), 9, "{images}");
    assert!(!cluster.kubectl("get nodes -o yaml").contains("hostwright/"));
    lab.on("h1", "test -s /var/backups/etcd/upgrade-*.db");
    assert_changes(&cluster.upgrade("version: '1.34'").finish(), &NODES, false);

    cluster.site(&["--pin", "cluster"]).expect(0, &[]);
    cluster.steer(&["heal", "now"], "!h6").expect(0, &[]);
    cluster.steer(&["status"], "!h6").expect(0, &["kubelet 1.34.3; Kubernetes certificates: 36"]);
}

#[test]
#[ignore = "builds a cluster"]
fn patches_outlast_an_upgrade_that_also_moves_containerd() {
    let cluster = Cluster::bare(&["ubuntu", "rocky"]);
    let lab = &cluster.lab;
    lab.script("mirror.sh", &["kubernetes-older", "docker-later"]);
    cluster.group("h1", "h2");
    cluster.site(&["-e", OLDER]).expect(0, &[]);
    assert_changes(&cluster.site(&["-e", OLDER]), &["h1", "h2"], false);
    // An upgrade is refused until the kubelet has reported these.
    let pods = "etcd-h1 kube-apiserver-h1 kube-controller-manager-h1 kube-scheduler-h1";
    lab.wait_until("h1", &format!("{KUBECTL} -n kube-system wait --for=condition=Ready pod {pods}"));

    let upgrade_with = |arguments: &str, more: &str| {
        let usual = "version: '1.34', control_plane: [h1], drain: false, mirror: 'http://ctl:8880/mirror/kubernetes'";
        let checks = "apply: {ignorePreflightErrors: [CoreDNSUnsupportedPlugins, CoreDNSMigration]}";
        cluster.task("h1,h2", "kubeadm_upgrade", &format!("{usual}, {arguments} configuration: {{{checks}, {more}}}"))
    };
    let upgrade = |more: &str| upgrade_with("", more);
    upgrade("").args(&["--check"]).finish().expect(0, &["containerd recommends 1.7.28 or later"]);
    let containerd = |version: &str| {
        let more = format!("{{'version': '{version}', 'mirror': 'http://ctl:8880/mirror/docker-later'}}");
        format!("containerd: \"{{{{ containerd | combine({more}) }}}}\",")
    };
    let later = lab.on("h1", "cat /share/mirror/docker-later/version");
    for (version, said) in [
        ("1.5.18", "an upgrade does not go back to 1.5.18"),
        ("1.8.0", "does not support Kubernetes 1.34"),
        ("2.9.9", &format!("can get are [{later}")),
    ] {
        let refused = upgrade_with(&containerd(version), "").finish().expect(2, &[said]);
        assert!(!refused.output.contains("changed=1"), "{}", refused.output);
    }
    lab.on("h1", "mkdir /srv/patches; echo 'metadata: {labels: {patched: by-us}}' >/srv/patches/kube-scheduler.yaml");
    lab.on("h1", "kubeadm init phase control-plane scheduler --patches /srv/patches --kubernetes-version v1.33.4");
    lab.on("h2", "echo 'maxPods: 50' >>/var/lib/kubelet/config.yaml");
    lab.wait_until("h1", &format!("{KUBECTL} -n kube-system wait --for=condition=Ready pod -l patched"));
    let refused = upgrade("").finish().expect(2, &["kube-scheduler.metadata.labels.patched", "kubelet.maxPods"]);
    assert!(!refused.output.contains("changed=1"), "{}", refused.output);

    let patches = "node: {patches: {directory: /srv/patches}}";
    upgrade(patches).finish().expect(2, &["this host has no folder /srv/patches"]);
    lab.on("h2", "mkdir /srv/patches; echo 'maxPods: 50' >/srv/patches/kubeletconfiguration.yaml");
    assert_changes(&upgrade_with(&containerd(&later), patches).start().finish_slowly(), &["h1", "h2"], true);
    let runtimes = cluster.kubectl("get nodes -o jsonpath={..containerRuntimeVersion}");
    assert_eq!(runtimes.matches(&format!("containerd://{later}")).count(), 2, "{runtimes}");
    assert_eq!(cluster.nodes(), "h1 Ready v1.34.3\nh2 Ready v1.34.3");
    lab.on("h1", &format!("grep by-us {MANIFESTS}/kube-scheduler.yaml"));
    assert_eq!(cluster.kubectl("get node h2 -o jsonpath={.status.capacity.pods}"), "50");
    assert_changes(&upgrade_with(&containerd(&later), "").finish(), &["h1", "h2"], false);
    cluster.site(&[]).expect(0, &[]);
}

fn what_cannot_work_is_refused(cluster: &Cluster) {
    for (version, said) in [
        ("1.35", ["would skip a minor version", "upgrade to \"1.34\" first"]),
        ("1.32", ["would be a downgrade", "set version to 1.33.4 or later"]),
        ("1.34.99", ["the repository lacks 1.34.99", "it has [1.34.3]"]),
    ] {
        let refused = cluster.upgrade(&format!("version: '{version}'")).finish().expect(2, &said);
        assert!(!refused.output.contains("changed=1"), "{}", refused.output);
    }
    cluster.lab.on("h3", "pkill -STOP -x etcd");
    let refused = cluster.upgrade("version: '1.34', wait_timeout: 1").finish();
    cluster.lab.on("h3", "pkill -CONT -x etcd || true");
    refused.expect(2, &["etcd's member h3 is unhealthy"]);
    cluster.wait_for_etcd("h3");
    cluster.lab.wait_until("h1", &format!("{KUBECTL} -n kube-system wait --for=condition=Ready pod --all"));
}

#[test]
#[ignore = "builds a cluster"]
fn nodes_are_removed_repaired_and_replaced_and_etcd_is_restored() {
    let cluster = Cluster::bare(&["ubuntu", "rocky", "ubuntu", "rocky", "ubuntu"]);
    cluster.group("h1\nh2\nh3", "h4");
    cluster.lab.enroll(&["--no-listen", "--heal-every", "1d", "--limit", "h4"]);
    cluster.site(&["--limit", "control_plane"]).expect(0, &[]);
    cluster.site(&["--limit", "h4", "--pin", "cluster"]).expect(0, &[]);

    a_worker_leaves_only_when_it_can_be_spared(&cluster);
    a_control_plane_joins_afresh(&cluster);
    a_dead_control_plane_is_replaced(&cluster);
    snapshots_are_kept(&cluster);
    a_snapshot_is_restored_as_the_manual_says(&cluster);
}

fn a_worker_leaves_only_when_it_can_be_spared(cluster: &Cluster) {
    let state = || cluster.kubectl("get node h4 --no-headers | awk '{print $2}'");
    cluster.serve_web();
    // Its pods have nowhere else to go.
    cluster.leave("h4", "delete_options: {wait_timeout: 15}", &[]).expect(2, &["h4 cannot be drained", "budget"]);
    assert_eq!(state(), "Ready");
    cluster.lab.on("h2", "curl -sf -m 20 http://h1:30080/hostname");
    cluster.kubectl("delete poddisruptionbudget web");

    cluster.apply(include_str!("plays/cluster/replicas.yml"));
    cluster.kubectl("wait --for=condition=Established crd/replicas.longhorn.io");
    let replica = |node: &str| {
        let spec = format!("{{volumeName: data, nodeID: {node}, healthyAt: '2025-01-01T00:00:00Z'}}");
        cluster.apply(&format!(
            "apiVersion: longhorn.io/v1beta2\nkind: Replica\nmetadata: {{name: {node}}}\nspec: {spec}"
        ));
    };
    replica("h4");
    cluster.leave("h4", "", &[]).expect(2, &["the last replica of 1 of Longhorn's volumes: data"]);
    replica("h1");

    let steps = ["+ drain h4", "+ unpin cluster", "+ kubeadm reset", "+ delete the node h4"];
    cluster.leave("h4", "", &["--check", "--diff"]).expect(0, &steps);
    assert_eq!(state(), "Ready");
    cluster.leave("h4", "", &["--diff"]).expect(0, &steps);
    cluster.lab.on("h4", "hostwright-agent heal now || true; test ! -e /etc/kubernetes/kubelet.conf");
    assert!(!cluster.nodes().contains("h4"));
    assert!(cluster.steer(&["status", "--json"], "h4").output.contains("\"baselines\": []"));
    assert_changes(&cluster.leave("h4", "", &[]), &["h4"], false);
}

fn a_control_plane_joins_afresh(cluster: &Cluster) {
    let rejoin = |flags| cluster.join("h2", "role: control_plane, rejoin: true", flags);
    assert_changes(&rejoin(&[]), &["h2"], false);
    cluster.kubectl("label node h2 rack=two");
    cluster.lab.on("h2", &format!("rm {MANIFESTS}/kube-scheduler.yaml"));
    rejoin(&["--check", "--diff"]).expect(0, &["+ remove etcd's member h2", "+ kubeadm reset"]);
    cluster.lab.on("h2", "test -e /etc/kubernetes/kubelet.conf");
    rejoin(&[]).expect(0, &["\"reset\": true"]);
    cluster.lab.on("h2", &format!("test -e {MANIFESTS}/kube-scheduler.yaml"));
    assert_eq!(cluster.kubectl("get nodes -l rack=two --no-headers | awk '{print $1, $2}'"), "h2 Ready");
    assert_eq!(cluster.members(), "h1 h2 h3");
}

fn a_dead_control_plane_is_replaced(cluster: &Cluster) {
    cluster.leave("h1", "", &[]).expect(2, &["which is h1 alone"]);
    cluster.lab.hosts(&["cut", "h3"]);
    cluster.lab.wait_until("h1", &format!("{KUBECTL} get node h3 | grep NotReady"));
    cluster.leave("h2", "", &[]).expect(2, &["etcd would lose its quorum"]);
    cluster.leave("h3", "", &[]).expect(0, &["taken for dead", "changed=1"]);
    assert_eq!(cluster.members(), "h1 h2");
    cluster.lab.on("h3", "systemctl stop kubelet containerd; pkill -KILL -x 'etcd|kube-.*' || true");

    cluster.group("h1\nh2\nh5", "");
    assert_changes(&cluster.site(&[]), &["h5"], true);
    assert_eq!(cluster.members(), "h1 h2 h5");
    ["h1", "h2", "h5"].iter().for_each(|host| cluster.wait_for_etcd(host));
    assert_eq!(cluster.nodes(), "h1 Ready v1.34.3\nh2 Ready v1.34.3\nh5 Ready v1.34.3");
}

fn snapshots_are_kept(cluster: &Cluster) {
    let snapshot = |host, arguments| cluster.task(host, "etcd_snapshot", arguments).finish();
    let files = || cluster.lab.on("h2", "cd /var/backups/etcd; stat -c '%n %a' *");
    snapshot("h4", "").expect(2, &["this host runs no etcd"]);
    assert_changes(&snapshot("h2", "keep: 2, schedule: daily"), &["h2"], true);
    assert_changes(&snapshot("h2", "keep: 2, schedule: daily"), &["h2"], false);
    let first = files();
    assert!(first.ends_with(".db 600") && first.lines().count() == 1, "{first}");

    cluster.lab.on("h2", "touch /var/backups/etcd/own.db; systemctl start hostwright-etcd-snapshot.service");
    assert_changes(&snapshot("h2", "keep: 2"), &["h2"], true);
    let last = files();
    assert!(!last.contains(&first) && last.contains("own.db") && last.lines().count() == 3, "{last}");
    assert_changes(&snapshot("h2", "schedule: never"), &["h2"], true);
    assert_eq!(cluster.lab.on("h2", "systemctl list-timers --all --no-legend 'hostwright-etcd*'"), "");
}

fn a_snapshot_is_restored_as_the_manual_says(cluster: &Cluster) {
    let lab = &cluster.lab;
    cluster.kubectl("create configmap before --from-literal=word=kept");
    assert_changes(&cluster.task("h1", "etcd_snapshot", "").finish(), &["h1"], true);
    cluster.kubectl("delete configmap before");
    cluster.kubectl("create configmap after");

    cluster.save_from_manual("restore.yml");
    let fetch = format!("src={} dest=etcd.db flat=true", lab.on("h1", "ls /var/backups/etcd/*"));
    lab.command(&["exec", "h1", "-i", "hosts.ini", "-b", "-m", "fetch", "-a", &fetch]).finish().expect(0, &[]);
    cluster.run("restore.yml", &["-i", "groups.ini", "-e", "snapshot=etcd.db"]).expect(0, &[]);

    assert_eq!(cluster.kubectl("get configmap before after --ignore-not-found -o jsonpath={..data.word}"), "kept");
    assert_eq!(cluster.kubectl("get configmap after --ignore-not-found"), "");
    assert_eq!(cluster.members(), "h1 h2 h5");
    ["h1", "h2", "h5"].iter().for_each(|host| cluster.wait_for_etcd(host));
}
