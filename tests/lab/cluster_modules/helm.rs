//! Releases with Helm 3 and 4, and the surroundings that Helm and kubectl run in.

use super::{CHART, Cluster, config_map};
use crate::harness::tests_path;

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
