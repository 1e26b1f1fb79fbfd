//! Changing the settings of real clusters. These tests run only with `--ignored`.

use crate::harness::{Cluster, Finished, KUBECTL, MANIFESTS, OLDER, assert_changes, tests_path};

const CONTROL_PLANES: [&str; 3] = ["h1", "h2", "h3"];
const NODES: [&str; 4] = ["h1", "h2", "h3", "h4"];
const TRIAL: &str = "/etc/kubernetes/hostwright-trial";
/// As a load balancer would, it takes the first server that is ready, and then reads from etcd through it.
const ASKER: &str = r#"while :; do
    status=1
    for host in h1 h2 h3; do
        curl -sfk -m 20 -o /dev/null https://$host:6443/readyz &&
            curl -sfk -m 20 -o /dev/null https://$host:6443/api/v1/namespaces/kube-public/configmaps/cluster-info &&
            status=0 && break
    done
    echo $status >>/run/asked; sleep 1
done"#;

impl Cluster {
    fn example(&self, name: &str, flags: &[&str]) -> Finished {
        self.save_from_manual(name);
        self.run(name, &[&["-i", "groups.ini"], flags].concat())
    }

    fn configure(&self, hosts: &str, documents: &str, flags: &[&str]) -> Finished {
        self.task(hosts, "kubeadm_init", &format!("configuration: [{documents}]")).args(flags).start().finish_slowly()
    }

    fn servers(&self, hosts: &[&str]) -> Vec<String> {
        hosts.iter().map(|host| self.lab.on(host, "pgrep -x 'kubelet|etcd|kube-apiserver'")).collect()
    }

    /// All that a change of settings may write, on these hosts and in the cluster.
    fn settings(&self, hosts: &[&str]) -> Vec<String> {
        let files = format!("test ! -e {TRIAL}; find {MANIFESTS} /var/lib/kubelet/*.* -type f | sort | xargs cat");
        let maps =
            self.kubectl("-n kube-system get configmap kubeadm-config kubelet-config kube-proxy -o jsonpath={..data}");
        hosts.iter().map(|host| self.lab.on(host, &files)).chain([maps]).collect()
    }

    fn capacities(&self) -> String {
        self.kubectl("get nodes -o jsonpath={..capacity.pods}")
    }

    #[track_caller]
    fn assert_audited(&self, mark: &str) {
        for host in CONTROL_PLANES {
            self.kubectl(&format!("--server https://{host}:6443 get configmap {mark} --ignore-not-found"));
            self.lab.wait_until(host, &format!("grep -q configmaps/{mark} /var/log/kubernetes/audit.log"));
        }
    }
}

fn flags(section: &str, flags: &str) -> String {
    let inner = format!("extraArgs: [{flags}]");
    let inner = if section == "etcd" { format!("local: {{{inner}}}") } else { inner };
    format!("{{kind: ClusterConfiguration, {section}: {{{inner}}}}}")
}

