//! The cluster modules against a real API server, with real Helm 3 and 4. They run only with `--ignored`.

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
fn objects_are_previewed_waited_for_and_have_one_owner() {
    let cluster = Cluster::up();
    previews_show_the_difference_and_no_secret(&cluster);
    new_kinds_and_webhooks_are_waited_for(&cluster);
    another_owners_fields_are_refused(&cluster);
    two_owners_are_listed(&cluster);
    kube_reports_as_kubesprays_does(&cluster);
}

#[test]
#[ignore = "builds a cluster"]
fn awkward_objects_lose_nothing_and_show_no_secret() {
    let cluster = Cluster::up();
    failures_quote_no_secret(&cluster);
    nothing_unnamed_is_removed(&cluster);
    let ports = |key| format!("ports: [{{name: a, {key}: 53, protocol: UDP}}, {{name: b, {key}: 53, protocol: TCP}}]");
    let service = format!("{{kind: Service, spec: {{{}}}}}", ports("port"));
    let pods = format!(
        "{{kind: PodTemplate, template: {{spec: {{containers: [{{name: a, image: a, {}}}]}}}}}}",
        ports("containerPort")
    );
    for apply in [false, true] {
        let task =
            format!("k8s: {{name: dns-{apply}, namespace: default, apply: {apply}, definition: [{service}, {pods}]}}");
        cluster.converges(&task, &[], &["protocol: UDP"]);
    }
}

#[test]
#[ignore = "builds a cluster"]
fn releases_are_previewed_and_have_one_owner_with_helm_3_and_4() {
    let cluster = Cluster::up();
    for major in [3, 4] {
        cluster.use_helm(major);
        a_release_changes_only_when_it_differs(&cluster, &format!("own{major}"));
        a_release_has_one_owner(&cluster, &format!("web{major}"));
    }
}

