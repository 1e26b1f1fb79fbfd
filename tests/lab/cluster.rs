//! Real kubeadm clusters, from bare hosts. These tests are slow, and run only with `--ignored`: see the README.

use crate::harness::{Cluster, KUBECTL, assert_changes, tests_path};

const CONTROL_PLANES: [&str; 3] = ["h1", "h2", "h3"];
const ALL: [&str; 4] = ["h1", "h2", "h3", "h4"];
/// What a restart or a reload would change. The controllers restart by themselves when a busy machine costs them a lease.
const PROCESSES: &str = "pgrep -x 'containerd|kubelet|firewalld|etcd|kube-apiserver|kube-proxy'
    nft -a list table inet firewalld | head -n 1";
/// With this a join gets as far as the kubelet, which does not start.
const BROKEN_KUBELET: &str = "configuration: {kind: JoinConfiguration, timeouts: {kubeletHealthCheck: 3s},
    nodeRegistration: {kubeletExtraArgs: [{name: no-such-flag, value: x}]}}";

impl Cluster {
    fn list(&self, control_planes: &str) {
        self.group(control_planes, "h4");
    }

    fn processes(&self, hosts: &[&str]) -> Vec<String> {
        hosts.iter().map(|host| self.lab.on(host, PROCESSES)).collect()
    }

    fn remove(&self, host: &str) {
        self.lab.on(host, "kubeadm reset --force");
        self.kubectl(&format!("delete node {host} --ignore-not-found"));
    }

    #[track_caller]
    fn assert_whole(&self) {
        let nodes = self.kubectl("get nodes --no-headers | awk '{print $1, $2, $3}'");
        assert_eq!(nodes, "h1 Ready control-plane\nh2 Ready control-plane\nh3 Ready control-plane\nh4 Ready worker");
        assert_eq!(self.kubectl("-n kube-system get secrets -o name"), "", "a token or the keys were left");
        assert_eq!(self.members(), "h1 h2 h3");
    }
}

#[test]
#[ignore = "builds a cluster"]
fn one_playbook_builds_a_cluster_and_keeps_it() {
    let cluster = Cluster::bare(&["ubuntu", "rocky", "ubuntu", "rocky"]);
    // Rocky's firewalld, whose reload would cost a pod its hostPort.
    cluster.lab.on("h4", "dpkg -i /share/mirror/debian/firewalld-1/*.deb; systemctl stop firewalld");
    cluster.list("h1\nh2\nh3");
    assert_changes(&cluster.site(&["--check"]), &ALL, true);
    assert_eq!(cluster.lab.on("h1", "ls /etc/kubernetes /usr/bin/kubeadm 2>/dev/null || true"), "");

    let reports = ["json", "junit", "plan", "markdown", "trace"].map(|kind| format!("--report={kind}=out.{kind}"));
    let first = cluster.site(&[&["-vvv", "--diff"][..], &reports.each_ref().map(String::as_str)].concat());
    assert_changes(&first, &ALL, true);
    assert_no_join_secret(&(cluster.lab.here("cat out.*") + &first.output));
    assert!(first.output.contains("client-key-data: ********"));
    // The control planes joined before there was a pod network, so no task has waited for them.
    cluster.kubectl("wait --for=condition=Ready nodes --all --timeout=90s");
    cluster.kubectl("-n kube-system rollout status daemonset/kube-proxy --timeout=200s");
    cluster.assert_whole();
    pods_reach_each_other(&cluster);

    let before = cluster.processes(&ALL);
    assert_changes(&cluster.site(&[]), &ALL, false);
    assert_eq!(cluster.processes(&ALL), before);

    a_host_port_outlives_a_firewall_change(&cluster);
    every_control_plane_gets_a_new_name(&cluster);
    ALL.iter().for_each(|host| drop(cluster.lab.on(host, NOTE_ARGUMENTS)));
    a_workers_states_are_told_apart(&cluster);
    a_blank_first_control_plane_joins(&cluster);
    let arguments = ALL.map(|host| cluster.lab.on(host, "cat /root/arguments")).join("\n");
    assert!(arguments.contains("kubeadm join") && arguments.contains("upload-certs"), "{arguments}");
    assert_no_join_secret(&arguments);
    membership_is_watched(&cluster);
}

const NOTE_ARGUMENTS: &str = r#"for name in kubeadm kubectl; do
    printf '%s\n' '#!/bin/sh' "echo $name \"\$*\" >>/root/arguments" "exec /usr/bin/$name \"\$@\"" |
        install /dev/stdin /usr/local/sbin/$name; done"#;

