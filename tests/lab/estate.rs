//! `examples/kubeadm-gitlab`, through its own pipeline's jobs. It is slow, and runs only with `--ignored`.

use serde_json::{Value, json};

use crate::harness::Trigger::{MergeRequest, Push, Schedule};
use crate::harness::{Finished, Lab, Pipeline, tests_path};

const PLAYBOOKS: [&str; 12] = [
    "01-manager",
    "02-control-plane",
    "03-workers",
    "04-longhorn",
    "05-traefik",
    "06-minio",
    "07-flux",
    "08-gitlab-agent",
    "09-logging",
    "10-sealed-secrets",
    "11-gpu",
    "model-storage",
];
const DAY_TWO: [&str; 3] = ["upgrade", "remove", "reboot"];
const TOKEN: &str = "glpat-of-the-lab";
const MINIO_PASSWORD: &str = "minio-root-word";
/// Of `ops`, whose password is `open-sesame`.
const HTPASSWD: &str = "ops:{SHA}piGucRdTwGb7+i3S1svNik60+fw=";

/// `h1` is the manager, `h2` the control plane, `h3` a worker with disks and `h4` one with a GPU.
pub(crate) struct Estate<'a> {
    pub(crate) lab: &'a Lab,
    pub(crate) pipeline: Pipeline<'a>,
    pub(crate) disks: Vec<String>,
}

pub(crate) fn pipeline(lab: &Lab) -> Pipeline<'_> {
    let mut pipeline = lab.pipeline();
    pipeline.commit_folder(&tests_path("../examples/kubeadm-gitlab"));
    pipeline.commit("inventory/prod/hosts.yml", include_str!("plays/estate/hosts.yml"));
    pipeline.variable("PLAYBOOK_EXTRA_VARS", &format!("@{}", tests_path("lab/plays/estate/vars.yml")));
    pipeline.file_variable("SSH_PRIVATE_KEY", &lab.read("key"));
    pipeline.file_variable("HOSTWRIGHT_KNOWN_HOSTS", &lab.read("known_hosts"));
    pipeline.variable("SSH_USER", "ops");
    pipeline.variable("SUDO_PASSWORD", "labpass");
    pipeline
}

impl Estate<'_> {
    fn list_disks(&self, count: usize) {
        let disk = |number: usize| json!({"device": self.disks[number], "mountpoint": format!("/mnt/{number}/data")});
        let variables = json!({"longhorn_disks": Vec::from_iter((0..count).map(disk))});
        self.pipeline.commit("inventory/prod/host_vars/h3.yml", &variables.to_string());
    }

    fn kubectl(&self, arguments: &str) -> String {
        self.lab.on("h2", &format!("kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}"))
    }

    fn secret(&self, namespace: &str, name: &str, entries: &[(&str, &str)]) {
        self.kubectl(&format!("create namespace {namespace} 2>/dev/null || true"));
        let literals = entries.iter().map(|(key, value)| format!("--from-literal='{key}={value}'"));
        self.kubectl(&format!("-n {namespace} create secret generic {name} {}", Vec::from_iter(literals).join(" ")));
    }

    /// Runs a job, and returns the tasks that changed something, or would.
    #[track_caller]
    pub(crate) fn job(&self, name: &str, status: i32, said: &[&str]) -> (Vec<String>, Finished) {
        let trigger = match name.rsplit(':').next() {
            Some("preview") => MergeRequest,
            Some("drift") => Schedule,
            _ => Push,
        };
        let finished = self.pipeline.run(name, trigger).expect(status, said);
        let reports = ["run.json", "junit.xml", "summary.md"];
        let reports = reports.map(|file| self.pipeline.artifact(&format!("hostwright-reports/{file}")));
        for text in reports.iter().chain([&finished.output]) {
            // The last two begin a JSON web token, and a key in base64.
            for secret in [TOKEN, MINIO_PASSWORD, "labpass", "eyJhbGci", "LS0tLS1CRUdJTiBSU0Eg"] {
                assert!(!text.contains(secret), "{name} shows {secret}:\n{text}");
            }
        }
        let report: Value = serde_json::from_str(&reports[0]).unwrap();
        let changed = report["results"].as_array().unwrap().iter().filter(|result| result["status"] == "changed");
        (changed.map(|result| result["task"].as_str().unwrap().to_owned()).collect(), finished)
    }

    #[track_caller]
    fn apply(&self, playbook: &str) {
        let (changed, finished) =
            self.job(&format!("{playbook}:apply"), 0, &[&format!("PIN [{playbook}]"), "pinned: ["]);
        assert!(!changed.is_empty(), "{}", finished.output);
    }

    #[track_caller]
    pub(crate) fn assert_changes(&self, job: &str, status: i32, tasks: &[&str]) {
        let (changed, finished) = self.job(job, status, &[]);
        assert_eq!(changed, tasks, "{job}:\n{}", finished.output);
    }

    #[track_caller]
    fn assert_refused(&self, playbook: &str, said: &[&str]) {
        let (changed, finished) = self.job(&format!("{playbook}:apply"), 2, said);
        assert!(changed.is_empty(), "{}", finished.output);
    }
}