#[test]
#[ignore = "builds a cluster"]
fn audit_logs_and_max_pods_go_live_and_outlast_an_upgrade() {
    let cluster = Cluster::bare(&["ubuntu", "rocky", "ubuntu", "rocky", "debian"]);
    let lab = &cluster.lab;
    lab.script("mirror.sh", &["kubernetes-older"]);
    cluster.group("h1\nh2\nh3", "h4");
    cluster.site(&["-e", OLDER]).expect(0, &[]);
    cluster.kubectl("wait --for=condition=Ready nodes --all --timeout=200s");
    lab.put_text("h5", ASKER, "/root/ask");
    lab.on("h5", "systemd-run -q -u asker sh /root/ask");

    let (settings, servers) = (cluster.settings(&NODES), cluster.servers(&NODES));
    let preview = cluster.example("audit.yml", &["--check", "--diff"]).expect(0, &["+ --audit-log-maxsize=100"]);
    for (line, count) in
        [("+ restart kube-apiserver", 3), ("ConfigMap kube-system/kubeadm-config", 1), ("+ restart", 3)]
    {
        assert_eq!(preview.output.matches(line).count(), count, "{line}:\n{}", preview.output);
    }
    assert_eq!((cluster.settings(&NODES), cluster.servers(&NODES)), (settings, servers));
    assert_changes(&cluster.example("audit.yml", &[]), &CONTROL_PLANES, true);
    cluster.assert_audited("first");
    assert_changes(&lab.run_as_foreseen(|flags| cluster.example("max-pods.yml", flags)), &NODES, true);
    lab.wait_until(
        "h1",
        &format!("[ \"$({KUBECTL} get nodes -o jsonpath={{..capacity.pods}})\" = '200 200 200 200' ]"),
    );

    let nothing_changes = |version: &[&str]| {
        let servers = cluster.servers(&NODES);
        assert_changes(&cluster.example("audit.yml", &[]), &CONTROL_PLANES, false);
        assert_changes(&cluster.example("max-pods.yml", &[]), &NODES, false);
        assert_changes(&cluster.site(version), &NODES, false);
        assert_eq!(cluster.servers(&NODES), servers);
    };
    nothing_changes(&["-e", OLDER]);
    a_mistyped_flag_gets_no_further_than_one_control_plane(&cluster);
    let answers = lab.on("h5", "systemctl stop asker; sort /run/asked | uniq -c");
    eprintln!("rounds of requests by their status: {answers}");
    assert!(matches!(answers.split_whitespace().collect::<Vec<_>>()[..], [_, "0"]), "{answers}");

    // With no load balancer, the kubelets were cut off for as long as h1's server was down. A node can be Ready before
    // it sees new pods again, and kubeadm gives the Job of its health check only 15 s.
    cluster.kubectl("-n kube-system rollout restart daemonset/kube-proxy");
    cluster.kubectl("-n kube-system rollout status daemonset/kube-proxy --timeout=200s");
    cluster.kubectl("wait --for=condition=Ready nodes --all --timeout=200s");
    let upgrade = "version: '1.34', control_plane: [h1, h2, h3], mirror: 'http://ctl:8880/mirror/kubernetes', \
        configuration: {apply: {ignorePreflightErrors: [CoreDNSUnsupportedPlugins, CoreDNSMigration]}}";
    let run = cluster.task(&NODES.join(","), "kubeadm_upgrade", upgrade).start();
    // On a busy machine, each half takes most of the time that a run is given.
    let run = run.until(|| lab.holds("h3", "kubeadm version -o short | grep v1.34"));
    assert_changes(&run.finish_slowly(), &NODES, true);
    assert_eq!(cluster.kubectl("get nodes -o jsonpath={..kubeletVersion}"), ["v1.34.3"; 4].join(" "));
    assert_eq!(cluster.capacities(), "200 200 200 200");
    cluster.assert_audited("upgraded");
    nothing_changes(&[]);
}

fn a_mistyped_flag_gets_no_further_than_one_control_plane(cluster: &Cluster) {
    let (settings, servers) = (cluster.settings(&NODES), cluster.servers(&NODES));
    let refused = cluster.configure("h1,h2,h3", &flags("apiServer", "{name: audit-log-maxsise, value: '1'}"), &[]);
    refused.expect(2, &["kube-apiserver would not start", "unknown flag: --audit-log-maxsise"]);
    assert_eq!(cluster.servers(&NODES), servers);

    let failed = cluster.configure("h1,h2,h3", &flags("apiServer", "{name: audit-log-mode, value: blokking}"), &[]);
    let failed =
        failed.expect(2, &["kube-apiserver did not come back", "blokking", "has its old files again, and runs"]);
    assert_eq!(failed.output.matches("=> the change of settings has stopped at h1").count(), 2, "{}", failed.output);
    assert_eq!(cluster.settings(&NODES), settings);
    assert_eq!(cluster.servers(&NODES[1..]), servers[1..]);
    cluster.assert_audited("taken-back");
}

#[test]
#[ignore = "builds a cluster"]
fn each_kind_of_setting_changes_or_is_refused() {
    let cluster = Cluster::bare(&["ubuntu", "rocky", "ubuntu"]);
    cluster.group("h1", "h2");
    cluster.site(&[]).expect(0, &[]);
    cluster.kubectl("-n kube-system rollout status daemonset/kube-proxy --timeout=200s");

    what_cannot_change_is_refused_by_name(&cluster);
    flags_come_and_go_beside_an_edit_by_hand(&cluster);
    a_node_has_patches_and_flags_of_its_own(&cluster);
    kube_proxy_gets_new_settings_or_keeps_its_old_ones(&cluster);
    a_change_that_was_cut_short_is_taken_back(&cluster);
    a_token_of_the_provider_logs_in(&cluster);

    cluster.configure("h1", "{kind: KubeletConfiguration, maxPods: 150}", &[]).expect(0, &[]);
    cluster.group("h1", "h2\nh3");
    assert_changes(&cluster.site(&[]), &["h2", "h3"], true);
    cluster
        .lab
        .wait_until("h1", &format!("[ \"$({KUBECTL} get nodes -o jsonpath={{..capacity.pods}})\" = '150 150 150' ]"));
}

