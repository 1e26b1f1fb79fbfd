//! Who else keeps an object: the marks that each tool leaves, what that forbids, and how to end it.

mod fields;
mod survey;

use hostwright_host::failure::{Result, refuse};
use serde_json::{Value, json};

use super::json::{self, items, slot, text};

const FLUX_KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io";
const FLUX_HELM: &str = "helm.toolkit.fluxcd.io";
const HELM_LABEL: &str = "app.kubernetes.io/managed-by";
const HELM_MARKS: [&str; 2] = ["meta.helm.sh/release-namespace", "meta.helm.sh/release-name"];
const ARGO_MARK: &str = "argocd.argoproj.io/tracking-id";
const TALOS_MARK: &str = "config.k8s.io/owning-inventory";
const RANCHER: &str = "objectset.rio.cattle.io";
pub(super) const HELM_KEEPS: &str = "helm.sh/resource-policy";
/// The name under which our own writes own fields.
pub(super) const MANAGER: &str = "hostwright";
const FIELDS_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tool {
    FluxKustomization,
    FluxRelease,
    ArgoCd,
    Helm,
    Talos,
    /// A manifest in the server's folder, of k3s too.
    Rke2,
    /// A release that RKE2 or k3s installs for a HelmChart.
    Rke2Chart,
    /// Counts only in the survey, beside another.
    Kubectl,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Owner {
    pub(super) tool: Tool,
    /// `NAMESPACE/NAME`, a name, or empty.
    pub(super) name: String,
}

impl Owner {
    pub(super) fn release(namespace: &str, name: &str) -> Self {
        Self { tool: Tool::Helm, name: format!("{namespace}/{name}") }
    }

    /// Its word for `--take-over`, and for people.
    fn words(&self) -> (&'static str, &'static str) {
        match self.tool {
            Tool::FluxKustomization => ("flux", "Flux's Kustomization"),
            Tool::FluxRelease => ("flux", "Flux's HelmRelease"),
            Tool::ArgoCd => ("argocd", "Argo CD's application"),
            Tool::Helm => ("helm", "the Helm release"),
            Tool::Talos => ("talos", "Talos's bootstrap manifest"),
            Tool::Rke2 => ("rke2", "RKE2's or k3s's bootstrap manifest"),
            Tool::Rke2Chart => ("rke2", "RKE2's or k3s's HelmChart"),
            Tool::Kubectl => ("kubectl", "kubectl"),
        }
    }

    pub(super) fn id(&self) -> String {
        format!("{}:{}", self.words().0, self.name).trim_end_matches(':').into()
    }

    pub(super) fn title(&self) -> String {
        format!("{} {}", self.words().1, self.name).trim_end().into()
    }

    /// `flux:flux-system/apps` also goes by `flux:apps`, `flux-system/apps`, `apps` and `flux`.
    pub(super) fn is_among(&self, named: &[String]) -> bool {
        let is_own = |name: &str| !name.is_empty() && (name == self.name || self.name.rsplit('/').next() == Some(name));
        let is_tool = |word: &str| word.eq_ignore_ascii_case(self.words().0);
        named.iter().any(|word| {
            word.split_once(':').map_or(is_tool(word) || is_own(word), |(tool, name)| is_tool(tool) && is_own(name))
        })
    }

    fn is_manager(&self, manager: &str) -> bool {
        match self.tool {
            Tool::FluxKustomization => ["kustomize-controller", "flux"].contains(&manager),
            Tool::FluxRelease => manager == "helm-controller",
            Tool::ArgoCd => manager.starts_with("argocd-"),
            Tool::Helm | Tool::Rke2Chart => manager.starts_with("helm"),
            Tool::Talos => manager == "talos",
            Tool::Rke2 => manager.starts_with("deploy@") || ["k3s", "rke2"].contains(&manager),
            Tool::Kubectl => ["kubectl", "kubectl-client-side-apply"].contains(&manager),
        }
    }

    /// The refusal of `operation`, such as `deleting it`.
    pub(super) fn refusal(&self, subject: &str, operation: &str) -> String {
        let (title, id) = (self.title(), self.id());
        format!(
            "{subject} is managed by {title}, so {operation} is refused: make the change there, or pass --take-over {id}"
        )
    }

    /// What the operator has still to do after a hand-over.
    pub(super) fn parting(&self, subject: &str) -> String {
        let step = match self.tool {
            Tool::FluxRelease => "suspend that HelmRelease before you delete it, or Flux uninstalls the release",
            Tool::Helm => "upgrade that release without it; `helm uninstall` may still delete it",
            Tool::Talos => {
                "remove it from the machine config, and give the next `talosctl upgrade-k8s` --manifests-no-prune"
            }
            Tool::Rke2Chart => {
                "annotate that HelmChart with helmcharts.helm.cattle.io/unmanaged, or it installs its own again"
            }
            _ => "remove it from that owner's source, or it may be taken back",
        };
        format!("{subject} is taken over from {}: {step}", self.title())
    }

    /// Adds to a merge patch what makes this owner let go of an object without deleting it.
    fn let_go(&self, patch: &mut Value, keeps_helm: bool) {
        let mut set = |part: &str, key: &str, value: Value| *slot(patch, &["metadata", part, key]) = value;
        let mut clear = |part: &str, domain: &str, keys: &[&str]| {
            keys.iter().for_each(|key| set(part, &format!("{domain}/{key}"), Value::Null))
        };
        match self.tool {
            Tool::FluxKustomization => {
                clear("labels", FLUX_KUSTOMIZE, &["name", "namespace"]);
                set("annotations", &format!("{FLUX_KUSTOMIZE}/reconcile"), "disabled".into());
            }
            Tool::FluxRelease => clear("labels", FLUX_HELM, &["name", "namespace"]),
            Tool::ArgoCd => {
                set("annotations", ARGO_MARK, Value::Null);
                set("annotations", "argocd.argoproj.io/sync-options", "Prune=false,Delete=false".into());
            }
            Tool::Talos => set("annotations", TALOS_MARK, Value::Null),
            Tool::Rke2 => {
                clear("labels", RANCHER, &["hash"]);
                clear("annotations", RANCHER, &["applied", "id", "owner-gvk", "owner-name", "owner-namespace"]);
            }
            Tool::Helm | Tool::Rke2Chart | Tool::Kubectl => {}
        }
        if matches!(self.tool, Tool::Helm | Tool::FluxRelease) && !keeps_helm {
            HELM_MARKS.iter().for_each(|mark| set("annotations", mark, Value::Null));
            set("annotations", HELM_KEEPS, "keep".into());
        }
    }
}

fn managers(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = items(&object["metadata"]["managedFields"]).iter().filter(|entry| entry["subresource"] != "status");
    entries.map(|entry| (text(&entry["manager"]), &entry["fieldsV1"]))
}

pub(super) fn of(object: &Value) -> Vec<Owner> {
    let label = |key: &str| text(&object["metadata"]["labels"][key]);
    let note = |key: &str| text(&object["metadata"]["annotations"][key]);
    let has_manager = |name: &str| managers(object).any(|(manager, _)| manager == name);
    let pair = |namespace: &str, name: &str| (!name.is_empty()).then(|| format!("{namespace}/{name}"));
    let flux = |domain: &str| pair(label(&format!("{domain}/namespace")), label(&format!("{domain}/name")));
    let is_paused = note(&format!("{FLUX_KUSTOMIZE}/reconcile")) == "disabled"
        || ["IfNotPresent", "Ignore"].contains(&note(&format!("{FLUX_KUSTOMIZE}/ssa")));
    // A Deployment copies its annotations to its ReplicaSets, and a Service its labels to its endpoints.
    let is_made = items(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["controller"] == true);
    if is_made || (object["kind"] == "Endpoints" && has_manager("kube-controller-manager")) {
        return Vec::new();
    }
    let helm = pair(note(HELM_MARKS[0]), note(HELM_MARKS[1])).filter(|_| label(HELM_LABEL) == "Helm");
    let own_ending = format!("/{}", text(&object["metadata"]["name"]));
    let tracked = note(ARGO_MARK).split_once(':').filter(|(_, id)| id.ends_with(&own_ending)).map(|(app, _)| app);
    let instance = [label("argocd.argoproj.io/instance"), label("app.kubernetes.io/instance")]
        .into_iter()
        .find(|name| !name.is_empty());
    let argo = tracked.or(has_manager("argocd-controller").then(|| instance.unwrap_or_default()));
    let is_addon = note(&format!("{RANCHER}/owner-gvk")).ends_with("Kind=Addon");
    let found = [
        (Tool::FluxKustomization, flux(FLUX_KUSTOMIZE).filter(|_| !is_paused)),
        (Tool::FluxRelease, flux(FLUX_HELM)),
        (Tool::ArgoCd, argo.map(Into::into)),
        (Tool::Helm, helm.filter(|_| flux(FLUX_HELM).is_none())),
        (Tool::Talos, (note(TALOS_MARK).starts_with("talos") || has_manager("talos")).then(String::new)),
        (Tool::Rke2, is_addon.then(|| note(&format!("{RANCHER}/owner-name")).into())),
    ];
    found.into_iter().filter_map(|(tool, name)| Some(Owner { tool, name: name? })).collect()
}

pub(super) enum Operation<'a> {
    Delete,
    Replace,
    /// With the object as it would be.
    Change(&'a Value),
}

/// Refuses what an owner would undo, unless `take_over` names it. It returns the warnings for what may go ahead.
pub(super) fn judge(live: &Value, operation: &Operation, take_over: &[String]) -> Result<Vec<String>> {
    let (subject, mut warnings) = (json::title(live), Vec::new());
    for owner in of(live) {
        let operation = match operation {
            _ if owner.is_among(take_over) => None,
            Operation::Delete => Some("deleting it".to_owned()),
            Operation::Replace => Some("replacing it".to_owned()),
            Operation::Change(after) => {
                let mut paths = fields::contested(&owner, live, after);
                paths.truncate(FIELDS_NAMED);
                (!paths.is_empty()).then(|| format!("changing {}", paths.join(", ")))
            }
        };
        match operation {
            Some(operation) => refuse!("{}", owner.refusal(&subject, &operation)),
            None if owner.is_among(take_over) => warnings.push(owner.parting(&subject)),
            None => {
                warnings.push(format!("{subject} is managed by {}, which does not know of this change", owner.title()))
            }
        }
    }
    Ok(warnings)
}

/// The merge patch that leaves an object with every field it has, and without these owners. Null if there are none.
pub(super) fn hand_over(object: &Value, from: &[Owner], keeps_helm: bool) -> Value {
    let mut patch = Value::Null;
    for owner in from {
        owner.let_go(&mut patch, keeps_helm);
    }
    let entries = items(&object["metadata"]["managedFields"]);
    let is_theirs = |entry: &Value| {
        let leaves = |owner: &&Owner| !(keeps_helm && matches!(owner.tool, Tool::Helm | Tool::Rke2Chart));
        from.iter().filter(leaves).any(|owner| owner.is_manager(text(&entry["manager"])))
    };
    if entries.iter().any(is_theirs) {
        let kept: Vec<Value> = entries.iter().filter(|entry| !is_theirs(entry)).cloned().collect();
        // The server takes an empty list for no change.
        *slot(&mut patch, &["metadata", "managedFields"]) = if kept.is_empty() { json!([{}]) } else { kept.into() };
    }
    patch
}

#[cfg(test)]
mod tests;
