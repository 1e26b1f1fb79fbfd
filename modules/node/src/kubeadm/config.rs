//! kubeadm's configuration. It is written as JSON, so a user's text stays text.

use hostwright_core_modules::value::from_value;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use serde_json::{Value, json};

pub(super) const INIT: &str = "InitConfiguration";
pub(super) const CLUSTER: &str = "ClusterConfiguration";
pub(super) const JOIN: &str = "JoinConfiguration";
const KUBEADM: &str = "kubeadm.k8s.io/v1beta4";
const KINDS: [(&str, &str); 5] = [
    (INIT, KUBEADM),
    (CLUSTER, KUBEADM),
    (JOIN, KUBEADM),
    ("KubeletConfiguration", "kubelet.config.k8s.io/v1beta1"),
    ("KubeProxyConfiguration", "kubeproxy.config.k8s.io/v1alpha1"),
];

/// One document for each kind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Config(Vec<Value>);

impl Config {
    /// A task's `configuration`.
    pub(super) fn given(registration: Option<&proto::KubeadmRegistration>) -> Result<Self> {
        let given = registration.and_then(|registration| registration.configuration.as_ref()).map(from_value);
        let mut config = Self::default();
        for document in given.iter().flat_map(|given| given.as_array().map_or(std::slice::from_ref(given), |all| all)) {
            let Some((kind, version)) = KINDS.into_iter().find(|(kind, _)| document["kind"] == *kind) else {
                let kinds = KINDS.map(|(kind, _)| kind).join(", ");
                refuse!("each document in configuration must be a mapping whose kind is one of {kinds}");
            };
            if document.get("apiVersion").is_some_and(|own| own != version) {
                refuse!("configuration's {kind} must be {version}: `kubeadm config migrate` converts an older one");
            }
            config.add(kind, document);
        }
        Ok(config)
    }

    pub(super) fn get(&self, kind: &str) -> &Value {
        self.0.iter().find(|document| document["kind"] == kind).unwrap_or(&Value::Null)
    }

    /// Merges settings over what that kind of document has.
    pub(super) fn add(&mut self, kind: &str, settings: &Value) {
        if self.get(kind).is_null() && !settings.is_null() {
            let version = KINDS.iter().find(|(own, _)| *own == kind).map(|(_, version)| version);
            self.0.push(json!({ "apiVersion": version, "kind": kind }));
        }
        self.0.iter_mut().filter(|document| document["kind"] == kind).for_each(|document| merge(document, settings));
    }

    /// Merges these kinds of a task's `configuration` over it.
    pub(super) fn overlay(&mut self, given: &Self, is_wanted: fn(&str) -> bool) {
        KINDS.iter().filter(|(kind, _)| is_wanted(kind)).for_each(|(kind, _)| self.add(kind, given.get(kind)));
    }

    pub(super) fn text(&self) -> String {
        self.0.iter().map(|document| format!("---\n{document:#}\n")).collect()
    }
}

/// Mappings are merged and lists are joined. Null says nothing.
fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Array(own), Value::Array(more)) if !more.is_empty() => {
            own.retain(|item| !more.contains(item));
            own.extend_from_slice(more);
        }
        (base, Value::Object(entries)) => {
            if !base.is_object() {
                *base = json!({});
            }
            entries.iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| merge(&mut base[key], value));
        }
        (base, over) => base.clone_from(over),
    }
}

/// `nodeRegistration`. Taints come with the node, so that no pod gets there first.
pub(super) fn node_registration(name: &str, address: Option<&str>, taints: Vec<Value>) -> Value {
    let flags = address.map(|address| [json!({ "name": "node-ip", "value": address })]);
    json!({ "name": name, "kubeletExtraArgs": flags, "taints": taints })
}

#[cfg(test)]
mod tests {
    use super::*;
    use hostwright_core_modules::value::to_value;

    fn given(documents: Value) -> Result<Config> {
        Config::given(Some(&proto::KubeadmRegistration {
            configuration: Some(to_value(documents)),
            ..Default::default()
        }))
    }

    #[test]
    fn a_playbooks_documents_go_over_ours() {
        let mut config = Config::default();
        config.add(
            CLUSTER,
            &json!({ "imageRepository": null, "apiServer": { "certSANs": ["a", "b"] }, "x": { "y": 1 } }),
        );
        let more =
            json!([{ "kind": CLUSTER, "apiServer": { "certSANs": ["b", "c"] }, "x": { "y": 2 } }, { "kind": JOIN }]);
        config.overlay(&given(more).unwrap(), |kind| kind != JOIN);
        let merged = json!({ "apiVersion": KUBEADM, "kind": CLUSTER, "apiServer": { "certSANs": ["a", "b", "c"] }, "x": { "y": 2 } });
        assert_eq!(config.0, [merged]);
        for wrong in [
            json!("kind: InitConfiguration"),
            json!([1]),
            json!({ "kind": INIT, "apiVersion": "kubeadm.k8s.io/v1beta3" }),
        ] {
            assert!(given(wrong).is_err());
        }
    }
}
