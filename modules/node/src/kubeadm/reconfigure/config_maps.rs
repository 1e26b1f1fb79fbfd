//! The three ConfigMaps that later joins and upgrades take their settings from.

use std::collections::BTreeMap;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, Environment};
use hostwright_kubeapi::Metadata;
use hostwright_proto as proto;
use proto::kubeadm_settings::Document;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{proxy, shared};
use crate::Nodes;
use crate::kubeadm::cluster::{self, Api};
use crate::kubeadm::config::{CLUSTER, Config, INIT, KUBEADM, KUBELET, PROXY};
use crate::kubeadm::dry_run::DryRun;
use crate::kubeadm::local_edits::OF_THE_HOST;
use crate::kubeadm::setting::{self, Path};
use crate::kubernetes::Version;

/// Each kind's ConfigMap, and its key there.
const PLACES: [(&str, &str, &str); 3] = [
    (CLUSTER, "kubeadm-config", CLUSTER),
    (KUBELET, "kubelet-config", "kubelet"),
    (PROXY, "kube-proxy", "config.conf"),
];
/// Lists the settings that tasks have changed. Without it, a node that is behind would look like one with local edits.
const FOLLOWED: &str = "hostwright/followed";
const FOLLOWED_VERSION: u32 = 1;
/// On `kube-proxy`, from a change until every pod has it.
const RESTART_OWED: &str = "hostwright/restart-owed";

#[derive(Clone)]
pub(crate) struct Map {
    kind: &'static str,
    name: &'static str,
    key: &'static str,
    metadata: Metadata,
    stored: Value,
    followed: Vec<Path>,
    is_restart_owed: bool,
    /// The paths that the task names, and the document with the task's values there.
    named: Vec<Path>,
    wanted: Value,
}

pub(crate) struct Change {
    map: Map,
    paths: Vec<Path>,
}

