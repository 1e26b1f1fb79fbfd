//! `examples/kubeadm-gitlab` on a cluster that was made by hand, and its rolling reboot. It runs only with `--ignored`.

use serde_json::json;

use crate::estate::{Estate, pipeline};
use crate::harness::{Lab, tests_path};

const PLAYBOOKS: [&str; 6] =
    ["01-manager", "02-control-plane", "03-workers", "04-longhorn", "10-sealed-secrets", "11-gpu"];
const HOSTS: &str = include_str!("plays/adoption/hosts.yml");
const WEB: &str = "http://10.77.0.1:8880/web";

fn kubectl(lab: &Lab, arguments: &str) -> String {
    lab.on("h1", &format!("kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}"))
}

/// Plain kubeadm, a GPU set up with nvidia-ctk, a disk mounted by its name, and releases from `helm install`.
fn build_by_hand(lab: &Lab, disk: &str) {
    for host in ["h1", "h2"] {
        lab.script("k8s.sh", &["prep", host]);
        lab.on(host, "ctr -n k8s.io images tag lab.invalid/busybox:1 registry.k8s.io/busybox:1");
    }
    lab.on("h2", include_str!("plays/adoption/gpu.sh"));
    lab.script("k8s.sh", &["init"]);
    lab.script("k8s.sh", &["join", "h2"]);
    lab.on(
        "h2",
        &format!(
            "mkfs.xfs -q {disk}; mkdir -p /mnt/data; echo '{disk} /mnt/data xfs defaults 0 0' >>/etc/fstab
             mount /mnt/data; echo kept >/mnt/data/replica"
        ),
    );
    lab.on("h3", "install -d -o ops -m 700 /home/ops/.kube; install -o ops -m 600 /dev/null /home/ops/.kube/config");
    lab.put_text("h3", &(lab.on("h1", "cat /etc/kubernetes/admin.conf") + "\n"), "/home/ops/.kube/config");
    let longhorn = "--set persistence.defaultClassReplicaCount=1,defaultSettings.createDefaultDiskLabeledNodes=true \
        --set defaultSettings.defaultReplicaCount=1,defaultSettings.storageMinimalAvailablePercentage=10 \
        --set defaultSettings.storageOverProvisioningPercentage=100 -n longhorn-system --create-namespace";
    lab.wait_until("h1", "kubectl --kubeconfig /etc/kubernetes/admin.conf get serviceaccount default");
    lab.on(
        "h1",
        &format!(
            "export KUBECONFIG=/etc/kubernetes/admin.conf
             /share/gitops/helm install longhorn longhorn --repo {WEB}/charts.longhorn.io {longhorn}
             /share/gitops/helm install sealed-secrets sealed-secrets -n kube-system \
                 --repo {WEB}/bitnami-labs.github.io/sealed-secrets --set fullnameOverride=sealed-secrets-controller
             kubectl create deployment web --image=registry.k8s.io/busybox:1 -- httpd -f -p 80 -h /etc
             kubectl patch deployment web -p '{{\"spec\": {{\"template\": {{\"spec\": {{\"terminationGracePeriodSeconds\": 1}}}}}}}}'
             kubectl rollout status deployment web --timeout=250s
             while kubectl get pods | grep -q Terminating; do sleep 1; done"
        ),
    );
    lab.wait_until("h1", "kubectl --kubeconfig /etc/kubernetes/admin.conf wait --for=condition=Ready pod --all -A");
}

/// Every pod with its containers, and the daemons' processes.
fn running(lab: &Lab) -> String {
    let each = r#"{range .items[*]}{.metadata.name} {.metadata.uid} {..containerID} {..restartCount}{"\n"}{end}"#;
    let daemons = ["h1", "h2"].map(|host| lab.on(host, "pgrep -x containerd; pgrep -x kubelet"));
    format!("{}\n{daemons:?}", kubectl(lab, &format!("get pods -A -o jsonpath='{each}'")))
}