#[test]
fn the_examples_pipeline_has_each_playbooks_jobs() {
    let lab = Lab::up(1);
    let pipeline = pipeline(&lab);
    let jobs = |kinds: &[&str]| {
        let names = PLAYBOOKS.iter().chain(&DAY_TWO);
        Vec::from_iter(names.flat_map(|name| kinds.iter().map(move |kind| format!("{name}:{kind}"))))
    };
    assert_eq!(
        pipeline.jobs(Push),
        [jobs(&["validate", "apply (manual)", "undo (manual)"]), vec!["lint".into()]].concat()
    );
    assert_eq!(pipeline.jobs(MergeRequest), [jobs(&["validate", "preview"]), vec!["lint".into()]].concat());
    assert_eq!(pipeline.jobs(Schedule), jobs(&["drift"]));
    for name in PLAYBOOKS {
        let job = pipeline.job(&format!("{name}:apply"));
        assert_eq!(
            [&job["stage"], &job["resource_group"], &job["variables"]["PLAYBOOK_PIN"]["value"]],
            ["setup", "production", name]
        );
    }
    for name in PLAYBOOKS.iter().chain(&DAY_TWO) {
        pipeline.run(&format!("{name}:validate"), Push).expect(0, &["0 errors, 0 warnings"]);
    }
}

