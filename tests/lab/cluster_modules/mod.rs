//! The cluster modules against a real API server, with real Helm 3 and 4. They run only with `--ignored`.

mod helm;
mod objects;

use crate::harness::{Finished, Lab, tests_path};

const CHART: &str = "namespace: default, chart_ref: /root/web";
const DIFF: [&str; 2] = ["--check", "--diff"];

struct Cluster {
    lab: Lab,
}

impl Cluster {
    fn up() -> Self {
        let lab = Lab::up(1);
        lab.script("k8s.sh", &["single"]);
        lab.inventory([("h1", "")]);
        let cluster = Self { lab };
        cluster
            .run(&format!("copy: {{src: {}, dest: /root}}", tests_path("lab/plays/api/charts/web")), &[])
            .expect(0, &[]);
        cluster
    }

    fn use_helm(&self, major: u8) {
        self.on(&format!("ln -sf /share/{}/helm /usr/local/bin/", if major == 3 { "gitops" } else { "bin" }));
        assert!(self.on("helm version --short").starts_with(&format!("v{major}.")));
    }

    fn on(&self, script: &str) -> String {
        self.lab.on("h1", script)
    }

    fn run(&self, task: &str, flags: &[&str]) -> Finished {
        self.lab.write("play.yml", &format!("[{{hosts: h1, gather_facts: false, tasks: [{{{task}}}]}}]"));
        self.lab.controller(&["-i", "hosts.ini", "-v", "play.yml"]).args(flags).finish()
    }

    /// Every version of what the tests touch.
    fn versions(&self) -> String {
        self.on(
            "kubectl get configmaps,secrets,namespaces -o custom-columns=:.metadata.name,:.metadata.resourceVersion",
        )
    }

    /// The task and its preview are refused with these words, and nothing changes.
    #[track_caller]
    fn refuses(&self, task: &str, words: &[&str]) {
        let before = self.versions();
        for flags in [&DIFF[..], &[]] {
            self.run(task, flags).expect(2, words);
        }
        assert_eq!(self.versions(), before);
    }

    /// The preview shows these words and changes nothing, the run changes something, and a second run does not.
    #[track_caller]
    fn converges(&self, task: &str, flags: &[&str], shown: &[&str]) -> Finished {
        let before = self.versions();
        let preview = self.run(task, &[flags, &DIFF].concat()).expect(0, &[shown, &["changed=1"]].concat());
        assert_eq!(self.versions(), before);
        self.run(task, flags).expect(0, &["changed=1"]);
        let after = self.versions();
        self.run(task, &[]).expect(0, &["changed=0"]);
        assert_eq!(self.versions(), after);
        preview
    }

    /// Applies a ConfigMap on the server, as another tool would.
    fn applied_by(&self, manager: &str, name: &str, marks: &str, data: &str) {
        let object = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, {marks}}}\ndata: {data}");
        self.on(&format!(
            "kubectl apply --server-side --force-conflicts --field-manager {manager} -f - <<'END'\n{object}\nEND"
        ));
    }

    fn data(&self, name: &str) -> String {
        self.on(&format!("kubectl get configmap {name} -o jsonpath={{.data}}"))
    }
}

fn config_map(name: &str, rest: &str) -> String {
    format!("k8s: {{kind: ConfigMap, namespace: default, name: {name}, {rest}}}")
}

fn flux(controller: &str) -> String {
    format!(
        "labels: {{{controller}.toolkit.fluxcd.io/name: apps, {controller}.toolkit.fluxcd.io/namespace: flux-system}}"
    )
}