#[test]
#[ignore = "builds a cluster"]
fn a_cluster_made_by_hand_is_adopted_with_no_restart_and_then_rebooted() {
    let lab = Lab::of_kinds(&["rocky"; 3]);
    lab.script("mirror.sh", &["docker", "kubernetes", "nvidia"]);
    lab.script("estate.sh", &["web"]);
    let disk = lab.hosts(&["disk", "h2", "400M"]);
    build_by_hand(&lab, &disk);
    lab.script("estate.sh", &["controllers", "h1"]);

    let mut estate = Estate { lab: &lab, pipeline: pipeline(&lab), disks: Vec::new() };
    estate.pipeline.commit("inventory/prod/hosts.yml", HOSTS);
    estate.pipeline.variable("PLAYBOOK_EXTRA_VARS", &format!("@{}", tests_path("lab/plays/adoption/vars.yml")));
    let disks = json!({"longhorn_disks": [{"device": disk, "mountpoint": "/mnt/data"}]});
    estate.pipeline.commit("inventory/prod/host_vars/h2.yml", &disks.to_string());

    let before = running(&lab);
    assert!(before.contains("coredns") && before.contains("web-"), "{before}");
    let mount = || lab.on("h2", "grep /mnt/data /proc/self/mountinfo; cat /mnt/data/replica");
    let mounted = mount();
    for name in PLAYBOOKS {
        let (foretold, preview) = estate.job(&format!("{name}:preview"), 0, &[]);
        for act in ["systemctl restart", "kubeadm init", "kubeadm join", "mkfs", "remount"] {
            assert!(!preview.output.contains(act), "{act}: {}", preview.output);
        }
        let (changed, applied) = estate.job(&format!("{name}:apply"), 0, &["pinned: ["]);
        // A preview cannot unpack what it has not downloaded, or read a token that is yet to be made.
        let is_sure = |task: &&String| !task.starts_with("Install ") && *task != "Token file";
        let [foretold, changed] = [&foretold, &changed].map(|tasks| Vec::from_iter(tasks.iter().filter(is_sure)));
        assert_eq!(foretold, changed, "{}", applied.output);
        for task in ["Container runtime", "Cluster", "Chart longhorn", "Chart sealed-secrets"] {
            assert!(!changed.iter().any(|own| *own == task), "{}", applied.output);
        }
    }
    assert_eq!(running(&lab), before);
    assert_eq!(mount(), mounted);
    assert!(lab.on("h2", "grep /mnt/data /etc/fstab").starts_with("UUID="));
    assert_eq!(kubectl(&lab, "get secrets -A -l owner=helm,version=2 -o name"), "");
    assert_eq!(kubectl(&lab, "get daemonsets -A -o name"), "daemonset.apps/kube-proxy");

    // As `kubeadm init` leaves it when it is given no endpoint.
    kubectl(
        &lab,
        "-n kube-system get configmap kubeadm-config -o yaml | sed /controlPlaneEndpoint/d |
         kubectl --kubeconfig /etc/kubernetes/admin.conf replace -f -",
    );
    for name in PLAYBOOKS {
        estate.assert_changes(&format!("{name}:apply"), 0, &[]);
    }
    assert_eq!(running(&lab), before);

    only_a_node_that_needs_it_is_rebooted(&estate);

    estate.assert_changes("remove:apply", 0, &[]);
    estate.pipeline.commit("inventory/prod/hosts.yml", &format!("{HOSTS}    leaving: {{hosts: {{h1: }}}}\n"));
    estate.job("remove:apply", 2, &["h1 is the last control plane that works"]);
    assert_eq!(kubectl(&lab, "get --raw /readyz"), "ok");
}

fn only_a_node_that_needs_it_is_rebooted(estate: &Estate) {
    let lab = estate.lab;
    let boots = || ["h1", "h2"].map(|host| lab.on(host, "cat /proc/sys/kernel/random/boot_id"));
    let is_cordoned = || kubectl(lab, "get node h2 -o jsonpath={.spec.unschedulable}") == "true";
    let first = boots();
    // In place of the distribution's own repository.
    ["h1", "h2"].iter().for_each(|host| drop(lab.on(host, "/share/samples/use dnf")));
    estate.assert_changes("reboot:apply", 0, &[]);

    kubectl(lab, "-n longhorn-system delete pod longhorn-ui --now");
    kubectl(lab, "create poddisruptionbudget web --selector=app=web --min-available=1");
    lab.on("h2", "touch /run/reboot-required");
    estate.job("reboot:apply", 2, &["disruption budget", "stays cordoned"]);
    assert!(is_cordoned() && boots() == first);

    kubectl(lab, "delete poddisruptionbudget web");
    estate.assert_changes("reboot:apply", 0, &["Drain", "Reboot", "Uncordon"]);
    let second = boots();
    assert!(!is_cordoned() && second[0] == first[0] && second[1] != first[1]);
    kubectl(lab, "rollout status deployment web --timeout=250s");

    kubectl(lab, "cordon h2");
    estate.assert_changes("reboot:apply", 0, &[]);
    assert!(is_cordoned());
}
