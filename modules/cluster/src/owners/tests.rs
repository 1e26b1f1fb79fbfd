use super::*;

fn marked(labels: Value, annotations: Value, manager: &str) -> Value {
    let container = json!({".": {}, "f:name": {}, "f:image": {}});
    let set = json!({"f:spec": {"f:containers": {"k:{\"name\":\"main\"}": container}, "f:hosts": {}}});
    json!({
        "kind": "Thing",
        "metadata": {"name": "a", "labels": labels, "annotations": annotations, "managedFields": [{"manager": manager, "fieldsV1": set}]},
        "spec": {"replicas": 1, "hosts": ["x"], "containers": [{"name": "main", "image": "one"}]},
    })
}

fn owned() -> Vec<(Value, &'static str)> {
    let helm = json!({HELM_MARKS[0]: "ns", HELM_MARKS[1]: "web"});
    let flux = |domain: &str| json!({HELM_LABEL: "Helm", format!("{domain}/name"): "apps", format!("{domain}/namespace"): "ns"});
    let addon =
        json!({format!("{RANCHER}/owner-gvk"): "k3s.cattle.io/v1, Kind=Addon", format!("{RANCHER}/owner-name"): "dns"});
    vec![
        (marked(flux(FLUX_KUSTOMIZE), json!({}), "kustomize-controller"), "flux:ns/apps"),
        (marked(flux(FLUX_HELM), helm.clone(), "helm-controller"), "flux:ns/apps"),
        (marked(json!({HELM_LABEL: "Helm"}), helm, "a-renamed-helm"), "helm:ns/web"),
        (marked(json!({}), json!({ARGO_MARK: "shop:/Thing:ns/a"}), "argocd-controller"), "argocd:shop"),
        (marked(json!({"app.kubernetes.io/instance": "shop"}), json!({}), "argocd-controller"), "argocd:shop"),
        (marked(json!({}), json!({}), "talos"), "talos"),
        (marked(json!({}), addon, "deploy@server"), "rke2:dns"),
    ]
}

#[test]
fn marks_that_prove_nothing_name_no_owner() {
    let paused = json!({format!("{FLUX_KUSTOMIZE}/reconcile"): "disabled"});
    for object in [
        marked(json!({HELM_LABEL: "Helm", "app.kubernetes.io/instance": "web"}), json!({}), "kubectl"),
        marked(json!({}), json!({ARGO_MARK: "shop:/Thing:ns/copied-from"}), "kubectl"),
        marked(json!({}), json!({}), "argocd-application-controller"),
        marked(json!({format!("{FLUX_KUSTOMIZE}/name"): "apps"}), paused, "kustomize-controller"),
    ] {
        assert_eq!(of(&object), [], "{object}");
    }
}

#[test]
fn only_an_owners_own_fields_are_refused() {
    for (live, id) in owned() {
        let changed = |patch: Value, take_over: &[String]| {
            let mut after = live.clone();
            json::merge(&mut after, &json!({"spec": patch}));
            judge(&live, &Operation::Change(&after), take_over)
                .map(|warnings| warnings.len())
                .map_err(|failure| failure.msg)
        };
        let sidecar =
            json!({"containers": [{"name": "side", "image": "two"}, {"name": "main", "image": "one", "tty": true}]});
        assert_eq!((changed(json!({"replicas": 2}), &[]), changed(sidecar, &[])), (Ok(1), Ok(1)), "{id}");
        for (patch, path) in [
            (json!({"containers": [{"name": "main", "image": "two"}]}), "spec.containers[main].image"),
            (json!({"hosts": ["x", "y"]}), "spec.hosts"),
            (json!({"hosts": null}), "spec.hosts"),
        ] {
            let ending = format!("so changing {path} is refused: make the change there, or pass --take-over {id}");
            assert!(
                changed(patch.clone(), &["other".into(), "flux:other".into()]).unwrap_err().ends_with(&ending),
                "{id}"
            );
            assert_eq!(changed(patch, &[id.into()]), Ok(1));
        }
        assert!(judge(&live, &Operation::Delete, &[]).is_err() && judge(&live, &Operation::Replace, &[]).is_err());
    }
}

#[test]
fn a_hand_over_leaves_no_owner_and_every_field() {
    for (live, id) in owned() {
        let mut after = live.clone();
        json::merge(&mut after, &hand_over(&live, &of(&live), false));
        assert_eq!((of(&after), &after["spec"]), (vec![], &live["spec"]), "{id}");
    }
}