/// Neither a token nor a certificate key. A hash, which looks like such a key, follows `sha256:`.
fn assert_no_join_secret(text: &str) {
    let is_token = |word: &str| word.split('.').map(str::len).eq([6, 16]);
    let is_key = |word: &str| word.len() == 64 && word.chars().all(|c| c.is_ascii_hexdigit());
    for line in text.replace("sha256:", "sha256").lines() {
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
        assert!(!words.any(|word| is_token(word) || is_key(word)), "{line}");
    }
}

fn pods_reach_each_other(cluster: &Cluster) {
    let pod = |name: &str, node: &str, more: &str| {
        let container = format!("{{name: main, image: 'registry.k8s.io/busybox:1', {more}}}");
        let spec = format!("{{nodeName: {node}, restartPolicy: OnFailure, containers: [{container}]}}");
        cluster.kubectl(&format!(
            "create -f - <<'END'\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec: {spec}\nEND"
        ));
    };
    pod("server", "h4", "command: [httpd, -f, -h, /etc], ports: [{containerPort: 80, hostPort: 8080}]");
    cluster.kubectl("wait --for=condition=Ready --timeout=200s pod/server");
    let address = cluster.kubectl("get pod server -o jsonpath={.status.podIP}");
    pod("client", "h3", &format!("command: [wget, -qO-, 'http://{address}/hostname']"));
    cluster.kubectl("wait --for=jsonpath={.status.phase}=Succeeded --timeout=200s pod/client");
    assert_eq!(cluster.kubectl("logs client"), "server");
    assert_eq!(cluster.lab.on("h4", "firewall-cmd --state; firewall-cmd --version | cut -c-3"), "running\n1.3");
}

fn a_host_port_outlives_a_firewall_change(cluster: &Cluster) {
    let asker = "while curl -sf -m 20 -o /dev/null http://h4:8080/hostname; do touch /run/asked; sleep 0.1; done";
    cluster.lab.on("h3", &format!("systemd-run -q -u asker sh -c '{asker}'"));
    cluster.lab.wait_until("h3", "test -e /run/asked");
    let before = cluster.processes(&["h4"]);
    let task = "hostwright.node.firewall_zone: {name: internal, ports: 9100/tcp}";
    cluster.lab.write("play.yml", &format!("[{{hosts: h4, become: true, gather_facts: false, tasks: [{task}]}}]"));
    assert_changes(&cluster.run("play.yml", &[]), &["h4"], true);
    assert_eq!(cluster.processes(&["h4"]), before);
    cluster.lab.on("h3", "sleep 0.5; systemctl is-active asker; systemctl stop asker");
}

fn every_control_plane_gets_a_new_name(cluster: &Cluster) {
    let names = "{more_names: [api.example.org, 192.0.2.7]}";
    let site = |flags: &[&str]| cluster.site(&[&["-e", names, "--limit", "h2"], flags].concat());
    assert_changes(&cluster.lab.run_as_foreseen(site), &["h2"], true);
    for (host, name) in CONTROL_PLANES
        .iter()
        .flat_map(|host| ["api.example.org", "192.0.2.7", "kubernetes", host].map(|name| (host, name)))
    {
        cluster.kubectl(&format!("--server https://{host}:6443 --tls-server-name {name} get --raw /version"));
    }
    assert!(cluster.kubectl("-n kube-system get configmap kubeadm-config -o yaml").contains("- api.example.org"));
    assert_changes(&cluster.site(&["-e", names, "--limit", "control_plane"]), &CONTROL_PLANES, false);
}

fn a_workers_states_are_told_apart(cluster: &Cluster) {
    let lab = &cluster.lab;
    let settings = "labels: {gpu: nvidia}, taints: ['gpu=yes:PreferNoSchedule']";
    cluster.join("h4", settings, &["--check", "--diff"]).expect(0, &["+ labels: gpu=nvidia", "changed=1"]);
    lab.run_as_foreseen(|flags| cluster.join("h4", settings, flags)).expect(0, &["\"found\": \"joined\"", "changed=1"]);
    cluster.join("h4", settings, &[]).expect(0, &["changed=0"]);
    assert_eq!(cluster.kubectl("get node h4 -o jsonpath={.metadata.labels.gpu}/{.spec.taints[0].value}"), "nvidia/yes");

    cluster.kubectl("delete node h4");
    lab.run_as_foreseen(|flags| cluster.join("h4", "", flags)).expect(0, &["\"found\": \"deleted\"", "changed=1"]);

    lab.put_text("h4", &lab.on("h1", "cat /etc/kubernetes/pki/front-proxy-ca.crt"), "/etc/kubernetes/pki/ca.crt");
    cluster.join("h4", "", &[]).expect(2, &["\"found\": \"other_cluster\"", "kubeadm reset"]);
    cluster.remove("h4");

    cluster.join("h4", "node_name: h2", &[]).expect(2, &["a ready node has the name h2"]);
    lab.on("h4", "echo 'echo Kubernetes v1.35.0' | sed '1i #!/bin/sh' | install /dev/stdin /usr/local/sbin/kubelet");
    cluster.join("h4", "", &[]).expect(2, &["newer than the control plane"]);
    lab.on("h4", "rm /usr/local/sbin/kubelet; test ! -e /etc/kubernetes/pki/ca.crt");

    cluster.join("h4", BROKEN_KUBELET, &[]).expect(2, &["`kubeadm join` failed"]);
    let again = cluster.site(&["-v", "--limit", "h4"]);
    again.expect(0, &["\"found\": \"half_joined\"", "Earlier, `kubeadm join` failed"]);
    cluster.assert_whole();
}