fn what_cannot_change_is_refused_by_name(cluster: &Cluster) {
    let (lab, before) = (&cluster.lab, (cluster.settings(&["h1", "h2"]), cluster.servers(&["h1", "h2"])));
    let volume = |volume: &str| format!("{{kind: ClusterConfiguration, scheduler: {{extraVolumes: [{volume}]}}}}");
    let verbose = flags("scheduler", "{name: v, value: '2'}");
    for (documents, said) in [
        ("{kind: ClusterConfiguration, networking: {dnsDomain: other}}", "ClusterConfiguration.networking.dnsDomain"),
        (&flags("etcd", "{name: data-dir, value: /srv}"), "etcd.local.extraArgs.data-dir"),
        (&flags("etcd", "{name: snapshot-cont, value: '1'}"), "not defined: -snapshot-cont"),
        (&flags("scheduler", "{name: v, value: 2}"), "Put the value in quotes"),
        (&volume("{name: Not_Valid, hostPath: /srv, mountPath: /srv}"), "would not be valid"),
        (
            &volume("{name: a, hostPath: /absent, mountPath: /a, pathType: File}"),
            "the File /absent, which this host lacks",
        ),
        (&flags("scheduler", "{name: --v, value: '2'}"), "bad flag syntax"),
        (&flags("apiServer", "{name: etcd-prefix, value: /other}"), "none of the cluster's objects"),
        ("{kind: KubeletConfiguration, rotateCertificates: false}", "rotateCertificates from false into true"),
        ("{kind: KubeletConfiguration, maxPod: 50}", "unknown field"),
        ("{kind: KubeletConfiguration, maxPods: 2}", "its kubelet would end some"),
        ("{kind: KubeletConfiguration, cgroupDriver: cgroupfs}", "KubeletConfiguration.cgroupDriver"),
        ("{kind: InitConfiguration, localAPIEndpoint: {bindPort: 8443}}", "localAPIEndpoint.bindPort"),
        ("{kind: InitConfiguration, patches: {directory: /absent}}", "no folder /absent"),
    ] {
        cluster.configure("h1", documents, &[]).expect(2, &[said]);
    }
    for arguments in ["image_repository: other.example.org", "advertise_address: 192.0.2.1"] {
        let name = arguments.split(':').next().unwrap();
        cluster.task("h1", "kubeadm_init", arguments).finish().expect(2, &["the cluster does not have", name]);
    }
    cluster.join("h2", "advertise_address: 192.0.2.1", &[]).expect(2, &["cannot change its advertise_address"]);
    cluster.join("h2", &format!("configuration: {verbose}"), &[]).expect(2, &["a worker cannot try out"]);
    let own = "control_plane: h1, configuration: {kind: KubeletConfiguration, maxPods: '{{ inventory_hostname[1:] | int * 50 }}'}";
    cluster.task("h1,h2", "kubeadm_join", own).finish().expect(2, &["maxPods is the whole cluster's"]);

    cluster.kubectl("-n kube-system label configmap kubeadm-config kustomize.toolkit.fluxcd.io/name=apps");
    cluster.configure("h1", &verbose, &[]).expect(2, &["Flux keeps the ConfigMap kubeadm-config"]);
    cluster.kubectl("-n kube-system label configmap kubeadm-config kustomize.toolkit.fluxcd.io/name-");
    assert_eq!((cluster.settings(&["h1", "h2"]), cluster.servers(&["h1", "h2"])), before);

    lab.on("h1", &format!("cp {MANIFESTS}/kube-scheduler.yaml {MANIFESTS}/kube-scheduler.yaml.bak"));
    cluster.configure("h1", &verbose, &[]).expect(2, &["kube-scheduler.yaml.bak is a second manifest"]);
    lab.on("h1", &format!("rm {MANIFESTS}/*.bak"));
}