#[test]
#[ignore = "builds a cluster"]
fn charts_with_crds_and_earlier_releases_converge_with_helm_3_and_4() {
    let cluster = Cluster::up();
    cluster.on("/share/gitops/helm install older /root/web");
    for major in [3, 4] {
        cluster.use_helm(major);
        a_chart_with_its_own_kind_is_judged_and_installed(&cluster, &format!("kinds{major}"));
        let reusing = format!("reuse_values: true, reset_values: false, values: {{colour: c{major}}}");
        let blanks = "binary_path: '', timeout: '', post_renderer: ''";
        let older = format!("helm: {{name: older, {CHART}, force: {}, {reusing}, {blanks}}}", major == 4);
        cluster.converges(&older, &[], &[&format!("+  colour: c{major}")]);
    }
    // On the server, a field that another has set is a conflict.
    let upgrade = |more: &str| format!("helm: {{name: older, {CHART}, {more}}}");
    cluster.converges(&upgrade("values: {colour: served}, server_side: true, force_conflicts: true"), &[], &[]);
    cluster.on(r#"kubectl patch configmap older -p '{"data": {"colour": "other"}}'"#);
    cluster.run(&upgrade("values: {colour: ours}, server_side: auto"), &[]).expect(2, &["set `force_conflicts`"]);
    cluster.converges(&upgrade("values: {colour: ours}, force_conflicts: true"), &[], &[]);
    assert!(cluster.data("older").contains("ours"));
    cluster.converges(&upgrade("values: {colour: client}, server_side: false"), &[], &[]);
    cluster.on(
        "kubectl config rename-context $(kubectl config current-context) named; kubectl config unset current-context",
    );
    cluster
        .run(&format!("helm: {{name: named, {CHART}}}, environment: {{HELM_KUBECONTEXT: named}}"), &[])
        .expect(0, &["changed=1"]);
}

#[test]
#[ignore = "builds a cluster"]
fn helm_gets_no_secret_as_an_argument_and_kubectl_copes_with_its_surroundings() {
    let cluster = Cluster::up();
    cluster.lab.put("h1", &tests_path("lab/stand-ins/guarded-web.py"), "/root/guarded-web.py");
    cluster.on(
        "mkdir -p /srv/charts; cd /srv/charts; helm package /root/web; helm repo index .; echo 'size: 8' >values.yml
        systemd-run -q python3 /root/guarded-web.py 8081 /srv
        printf '#!/bin/sh\necho \"$*\" >>/root/arguments; exec helm \"$@\"\n' >/root/spy; chmod +x /root/spy",
    );
    cluster.lab.wait_until("h1", "ss -ltn | grep -q :8081");
    for major in [3, 4] {
        cluster.use_helm(major);
        set_values_mean_what_they_do_to_helm(&cluster);
        logins_in_addresses_reach_the_server(&cluster, &format!("login{major}"));
        any_edit_of_a_chart_is_an_upgrade(&cluster, &format!("parent{major}"));
    }
    let arguments = cluster.on("cat /root/arguments");
    assert!(arguments.contains("upgrade") && !arguments.contains("canary"), "{arguments}");
    a_login_plugin_has_the_proxy_and_a_busy_server_is_asked_again(&cluster);
    a_job_is_waited_for(&cluster);
}

fn set_values_mean_what_they_do_to_helm(cluster: &Cluster) {
    cluster.on(
        "mkdir -p /root/echo/templates; cd /root/echo; printf 'apiVersion: v2\nname: echo\nversion: 1.0.0' >Chart.yaml
        echo 'all: {{ printf \"%#v\" .Values | quote }}' >templates/all.yaml; echo 'gone: 1' >values.yaml
        echo '{list: [{a: 1}, {b: 2}], map: {kept: 1, inner: {old: 1}}}' >/root/first.yml",
    );
    let entries = [
        ("string", "late=canary-1,digits=12"),
        ("raw", r"late=x,n=20240101,on=True,gone=null,zeros=007,dotted\.key=canary\,2\\,empty="),
        ("raw", "list[1].c=canary-3,words={canary-4,5,false},map.inner.more=canary-5"),
        ("json", r#"map.inner={"new":["canary-6",1.5]},list[0]={"a.b":["canary-7",null],"n":3}"#),
        ("file", "read=/root/first.yml"),
    ];
    let listed = entries.map(|(how, value)| format!("{{value_type: {how}, value: '{value}'}}")).join(", ");
    let options =
        "chart_ref: /root/echo, binary_path: /root/spy, values_files: /root/first.yml, output_dir: /root/ours";
    cluster.run(&format!("helm_template: {{{options}, set_values: [{listed}]}}"), &[]).expect(0, &[]);
    let flags = entries.map(|(how, value)| format!("--set-{how} '{value}'").replace("-raw", "")).join(" ");
    cluster.on(&format!("cd /root; helm template echo -f first.yml {flags} --output-dir theirs; diff -r theirs ours"));
}

fn logins_in_addresses_reach_the_server(cluster: &Cluster, name: &str) {
    let url = "http://me:canary-login@127.0.0.1:8081/charts";
    let release = |rest: &str| format!("helm: {{name: {name}, namespace: default, binary_path: /root/spy, {rest}}}");
    cluster.converges(&release(&format!("chart_ref: web, chart_repo_url: '{url}'")), &[], &["+chart: web-1.0.0"]);
    let by_address = format!("chart_ref: '{url}/web-1.0.0.tgz', values_files: '{url}/values.yml'");
    cluster.converges(&release(&by_address), &[], &["+  size: \"8\""]);

    let repository = |url: &str| {
        format!("helm_repository: {{name: {name}, url: '{url}', binary_path: /root/spy, force_update: true}}")
    };
    cluster.converges(&repository(&format!("{url}/.")), &[], &[]);
    cluster.converges(&repository(url), &[], &[]);
    let refused = cluster.run(&repository(&url.replace("login", "wrong")), &[]).expect(2, &["401"]);
    assert!(!refused.output.contains("canary"), "{}", refused.output);
    cluster.converges(&release(&format!("chart_ref: {name}/web, values: {{size: 9}}")), &[], &["+  size: \"9\""]);
    assert_eq!(cluster.on("helm repo update >/dev/null; stat -c %a /root/.config/helm/repositories.yaml"), "600");
}

fn any_edit_of_a_chart_is_an_upgrade(cluster: &Cluster, name: &str) {
    cluster.on(&format!(
        "cp -r /root/web /root/{name}-sub; mkdir /root/{name}; cd /root/{name}; echo '*.log' >.helmignore
        printf 'apiVersion: v2\nname: parent\nversion: 1.0.0\n' >Chart.yaml
        echo 'dependencies: [{{name: web, version: 1.0.0, repository: \"file://../{name}-sub\"}}]' >>Chart.yaml
        helm dependency update"
    ));
    let release =
        format!("helm: {{name: {name}, namespace: default, chart_ref: /root/{name}, dependency_update: true}}");
    cluster.converges(&release, &[], &["+  colour: blue"]);
    cluster.on(&format!("date >/root/{name}/build.log"));
    cluster.run(&release, &[]).expect(0, &["changed=0"]);
    cluster.on(&format!("sed -i 's/^data:/&\\n  edited: here/' /root/{name}-sub/templates/objects.yaml"));
    cluster.run(&release, &[]).expect(0, &["changed=1"]);
    assert!(cluster.data(name).contains("edited"));
}

fn a_login_plugin_has_the_proxy_and_a_busy_server_is_asked_again(cluster: &Cluster) {
    let plugin = r#"#!/bin/sh
        echo "$HTTPS_PROXY" >/root/plugins-proxy
        echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$(cat /root/token)'"}}'"#;
    cluster.lab.put_text("h1", plugin, "/root/plugin");
    cluster.on("cd /root; install -D plugin bin/plugin; kubectl create token default >token; cp .kube/config plugged; export KUBECONFIG=plugged
        kubectl config set-credentials plugged --exec-command bin/plugin --exec-api-version client.authentication.k8s.io/v1 --exec-interactive-mode Never
        kubectl config set-context --current --user plugged");
    let behind_proxy = |more: &str| {
        format!(
            "k8s_cluster_info: {{kubeconfig: /root/plugged, {more}}}, environment: {{HTTPS_PROXY: 'http://127.0.0.1:1'}}"
        )
    };
    for more in ["", "validate_certs: false"] {
        cluster.run(&behind_proxy(more), &[]).expect(0, &[]);
        assert_eq!(cluster.on("cat /root/plugins-proxy; rm /root/plugins-proxy"), "http://127.0.0.1:1");
    }
    cluster.run(&behind_proxy("proxy: '127.0.0.1:2'"), &[]).expect(2, &["127.0.0.1:2"]);

    let both = r#"{"resources": [{"name": "pods", "kind": "Pod", "verbs": ["list"]}], "items": [{"metadata": {"name": "late"}}]}"#;
    cluster.lab.put_text("h1", both, "/srv/api.json");
    cluster.run("k8s_info: {kind: Pod, host: 'http://127.0.0.1:8081'}", &[]).expect(0, &[r#""name": "late""#]);
}

fn a_job_is_waited_for(cluster: &Cluster) {
    for (name, script, words) in
        [("good", "sleep 2", r#""type": "Complete""#), ("bad", "exit 1", "Job default/bad has failed")]
    {
        let pod = format!(
            "{{restartPolicy: Never, containers: [{{name: a, image: 'lab.invalid/busybox:1', command: [sh, -c, {script}]}}]}}"
        );
        let job = format!("{{apiVersion: batch/v1, kind: Job, spec: {{backoffLimit: 0, template: {{spec: {pod}}}}}}}");
        cluster
            .run(&format!("k8s: {{name: {name}, namespace: default, wait: true, definition: {job}}}"), &[])
            .expect(0, &[words]);
    }
}

fn a_chart_with_its_own_kind_is_judged_and_installed(cluster: &Cluster, name: &str) {
    let definition = std::fs::read_to_string(tests_path("lab/plays/api/files/widgets.yml")).unwrap();
    cluster.on(&format!(
        "cp -r /root/web /root/{name}; cd /root/{name}; mkdir crds; echo \"kubeVersion: '>=1.30.0-0'\" >>Chart.yaml
        printf 'apiVersion: {name}.org/v1\\nkind: Widget\\nmetadata: {{name: w}}' >templates/widget.yaml"
    ));
    let definition = definition.replace("example.org", &format!("{name}.org"));
    cluster.lab.put_text("h1", &definition, &format!("/root/{name}/crds/widgets.yml"));
    let release = format!("helm: {{name: {name}, namespace: default, chart_ref: /root/{name}, take_ownership: true}}");
    cluster.applied_by("talos", name, "", "{colour: theirs}");
    cluster.refuses(&release, &["--take-over talos"]);
    cluster.converges(&release, &["--take-over", "talos"], &["+kind: Widget", "-  colour: theirs"]);
}

fn failures_quote_no_secret(cluster: &Cluster) {
    cluster.on("kubectl create secret generic quoted --from-literal other=live-secret");
    let invalid = "apiVersion: v1\nkind: Secret\nmetadata: {name: quoted}\nstringData: {a: 1, b: file-secret}";
    cluster.lab.put_text("h1", invalid, "/root/invalid.yml");
    cluster.lab.put_text("h1", "kind: Secret\nstringData:\n  a: file-secret: b\n", "/root/broken.yml");
    for (task, cause) in [
        (
            "k8s_json_patch: {kind: Secret, namespace: default, name: quoted, patch: [{op: add, path: /data/a, value: '!'}]}",
            "illegal base64",
        ),
        ("kube: {filename: /root/invalid.yml}", "cannot unmarshal"),
        ("k8s: {src: /root/broken.yml}", "line 3 of the text"),
        (
            r#"k8s_info: {kind: cm, kubeconfig: "{{ 'users:\n- token: file-' + 'secret' }}"}"#,
            "content was given in place of its path",
        ),
        ("helm_repository: {name: a, url: 'http://me:file-secret@127.0.0.1:1'}", "connection refused"),
    ] {
        let output = cluster.run(task, &["-vv"]).expect(2, &[cause]).output;
        assert!(!["file-secret", "bGl2ZS1zZWNyZXQ"].iter().any(|secret| output.contains(secret)), "{output}");
    }
}

fn nothing_unnamed_is_removed(cluster: &Cluster) {
    cluster
        .refuses("k8s: {kind: cm, namespace: default, state: absent, label_selectors: ['']}", &["would choose every"]);
    cluster.run("k8s: {kind: cm, name: served, state: absent}", &[]).expect(0, &["needs a `namespace`", "changed=0"]);

    cluster.on("kubectl apply --field-manager argocd-controller -f - <<'END'
apiVersion: v1
kind: ConfigMap
metadata: {name: synced, annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:default/synced'}}
data: {a: theirs, bgp: only-here}
END");
    let ours = config_map("synced", "apply: true, definition: {data: {a: ours}}");
    cluster.converges(&ours, &["--take-over", "shop"], &["+  a: ours"]);
    assert_eq!(cluster.data("synced"), r#"{"a":"ours","bgp":"only-here"}"#);
}

fn previews_show_the_difference_and_no_secret(cluster: &Cluster) {
    let served = |data| {
        config_map(
            "served",
            &format!("apply: true, server_side_apply: {{field_manager: us}}, definition: {{data: {data}}}"),
        )
    };
    cluster.converges(&served("{a: one, b: two}"), &[], &["+kind: ConfigMap", "+  a: one"]);
    cluster.converges(&served("{a: six}"), &[], &["-  a: one", "-  b: two", "+  a: six"]);

    for (word, shown) in [("first-secret", "+  word: \"********\""), ("other-secret", "(changed)")] {
        let secret = format!(
            "k8s: {{kind: Secret, namespace: default, name: s, apply: true, definition: {{stringData: {{word: {word}}}}}}}"
        );
        let preview = cluster.converges(&secret, &[], &[shown]).output;
        let read = cluster.run("k8s_info: {kind: Secret, namespace: default}", &[]).output;
        for spelling in ["first-secret", "other-secret", "Zmlyc3Qtc2VjcmV0", "b3RoZXItc2VjcmV0"] {
            assert!(!preview.contains(spelling) && !read.contains(spelling), "{preview}{read}");
        }
    }
    let in_new_namespace = "k8s: {definition: [{kind: Namespace, metadata: {name: new}}, {kind: ConfigMap, metadata: {name: a, namespace: new}}]}";
    cluster.converges(in_new_namespace, &[], &["ConfigMap new/a depends on a change that is not applied"]);

    let long = "x".repeat(900_000);
    let large =
        (0..6).map(|n| format!("---\r\nkind: ConfigMap\r\nmetadata: {{name: large{n}}}\r\ndata: {{a: {long}}}\r\n"));
    cluster.lab.write("large.yml", &format!("\u{feff}{}", String::from_iter(large)));
    cluster.run("copy: {src: large.yml, dest: /root/}", &[]).expect(0, &[]);
    cluster
        .run("k8s: {src: /root/large.yml, namespace: new, hidden_fields: data}", &[])
        .expect(0, &["large5", "changed=1"]);
}

fn new_kinds_and_webhooks_are_waited_for(cluster: &Cluster) {
    let widget = "{apiVersion: example.org/v1, kind: Widget, metadata: {name: w, namespace: default}}";
    let definition = format!("\"{{{{ lookup('file', '{}') }}}}\"", tests_path("lab/plays/api/files/widgets.yml"));
    cluster.converges(&format!("k8s: {{definition: [{definition}, {widget}]}}"), &[], &["serves no kind Widget"]);

    cluster.on("kubectl create -f - <<'END'
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: late}
webhooks:
  - {name: late.example.org, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:1'},
     rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}
END");
    cluster.lab.wait_until("h1", "! kubectl create configmap probe --dry-run=server");
    cluster
        .run(&config_map("hooked", "wait_timeout: 1"), &[])
        .expect(2, &["failed calling webhook", "raise `wait_timeout`"]);
    cluster.on("systemd-run -q sh -c 'sleep 4; kubectl --kubeconfig /root/.kube/config delete validatingwebhookconfiguration late'");
    cluster.run(&config_map("hooked", ""), &[]).expect(0, &["changed=1"]);
}

fn another_owners_fields_are_refused(cluster: &Cluster) {
    let addon = "annotations: {objectset.rio.cattle.io/owner-gvk: 'k3s.cattle.io/v1, Kind=Addon', objectset.rio.cattle.io/owner-name: dns}";
    for (manager, marks, owner) in [
        ("kustomize-controller", &*flux("kustomize"), "flux:flux-system/apps"),
        (
            "argocd-controller",
            "annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:default/kept'}",
            "argocd:shop",
        ),
        ("talos", "", "talos"),
        ("deploy@h1", addon, "rke2:dns"),
    ] {
        cluster.applied_by(manager, "kept", marks, "{a: theirs, bgp: only-here}");
        let (ours, remedy) = ("definition: {data: {a: ours}}", format!("pass --take-over {owner}"));
        let served = config_map("kept", &format!("{ours}, apply: true, server_side_apply: {{field_manager: us}}"));
        for (task, deed) in [
            (config_map("kept", ours), "changing data.a"),
            (served.clone(), "changing data.a"),
            (config_map("kept", &format!("{ours}, force: true")), "replacing it"),
            (config_map("kept", "state: absent"), "deleting it"),
            ("k8s_json_patch: {kind: cm, namespace: default, name: kept, patch: [{op: remove, path: /data/bgp}]}".into(), "changing data.bgp"),
            ("k8s: {namespace: default, definition: [{kind: cm, metadata: {name: first}}, {kind: cm, metadata: {name: kept}, data: {a: b}}]}".into(), "changing data.a"),
        ] {
            cluster.refuses(&task, &[deed, &remedy]);
        }
        cluster.converges(
            &config_map("kept", "definition: {data: {extra: x}}"),
            &[],
            &["does not know of this change"],
        );
        cluster.converges(&served, &["--take-over", owner], &["+  a: ours", "is taken over from"]);
        assert_eq!(cluster.data("kept"), r#"{"a":"ours","bgp":"only-here","extra":"x"}"#);
        cluster.converges(&config_map("kept", "state: absent"), &[], &["-  bgp: only-here"]);
    }
}

fn two_owners_are_listed(cluster: &Cluster) {
    cluster.applied_by("talos", "cilium", "", "{same: x, bgp: enabled}");
    cluster.applied_by("kustomize-controller", "cilium", &flux("kustomize"), "{same: x}");
    cluster.on("helm install first /root/web --set name=both,bare=true
        helm install second /root/web --set name=both,bare=true,size=2 --take-ownership --force-conflicts");
    let before = cluster.versions();
    let listed = cluster.run("hostwright.node.cluster_owners: {}", &[]);
    listed.expect(
        0,
        &[
            "objects with more than one owner: 2",
            r#""fields": [{"path": "data.bgp", "values": {"talos": "enabled"}}]"#,
            r#""owners": ["flux:flux-system/apps", "talos"]"#,
            r#""fields": [{"path": "data.size", "values": {"helm:default/first": "1", "helm:default/second": "2"}}]"#,
        ],
    );
    assert_eq!(cluster.versions(), before);
    cluster.refuses("helm: {name: first, namespace: default, state: absent}", &["--take-over helm:default/second"]);
}

fn kube_reports_as_kubesprays_does(cluster: &Cluster) {
    let file = |name: &str| {
        cluster.lab.put_text(
            "h1",
            &format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{same: other}}"),
            "/root/kube.yml",
        )
    };
    file("sprayed");
    for (state, said) in [
        ("exists", "False"),
        ("latest", "success: configmap/sprayed created"),
        ("exists", "True"),
        ("absent", "deleted"),
        ("absent", "success: \""),
    ] {
        cluster
            .run(&format!("kube: {{filename: /root/kube.yml, namespace: default, state: {state}}}"), &[])
            .expect(0, &[said, "changed=0"]);
    }
    for (size, status, said) in [(1, 0, "created"), (1, 0, "unchanged"), (2, 2, "would delete what it holds")] {
        let claim = format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: sprayed}},
              spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}Gi}}}}}}}}"
        );
        cluster.lab.put_text("h1", &format!("---\n{claim}"), "/root/kube.yml");
        cluster.run("kube: {filename: /root/kube.yml, namespace: default}", &[]).expect(status, &[said]);
    }
    file("cilium");
    cluster.run("kube: {filename: /root/kube.yml}", &[]).expect(2, &["changing data.same is refused"]);
    cluster.run("kube: {resource: cm, name: cilium, state: absent}", &[]).expect(2, &["deleting it is refused"]);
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