impl StateModule<Nodes> for proto::KubeadmConfigMaps {
    type Observed = (Config, Vec<Map>);
    type Change = Change;
    type Returns = proto::KubeadmConfigMapsResult;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let (api, given) = (Api::local(context)?, Config::of(self.configuration.as_ref())?);
        let foreseen = self.foreseen.clone().unwrap_or_default().documents;
        let mut maps = Vec::new();
        for place in PLACES.into_iter().filter(|(kind, ..)| *kind != PROXY || !given.get(PROXY).is_null()) {
            let Some(mut map) = Map::read(place, foreseen.get(place.0), &api)? else { continue };
            map.named = shared::named(&given, map.kind);
            if map.kind == CLUSTER && !self.cert_sans.is_empty() {
                map.named.retain(|path| setting::steps(path) != ["apiServer", "certSANs"]);
            }
            map.wanted = shared::merged(&map.stored, given.get(map.kind), &map.named);
            if map.kind == KUBELET && map.wanted != map.stored {
                map.wanted = as_kubeadm_spells_it(&map, context)?;
            }
            if map.kind == PROXY && !map.is_restart_owed && !foreseen.contains_key(PROXY) {
                map.is_restart_owed = proxy::is_behind(&map.metadata, map.key, &api)?;
            }
            maps.push(map);
        }
        Ok((given, maps))
    }

    fn decide(&self, (given, maps): &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        check_complete(given, maps)?;
        let (mut changes, mut documents) = (Vec::new(), BTreeMap::new());
        for map in maps {
            let paths = shared::changes(map.kind, &map.stored, &map.wanted, &map.named)?;
            let name = |path: &Path| format!("{}.{}", map.kind, path.join("."));
            let value = |path: &Path| json!(setting::at(&map.wanted, path)).to_string();
            report.returns.given.extend(map.named.iter().map(|path| (name(path), value(path))));
            if map.kind == CLUSTER {
                let extras = paths.iter().filter(|path| shared::Extra::of(path).is_some());
                report.returns.for_control_planes = extras.map(name).collect();
                report.warnings.extend(warnings(given, map));
            }
            let change = Change { map: map.clone(), paths };
            documents.insert(map.kind.into(), change.document());
            if !change.paths.is_empty() || map.is_restart_owed {
                change.check()?;
                changes.push(change);
            }
        }
        report.returns.settings = Some(proto::KubeadmSettings { documents });
        Ok(changes)
    }

    fn effects(&self, Change { map, paths }: &Change, _: &Self::Observed, _: &Context) -> Vec<Effect> {
        let mut effects = Vec::new();
        if !paths.is_empty() {
            let lines = paths.iter().map(|path| setting::lines(&map.stored, &map.wanted, path, &path.join(".")));
            let text = format!("ConfigMap kube-system/{}\n{}", map.name, String::from_iter(lines));
            effects.push(Effect::update(resource("cluster", map.name)).shown_as_text(text));
        }
        if map.kind == PROXY {
            let line = "+ restart kube-proxy on every node\n";
            effects.push(Effect::restart(resource("cluster", "kube-proxy's pods")).shown_as_text(line));
        }
        effects
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let (api, map) = (Api::local(door)?, &change.map);
        let followed = json!({ "version": FOLLOWED_VERSION, "paths": change.followed() }).to_string();
        let annotations =
            if map.kind == PROXY { json!({ RESTART_OWED: "true" }) } else { json!({ FOLLOWED: followed }) };
        let metadata = json!({ "resourceVersion": map.metadata.resource_version, "annotations": annotations });
        map.write(&change.result(), metadata, &api)?;
        if map.kind != PROXY {
            return Ok(());
        }
        let settle =
            || api.patch("configmap/kube-proxy", &json!({ "metadata": { "annotations": { RESTART_OWED: null } } }));
        let mut restarted = Vec::new();
        let Err(failure) = proxy::restart(None, &mut restarted, &api, door) else { return settle() };
        if change.paths.is_empty() || door.link.cancelled() {
            return Err(failure);
        }
        let taken_back = map.write(&map.stored, json!({}), &api);
        match taken_back
            .and_then(|()| proxy::restart(Some(&restarted), &mut Vec::new(), &api, door))
            .and_then(|()| settle())
        {
            Ok(()) => refuse!("{}\nkube-proxy runs with its old settings again", failure.msg),
            Err(second) => refuse!("{}\nPutting its old settings back has failed too: {}", failure.msg, second.msg),
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Nodes> for proto::KubeadmConfigMaps {
    fn healing(&self) -> Healing {
        crate::kubeadm::NOT_PINNED
    }
}

impl Map {
    /// `None` if the cluster lacks it.
    fn read(
        (kind, name, key): (&'static str, &'static str, &'static str),
        foreseen: Option<&Document>,
        api: &Api,
    ) -> Result<Option<Self>> {
        let map = api.config_map(name)?;
        let Some(text) = map.data.get(key) else { return Ok(None) };
        let annotations = &map.metadata.annotations;
        let (stored, followed) = match foreseen {
            Some(document) => open(document)?,
            None => (cluster::parse(text, name)?, followed(annotations.get(FOLLOWED), name)?),
        };
        let is_restart_owed = annotations.contains_key(RESTART_OWED) && foreseen.is_none();
        let (named, wanted) = (Vec::new(), Value::Null);
        Ok(Some(Self { kind, name, key, metadata: map.metadata, stored, followed, is_restart_owed, named, wanted }))
    }

    fn write(&self, document: &Value, metadata: Value, api: &Api) -> Result<()> {
        let data = json!({ self.key: hostwright_yaml::to_text(document)? });
        api.patch(&format!("configmap/{}", self.name), &json!({ "metadata": metadata, "data": data }))
    }
}

impl Change {
    fn result(&self) -> Value {
        shared::merged(&self.map.stored, &self.map.wanted, &self.paths)
    }

    fn followed(&self) -> Vec<Path> {
        setting::distinct([&self.map.followed[..], &self.paths].concat())
    }

    fn document(&self) -> Document {
        let followed = self.followed().into_iter().map(|steps| proto::kubeadm_settings::Path { steps });
        Document { json: self.result().to_string(), followed: followed.collect() }
    }

    fn check(&self) -> Result<()> {
        let Map { kind, name, metadata, stored, .. } = &self.map;
        if let Some(tool) = metadata.keeper() {
            refuse!("{tool} keeps the ConfigMap {name}, and would undo the task's {kind}: make the change there");
        } else if *kind == CLUSTER && stored["apiVersion"] != KUBEADM {
            refuse!("{name} has the format {}, and not {KUBEADM}: an upgrade converts it", stored["apiVersion"]);
        }
        Ok(())
    }
}

/// The settings, and those that every node follows.
pub(super) fn open(document: &Document) -> Result<(Value, Vec<Path>)> {
    let followed = document.followed.iter().map(|path| path.steps.clone()).collect();
    Ok((cluster::parse(&document.json, "the cluster's settings")?, followed))
}

fn followed(annotation: Option<&String>, map: &str) -> Result<Vec<Path>> {
    #[derive(Deserialize)]
    struct Followed {
        version: u32,
        paths: Vec<Path>,
    }
    match annotation.map(|text| serde_json::from_str(text)) {
        None => Ok(Vec::new()),
        // An empty path would be the whole document.
        Some(Ok(Followed { version: FOLLOWED_VERSION, paths })) if !paths.contains(&Vec::new()) => Ok(paths),
        Some(_) => refuse!("the annotation {FOLLOWED} of the ConfigMap {map} is damaged, or from a later hostwright"),
    }
}

/// Only kubeadm knows which keys it leaves out when they are zero, and which it fills in when they are missing.
fn as_kubeadm_spells_it(map: &Map, context: &Context) -> Result<Value> {
    let written = DryRun::new("any", context)?.kubelet(&map.wanted, None)?;
    for path in &map.named {
        let is_unset = |value: &Value| *value == false || *value == 0 || *value == "" || *value == "0";
        if let ([given], [own]) = (&setting::at(&map.wanted, path)[..], &setting::at(&written, path)[..])
            && is_unset(given)
            && !is_unset(own)
        {
            refuse!("kubeadm turns {KUBELET}.{} from {given} into {own}: set it with a patch", path.join("."));
        }
    }
    let is_shared = |path: &&Path| path.first().is_some_and(|key| !OF_THE_HOST.contains(&key.as_str()));
    Ok(shared::merged(&map.wanted, &written, &Vec::from_iter(map.named.iter().filter(is_shared).cloned())))
}

fn check_complete(given: &Config, maps: &[Map]) -> Result<()> {
    let skipped = setting::items(&given.get(INIT)["skipPhases"]);
    let wants_no_proxy = given.get(CLUSTER)["proxy"]["disabled"] == true
        || skipped.iter().any(|phase| *phase == "addon" || *phase == "addon/kube-proxy");
    for (kind, name, _) in PLACES {
        let is_idle = shared::named(given, kind).is_empty() || (kind == PROXY && wants_no_proxy);
        if !is_idle && maps.iter().all(|map| map.kind != kind) {
            refuse!("the cluster has no ConfigMap {name}, so configuration's {kind} has no effect: leave it out");
        }
    }
    Ok(())
}

fn warnings(given: &Config, map: &Map) -> Vec<String> {
    let mut all = Vec::new();
    let version = |document: &Value| document["kubernetesVersion"].as_str().and_then(Version::parse);
    if let Some((wanted, own)) = version(given.get(CLUSTER)).zip(version(&map.stored)).filter(|(one, own)| one != own) {
        all.push(format!("the cluster is {own} and stays so: kubernetesVersion {wanted} counts only for a new one"));
    }
    let unlisted = shared::unlisted(&map.stored, &map.named);
    if !unlisted.is_empty() {
        all.push(format!(
            "the cluster keeps {}, which configuration does not name. To remove one, give it with a null value",
            unlisted.join(", ")
        ));
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_the_first_version_of_the_annotation() {
        let golden = include_str!("followed-1.json").to_owned();
        let expected = [setting::path(&["maxPods"]), setting::path(&["evictionHard", "nodefs.available"])];
        assert_eq!(followed(Some(&golden), "map").unwrap(), expected);
        for wrong in [golden.replace(":1", ":2"), golden.replace("\"maxPods\"", ""), String::new()] {
            assert!(followed(Some(&wrong), "map").is_err(), "{wrong}");
        }
    }
}