fn flags_come_and_go_beside_an_edit_by_hand(cluster: &Cluster) {
    let lab = &cluster.lab;
    lab.on("h1", &format!("sed -i '/- --leader-elect=/a\\    - --profiling=false' {MANIFESTS}/kube-scheduler.yaml"));
    lab.wait_until("h1", "pgrep -f '^kube-scheduler.*--profiling=false'");
    let open = [
        flags("scheduler", "{name: bind-address, value: 0.0.0.0}"),
        flags("controllerManager", "{name: terminated-pod-gc-threshold, value: '100'}"),
        flags("etcd", "{name: listen-metrics-urls, value: 'http://127.0.0.1:2391'}"),
    ];
    let run = |documents: &str, flags: &[&str]| cluster.configure("h1", documents, flags);
    assert_changes(&lab.run_as_foreseen(|flags| run(&open.join(", "), flags)), &["h1"], true);
    lab.on("h1", "curl -sfk https://h1:10259/healthz; curl -sf http://127.0.0.1:2391/health");
    lab.on("h1", "pgrep -f '^kube-controller-manager.*gc-threshold=100'");
    // The probe has followed the flag.
    lab.on("h1", &format!("grep 'containerPort: 2391' {MANIFESTS}/etcd.yaml"));
    assert_changes(&run(&open.join(", "), &[]), &["h1"], false);

    let removed = run(&flags("scheduler", "{name: bind-address, value: null}"), &["--diff"]);
    removed.expect(0, &["- --bind-address=0.0.0.0\n+ --bind-address=127.0.0.1"]);
    lab.on("h1", "pgrep -af '^kube-scheduler' | grep -e --profiling=false | grep -e --bind-address=127.0.0.1");
    assert!(
        !cluster.kubectl("-n kube-system get configmap kubeadm-config -o jsonpath={.data}").contains("bind-address")
    );
}

fn a_node_has_patches_and_flags_of_its_own(cluster: &Cluster) {
    let lab = &cluster.lab;
    let join = |more: &str, flags: &[&str]| {
        cluster.join("h2", &format!("configuration: {{kind: JoinConfiguration, {more}}}"), flags)
    };
    let has_room_for =
        |count: &str| lab.wait_until("h1", &format!("{KUBECTL} get node h2 -o yaml | grep 'pods: .{count}.$'"));
    let own = "patches: {directory: /srv/patches}, \
        nodeRegistration: {kubeletExtraArgs: [{name: v, value: '1'}, {name: node-ip, value: 10.77.0.12}]}";
    lab.on("h2", "mkdir /srv/patches; echo 'maxPods: 50' >/srv/patches/kubeletconfiguration.yaml");
    assert_changes(&lab.run_as_foreseen(|flags| join(own, flags)), &["h2"], true);
    has_room_for("50");
    lab.on("h2", "pgrep -f '^/usr/bin/kubelet.*--v=1'");
    assert_changes(&join(own, &[]), &["h2"], false);

    let before = cluster.settings(&["h2"]);
    let failed = join("nodeRegistration: {kubeletExtraArgs: [{name: no-such-flag, value: x}]}", &[]);
    failed.expect(2, &["unknown flag: --no-such-flag", "has its old files again"]);
    assert_eq!(cluster.settings(&["h2"]), before);

    lab.on("h2", "echo 'evictionHard: {memory.available: 99%}' >/srv/patches/kubeletconfiguration1.yaml");
    join(own, &[]).expect(2, &["its node reports MemoryPressure", "has its old files again"]);
    assert_eq!(cluster.settings(&["h2"]), before);

    for (name, said) in
        [("kubeletconfiguration.yml", "would not apply"), ("kubeletconfiguration.yaml", "unknown field")]
    {
        lab.on("h2", &format!("rm /srv/patches/*; echo 'maxPod: 9' >/srv/patches/{name}"));
        join(own, &[]).expect(2, &[said]);
    }

    lab.on("h2", "rm /srv/patches/*");
    join(own, &["--diff"]).expect(0, &["- maxPods: 50"]);
    has_room_for("110");

    let patches = "{kind: InitConfiguration, patches: {directory: /srv/patches}}";
    lab.on("h1", "mkdir /srv/patches; echo 'metadata: {labels: {team: a}}' >/srv/patches/kube-scheduler.yaml");
    assert_changes(&cluster.configure("h1", patches, &[]), &["h1"], true);
    lab.wait_until("h1", &format!("{KUBECTL} -n kube-system wait --for=condition=Ready pod -l team=a"));
    lab.on("h1", "echo 'spec: {minReadySeconds: 5}' >/srv/patches/kubeproxydaemonset.yaml");
    cluster.configure("h1", patches, &[]).expect(2, &["daemonsets/kube-proxy does not have the patch"]);
    let removed = cluster.configure("h1", "{kind: InitConfiguration, patches: {directory: null}}", &["--diff"]);
    removed.expect(0, &["- metadata.labels.team"]);
    lab.on("h1", "test ! -e /etc/kubernetes/hostwright-patches.json");
}