fn a_release_changes_only_when_it_differs(cluster: &Cluster, name: &str) {
    let release = |rest: &str| format!("helm: {{name: {name}, {CHART}, {rest}}}");
    cluster.on("echo 'size: 5' >/root/values.yml");
    let layered =
        release("values_files: /root/values.yml, values: {word: chart-secret}, set_values: [value: colour=red]");
    let preview = cluster.converges(&layered, &[], &["+chart: web-1.0.0", "+  colour: red", "+  word: \"********\""]);
    assert!(!preview.output.contains("chart-secret"), "{}", preview.output);
    cluster.converges(&release("values: {size: 6}"), &[], &["-  size: \"5\"", "+  size: \"6\""]);

    cluster.on(&format!("sed -i 's/^data:/&\\n  {name}: {{{{ randAlpha 9 }}}}/' /root/web/templates/objects.yaml"));
    cluster.converges(&release("values: {size: 6}"), &[], &[&format!("+  {name}: ")]);

    cluster.on(&format!("cp -r /root/web /root/{name}; cd /root/{name}
        kubectl run {name} --image lab.invalid/none:1 --dry-run=client -o yaml >templates/pod.yaml
        helm upgrade {name} . --wait & until helm status {name} | grep -q pending-upgrade; do sleep 0.1; done; kill -9 $!"));
    cluster.refuses(&release(""), &["pending-upgrade", &format!("helm rollback {name} --namespace default")]);
    cluster.on(&format!("helm rollback {name} --namespace default"));
    cluster.converges(&release("state: absent"), &[], &["-kind: ConfigMap"]);
}

fn a_release_has_one_owner(cluster: &Cluster, name: &str) {
    let release = |rest: &str| format!("helm: {{name: {name}, {CHART}, {rest}}}");
    cluster.on(&format!("kubectl create configmap {name} --from-literal bgp=only-here"));
    cluster.refuses(&release(""), &["belongs to no release", "take_ownership"]);
    cluster.applied_by("talos", name, "", "{colour: theirs}");
    cluster.refuses(&release("take_ownership: true"), &["Talos's bootstrap manifest", "--take-over talos"]);
    cluster.converges(&release(""), &["--take-over", "talos"], &["-  colour: theirs", "--manifests-no-prune"]);
    assert!(cluster.data(name).contains(r#""bgp":"only-here","colour":"blue""#));
    cluster.refuses(
        &config_map(name, "definition: {data: {colour: red}}"),
        &[&format!("--take-over helm:default/{name}")],
    );

    cluster.on(&format!("kubectl label configmap/{name} secret/{name} helm.toolkit.fluxcd.io/name=apps helm.toolkit.fluxcd.io/namespace=flux-system"));
    for rest in ["values: {bare: true}", "state: absent"] {
        cluster.refuses(&release(rest), &["Flux's HelmRelease flux-system/apps", "--take-over flux:flux-system/apps"]);
    }
    cluster.converges(
        &release("values: {bare: true}"),
        &["--take-over", "apps"],
        &["is not in the chart, and is kept"],
    );
    cluster.on(&format!("kubectl get secret {name}"));
    cluster.converges(&release("values: {bare: true, size: 2}"), &[], &["+  size: \"2\""]);
}