fn a_blank_first_control_plane_joins(cluster: &Cluster) {
    let authority = |host| cluster.lab.on(host, "cat /etc/kubernetes/pki/ca.crt");
    let (before, ours) = (cluster.processes(&["h1", "h2"]), authority("h1"));
    cluster.remove("h3");
    cluster.list("h3\nh1 ansible_port=1\nh2 ansible_port=1");
    cluster.site(&["--limit", "h3"]).expect(2, &["there may be a cluster already"]);
    cluster.list("h3");
    cluster.site(&["--limit", "h3"]).expect(2, &["an API server answers at 10.77.0.11:6443 already"]);
    cluster.lab.on("h3", "test ! -e /etc/kubernetes/pki/ca.crt");

    cluster.list("h3\nh1\nh2");
    cluster.join("h3", &format!("role: control_plane, {BROKEN_KUBELET}"), &[]).expect(2, &["`kubeadm join` failed"]);
    for _ in 0..2 {
        cluster.site(&["--limit", "h3"]).expect(2, &["half-joined", "kubeadm reset", "Earlier, `kubeadm join` failed"]);
    }
    cluster.remove("h3");
    assert_changes(&cluster.site(&[]), &["h3"], true);
    cluster.assert_whole();
    assert_eq!((cluster.processes(&["h1", "h2"]), authority("h3")), (before, ours));
}

fn membership_is_watched(cluster: &Cluster) {
    let limit = ["--limit", "h2,h4"];
    cluster.lab.enroll(&[&["--no-listen", "--heal-every", "1d"][..], &limit].concat());
    let pinned = cluster.site(&[&["--pin", "cluster"][..], &limit].concat());
    pinned.expect(0, &["repaired   Kubelet and kubeadm", "watched    Workers: cluster membership"]);
    let heal = |status, said| {
        let command = |words| cluster.lab.command(words).args(&["all", "-i", "hosts.ini"]).args(&limit).finish();
        command(&["heal", "now"]).expect(0, &[]);
        command(&["status"]).expect(status, said);
    };
    heal(0, &[]);

    cluster.lab.on("h4", "kubeadm reset --force; sysctl -qw net.ipv4.ip_forward=0");
    cluster.lab.on("h2", "mv /etc/kubernetes/manifests/kube-scheduler.yaml /root");
    heal(10, &["the host is in no cluster", "the manifest of kube-scheduler is missing"]);
    assert_eq!(cluster.lab.on("h4", "test ! -e /etc/kubernetes/kubelet.conf; sysctl -n net.ipv4.ip_forward"), "1");
}

#[test]
#[ignore = "builds a cluster"]
fn a_single_node_takes_pods_and_renews_its_certificates() {
    let cluster = Cluster::bare(&["rocky"]);
    let with_controller = ["-i", "localhost,", "--limit", "h1"];
    assert_changes(&cluster.run(&tests_path("nodes/kubernetes.yml"), &with_controller), &["h1"], true);
    pods_come_back_under_nvidias_runtime(&cluster);
}

fn pods_come_back_under_nvidias_runtime(cluster: &Cluster) {
    let lab = &cluster.lab;
    lab.on("h1", "install /share/mirror/nvidia/nvidia-smi /usr/bin/");
    let task = "hostwright.node.nvidia_runtime: {mirror: 'http://ctl:8880/mirror/nvidia', default: true}";
    lab.write("play.yml", &format!("[{{hosts: h1, become: true, gather_facts: false, tasks: [{task}]}}]"));
    assert_changes(&cluster.run("play.yml", &[]), &["h1"], true);
    lab.hosts(&["reboot", "h1"]);
    lab.wait_until("h1", &format!("{KUBECTL} get --raw /readyz; pgrep -x kube-proxy"));
    let runtimes = "grep -h '' /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/runtime | sort -u";
    assert_eq!(lab.on("h1", runtimes), "/usr/bin/nvidia-container-runtime");
    lab.on("h1", "grep -q 'kubepods.*slice/cri-containerd-.*scope' /proc/$(pgrep -x etcd)/cgroup");
}
