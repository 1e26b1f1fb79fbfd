//! Objects: previews, waiting, owners and secrets.

use super::{Cluster, config_map, flux};
use crate::harness::tests_path;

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