#[test]
#[ignore = "builds a cluster"]
fn the_results_are_ansibles_with_helm_3_and_4() {
    let cluster = Cluster::up();
    let answers = std::fs::read_to_string(tests_path("lab/plays/api/answers.txt")).unwrap();
    let releases = &answers[answers.find(r#"{"name": "lab""#).unwrap()..];
    for (major, tags, expected) in [(3, "all", &*answers), (4, "setup,releases", releases)] {
        cluster.use_helm(major);
        cluster.on("rm -f /srv/results");
        let play = tests_path("lab/plays/api/twin.yml");
        cluster.lab.controller(&["-i", "hosts.ini", &play, "--tags", tags]).start().finish_slowly().expect(0, &[]);
        // Helm 4 prints a blank line after a rendered object.
        let even = |text: &str| text.replace(r#", "", "---""#, r#", "---""#).replace(r#", ""]"#, "]");
        cluster.lab.write("expected", &even(expected));
        cluster.lab.write("results", &even(&(cluster.on("cat /srv/results") + "\n")));
        cluster.lab.here("diff expected results");
    }
}

#[test]
#[ignore = "builds a cluster"]
fn the_cluster_modules_converge() {
    let cluster = Cluster::up();
    cluster.use_helm(3);
    cluster
        .run(&format!("copy: {{src: {}, dest: /root}}", tests_path("lab/plays/api/files/plugin")), &[])
        .expect(0, &[]);
    cluster.on("for name in changed deleted patched; do kubectl create configmap $name --from-literal a=1; done
        kubectl create deployment web --image lab.invalid/busybox:1 --replicas 0
        mkdir /run/charts; cd /run/charts; helm package /root/web; helm repo index .
        systemd-run python3 -m http.server -d /run/charts -b 127.0.0.1 8000");
    cluster.lab.wait_until("h1", "curl -s http://127.0.0.1:8000");
    // The cluster itself writes to the first two all the time. Helm renews its cache in a preview too.
    cluster.lab.assert_converges("api", &["/var/lib", "/var/log", "/root/.kube/cache"]);
}

#[test]
#[ignore = "builds a cluster"]
fn every_way_in_works_or_names_its_cause() {
    let cluster = Cluster::up();
    cluster.on("kubectl create configmap served --from-literal a=six; helm install second /root/web");
    let token = cluster.on("kubectl create clusterrolebinding reader --clusterrole edit --serviceaccount default:default >&2; kubectl create token default");
    cluster.lab.write("kubeconfig", &cluster.on("cat /root/.kube/config"));
    let by_token = format!("host: 'https://10.77.0.11:6443', api_key: {token}");
    let inline = "kubeconfig: \"{{ lookup('file', 'kubeconfig') | from_yaml }}\"";
    for (access, status, said) in [
        (&*format!("{by_token}, ca_cert: /etc/kubernetes/pki/ca.crt"), 0, "default"),
        (&format!("{by_token}, validate_certs: false"), 0, "default"),
        (inline, 0, "default"),
        ("kubeconfig: /nowhere", 2, "there is no kubeconfig at /nowhere"),
        ("context: other", 2, "other"),
        ("host: 'https://10.77.0.11:1'", 2, "check that"),
    ] {
        for module in ["k8s_info: {kind: cm, name: served", "helm_info: {name: second"] {
            let finished =
                cluster.run(&format!("{module}, namespace: default, {access}}}"), &[]).expect(status, &[said]);
            assert!(!finished.output.contains(&token));
        }
    }
    cluster.refuses(&config_map("a", "api_key: wrong-token"), &["does not accept the credentials"]);
    cluster.refuses(
        &config_map("a", "impersonate_user: nobody"),
        &["User \\\"nobody\\\" cannot", "use a kubeconfig with that right"],
    );
    cluster
        .refuses(&config_map("Not_Valid", ""), &["ConfigMap default/Not_Valid was rejected", "correct the definition"]);
    cluster.refuses(&config_map("'..'", "state: absent"), &["cannot be the name"]);
    cluster.refuses(&config_map("a", "definition: {dta: {}}, validate: {fail_on_error: true}"), &["unknown field"]);
    cluster.refuses("k8s: {src: /etc/passwd, namespace: default}", &["must be a mapping with a `kind`"]);
    cluster.refuses(&format!("helm: {{name: a, {CHART}, binary_path: /no/helm}}"), &["/no/helm is not installed"]);
    cluster.on("mv /usr/local/bin/kubectl /root/");
    cluster.run(&config_map("a", ""), &[]).expect(2, &["kubectl is not installed on this host: install it"]);
    cluster.run(&format!("helm: {{name: alone, {CHART}}}"), &[]).expect(0, &["were not looked for", "changed=1"]);
    cluster.on("mv /root/kubectl /usr/local/bin/");

    let path = format!("{}/share/bin:{}", crate::harness::lab_folder().display(), std::env::var("PATH").unwrap());
    let found = "lookup('kubernetes.core.k8s', kind='ConfigMap', namespace='default', resource_name='served', kubeconfig='kubeconfig')";
    let groups = "lookup('k8s', cluster_info='api_groups', kubeconfig='kubeconfig')";
    let none = "query('k8s', kind='Pod', label_selector='a in (b,c)', kubeconfig='kubeconfig')";
    cluster.lab.write("play.yml", &format!("[{{hosts: h1, gather_facts: false, tasks: [assert: {{that: [\"{found}.data.a == 'six'\", \"'apps' in {groups}\", \"{none} == []\"]}}]}}]"));
    cluster.lab.controller(&["-i", "hosts.ini", "play.yml"]).env("PATH", &path).finish().expect(0, &[]);
    cluster.lab.wait_until("h1", "! pgrep -f '[k]ubectl proxy'");
}