fn kube_proxy_gets_new_settings_or_keeps_its_old_ones(cluster: &Cluster) {
    let metrics = "{kind: KubeProxyConfiguration, metricsBindAddress: '127.0.0.1:10349'}";
    assert_changes(&cluster.lab.run_as_foreseen(|flags| cluster.configure("h1", metrics, flags)), &["h1"], true);
    let before = cluster.settings(&[]);
    let failed = cluster.configure("h1", "{kind: KubeProxyConfiguration, mode: nftabels}", &[]);
    failed.expect(2, &["kube-proxy has ended on", "nftabels", "its old settings again"]);
    assert_eq!(cluster.settings(&[]), before);
    for host in ["h1", "h2"] {
        cluster.lab.wait_until(host, "curl -sf -o /dev/null http://127.0.0.1:10349/metrics");
    }
    assert_changes(&cluster.configure("h1", metrics, &[]), &["h1"], false);

    // Someone edits the ConfigMap, and restarts nothing.
    cluster.kubectl(&format!(
        "-n kube-system get configmap kube-proxy -o yaml | sed s/:10349/:10449/ | {KUBECTL} replace -f -"
    ));
    let metrics = metrics.replace("10349", "10449");
    assert_changes(&cluster.configure("h1", &metrics, &[]), &["h1"], true);
    cluster.lab.wait_until("h2", "curl -sf -o /dev/null http://127.0.0.1:10449/metrics");
    assert_changes(&cluster.configure("h1", &metrics, &[]), &["h1"], false);
}

fn a_change_that_was_cut_short_is_taken_back(cluster: &Cluster) {
    let (lab, before) = (&cluster.lab, cluster.settings(&["h1"]));
    let broken = format!("configuration: {}", flags("apiServer", "{name: authorization-mode, value: 'Node,RBCA'}"));
    let run = cluster.task("h1", "kubeadm_init", &broken).start();
    let run = run.until(|| lab.holds("h1", &format!("grep RBCA {MANIFESTS}/kube-apiserver.yaml")));
    lab.hosts(&["reboot", "h1"]);
    drop(run);
    lab.on("h1", &format!("grep RBCA {MANIFESTS}/kube-apiserver.yaml"));
    cluster.configure("h1", "", &["--check", "--diff"]).expect(0, &["+ put back the files"]);
    assert_changes(&cluster.configure("h1", "", &[]), &["h1"], true);
    assert_eq!(cluster.settings(&["h1"]), before);

    let locked_out = flags("apiServer", "{name: client-ca-file, value: /etc/kubernetes/pki/front-proxy-ca.crt}");
    let brief = "{kind: InitConfiguration, timeouts: {controlPlaneComponentHealthCheck: 90s}}";
    cluster
        .configure("h1", &format!("{locked_out}, {brief}"), &[])
        .expect(2, &["did not come back", "its old files again"]);
    lab.wait_until("h1", &format!("{KUBECTL} get nodes"));
    assert_eq!(cluster.settings(&["h1"]), before);
}

fn a_token_of_the_provider_logs_in(cluster: &Cluster) {
    let lab = &cluster.lab;
    lab.put_text(
        "h1",
        &std::fs::read_to_string(tests_path("lab/stand-ins/oidc-provider.py")).unwrap(),
        "/srv/provider.py",
    );
    lab.on("h1", "systemd-run -q -u provider python3 /srv/provider.py /srv 10.77.0.11");
    lab.wait_until("h1", "curl -sf --cacert /srv/provider.crt https://10.77.0.11:8443/keys");
    lab.on("h1", "cp /srv/provider.crt /usr/local/share/ca-certificates/; update-ca-certificates");
    assert_changes(&cluster.example("oidc.yml", &["-e", "issuer=https://10.77.0.11:8443"]), &["h1"], true);
    let server = "--server https://h1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt";
    let ask = format!("kubectl --kubeconfig /dev/null {server} --token $(cat /srv/token) auth whoami | xargs");
    lab.wait_until("h1", &format!("{ask} | grep 'ops@example.org Groups .oidc:admins'"));
}