#[test]
#[ignore = "builds a cluster"]
fn twelve_jobs_build_the_estate_and_keep_it() {
    let lab = Lab::of_kinds(&["rocky"; 4]);
    lab.script("mirror.sh", &["docker", "kubernetes", "nvidia"]);
    lab.script("estate.sh", &["web"]);
    lab.script("estate.sh", &["gitlab", "h1"]);
    lab.script("k8s.sh", &["serve"]);
    let disks = [(); 2].map(|()| lab.hosts(&["disk", "h3", "400M"])).into();
    let mut estate = Estate { lab: &lab, pipeline: pipeline(&lab), disks };
    estate.list_disks(1);

    the_cluster_is_built_in_order(&estate);
    services_wait_for_their_secrets(&mut estate);
    the_services_answer(&estate);
    // The Dashboard does this when it starts.
    estate.kubectl(r#"-n kubernetes-dashboard patch secret kubernetes-dashboard-csrf -p '{"data": {"csrf": "eA=="}}'"#);
    let runtime = "grep default_runtime_name /etc/containerd/config.toml; pgrep -x containerd";
    let before = lab.on("h4", runtime);
    assert!(before.contains("\"nvidia\""), "{before}");
    for name in PLAYBOOKS {
        estate.assert_changes(&format!("{name}:preview"), 0, &[]);
        estate.assert_changes(&format!("{name}:apply"), 0, &[]);
    }
    assert_eq!(lab.on("h4", runtime), before, "the worker playbook has touched NVIDIA's runtime");

    a_later_disk_reaches_longhorn(&estate);
    drift_is_found_and_put_right(&estate);
}

fn the_cluster_is_built_in_order(estate: &Estate) {
    estate.assert_refused("02-control-plane", &["Run these playbooks first: 01-manager"]);
    estate.job("01-manager:preview", 0, &[]);
    estate.apply("01-manager");
    estate.lab.on("h1", "kubectl version --client; helm version; k9s version; kubectx --help");
    estate.assert_refused("03-workers", &["Run these playbooks first: 02-control-plane"]);
    estate.job("02-control-plane:preview", 0, &[]);
    estate.apply("02-control-plane");
    let whoami = "su ops -c 'kubectl --kubeconfig /dev/null --server https://h2:6443 --insecure-skip-tls-verify \
        --token $(cat ~/dashboard-token) auth can-i list nodes'";
    assert_eq!(estate.lab.on("h1", whoami), "yes");
    estate.lab.script("estate.sh", &["controllers", "h2"]);

    estate.assert_refused("04-longhorn", &["Run 03-workers first"]);
    estate.apply("03-workers");
    estate.assert_refused("06-minio", &["Run 04-longhorn first", "Make the Secret minio/minio-credentials"]);
    estate.job("04-longhorn:preview", 0, &["mkfs"]);
    estate.apply("04-longhorn");
}

fn services_wait_for_their_secrets(estate: &mut Estate) {
    estate.assert_refused("05-traefik", &["Make the Secret traefik/longhorn-users, with users"]);
    estate.secret("traefik", "longhorn-users", &[("users", HTPASSWD)]);
    estate.apply("05-traefik");
    estate.secret("minio", "minio-credentials", &[("rootUser", "administrator")]);
    estate.assert_refused("06-minio", &["minio/minio-credentials, with rootUser and rootPassword"]);
    estate.kubectl("-n minio delete secret minio-credentials");
    estate.secret("minio", "minio-credentials", &[("rootUser", "administrator"), ("rootPassword", MINIO_PASSWORD)]);
    estate.apply("06-minio");

    estate.assert_refused(
        "08-gitlab-agent",
        &["Run 07-flux first", "Set GITLAB_TOKEN", "gitlab-agent/gitlab-agent-token"],
    );
    estate.pipeline.variable("GITLAB_TOKEN", TOKEN);
    estate.job("07-flux:preview", 0, &["+path: ./clusters/prod"]);
    estate.apply("07-flux");
    estate.secret("gitlab-agent", "gitlab-agent-token", &[("token", "glagent-of-the-lab")]);
    estate.assert_changes("08-gitlab-agent:preview", 0, &["Compare the agent's config", "Chart gitlab-agent"]);
    estate.apply("08-gitlab-agent");

    estate.assert_refused("09-logging", &["Make the Secret logging/grafana-admin"]);
    estate.secret("logging", "grafana-admin", &[("admin-user", "overseer"), ("admin-password", "grafana-word")]);
    estate.job("09-logging:preview", 0, &[]);
    estate.apply("09-logging");
    estate.apply("10-sealed-secrets");
    estate.assert_refused("11-gpu", &["nvidia-smi"]);
    estate.lab.on("h4", "install /share/mirror/nvidia/nvidia-smi /usr/bin/");
    estate.apply("11-gpu");
    estate.job("model-storage:apply", 0, &["not pinned: [h4] => no task ran there"]);
}

fn the_services_answer(estate: &Estate) {
    let lab = estate.lab;
    assert_eq!(estate.kubectl("get nodes -l gpu=nvidia -o name"), "node/h4");
    assert_eq!(
        lab.on("h1", "kubeseal --version >/dev/null; su ops -c 'helm list -Aq' | xargs"),
        "alloy gitlab-agent grafana loki longhorn minio nvidia-device-plugin sealed-secrets traefik"
    );
    // Through both workers, so one request of each pair crosses the pod network.
    for worker in ["h3", "h4"] {
        lab.wait_until("h1", &format!("curl -f -m 5 -u ops:open-sesame http://{worker}:10004/hostname"));
        assert_eq!(
            lab.on("h1", &format!("curl -so /dev/null -w %{{http_code}} http://{worker}:10004/hostname")),
            "401"
        );
    }
    let key = estate.kubectl("-n logging get secret loki-s3 -o jsonpath={.data.AWS_SECRET_ACCESS_KEY} | base64 -d");
    let ask = |bucket| {
        format!(
            "curl -m 20 -so /dev/null -w %{{http_code}} --aws-sigv4 aws:amz:us-east-1:s3 -u loki:{key} http://h3:10001/{bucket}"
        )
    };
    lab.wait_until("h1", &format!("test $({}) = 200", ask("loki")));
    assert_eq!(lab.on("h1", &ask("backups")), "403");

    let files = "api/v4/projects/platform%2Ffleet/repository/files";
    let read = |file: &str| {
        lab.on(
            "h1",
            &format!(
                "curl -sf -H 'PRIVATE-TOKEN: {TOKEN}' 'https://10.77.0.1:8929/{files}/{}/raw?ref=main'",
                file.replace('/', "%2F")
            ),
        )
    };
    assert!(read("clusters/prod/flux-system/gotk-sync.yaml").contains("path: ./clusters/prod"));
    assert!(read(".gitlab/agents/prod/config.yaml").starts_with("ci_access:"));
}

fn a_later_disk_reaches_longhorn(estate: &Estate) {
    let disks = |node: &str| {
        let paths = estate
            .kubectl(&format!("-n longhorn-system get nodes.longhorn.io {node} -o jsonpath='{{.spec.disks.*.path}}'"));
        paths
            .split_whitespace()
            .map(String::from)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!([disks("h3"), disks("h4")], ["/mnt/0/data", ""]);
    estate.lab.on("h3", "echo kept >/mnt/0/data/replica");
    estate.list_disks(2);
    let tasks = ["Disks", "Announce the disks", "Add the disks that it lacks"];
    estate.assert_changes("04-longhorn:preview", 0, &tasks);
    estate.assert_changes("04-longhorn:apply", 0, &tasks);
    assert_eq!(disks("h3"), "/mnt/0/data /mnt/1/data");
    assert_eq!(estate.lab.on("h3", "cat /mnt/0/data/replica; findmnt -no FSTYPE /mnt/1/data"), "kept\nxfs");
    estate.assert_changes("04-longhorn:drift", 0, &[]);
}

fn drift_is_found_and_put_right(estate: &Estate) {
    estate.assert_changes("11-gpu:drift", 0, &[]);
    estate.kubectl("label node h4 gpu-");
    estate.assert_changes("11-gpu:drift", 10, &["Label"]);
    estate.assert_changes("11-gpu:apply", 0, &["Label"]);

    // On a host the agent does it, from what the jobs have pinned.
    let (lab, config) = (estate.lab, "/etc/containerd/config.toml");
    lab.on(
        "h4",
        &format!("sed -i /default_runtime_name/d {config}; firewall-cmd --zone=trusted --remove-interface=cni0"),
    );
    lab.on("h4", &format!("hostwright-agent heal now; grep -q 'default_runtime_name = .nvidia' {config}"));
    assert_eq!(lab.on("h4", "firewall-cmd --get-zone-of-interface=cni0"), "trusted");
    for host in ["h1", "h2", "h3", "h4"] {
        // It exits with 10 on drift or a suspension.
        println!("{}", lab.on(host, "hostwright-agent heal now >/dev/null; hostwright-agent status"));
    }
}
