//! The kinds that a cluster serves.

use std::collections::BTreeMap;

use hostwright_host::Context;
use hostwright_kubeapi::{self as kubeapi, ApiGroups, ApiResource, ApiResources};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Api, Rejection, escape};
use crate::json::{items, slot, text};

type Found<T> = Result<T, Rejection>;

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub(crate) api_version: String,
    pub(crate) described: ApiResource,
}

/// What the server has answered so far.
#[derive(Default)]
pub(super) struct Discovered {
    versions: Option<Vec<(String, bool)>>,
    /// By API version.
    kinds: BTreeMap<String, Vec<Resource>>,
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

impl Resource {
    pub(crate) fn kind(&self) -> &str {
        &self.described.kind
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        self.described.namespaced
    }

    /// Either part may be empty.
    pub(crate) fn path(&self, namespace: &str, name: &str) -> String {
        let mut path = root(&self.api_version);
        if self.is_namespaced() && !namespace.is_empty() {
            path += &format!("/namespaces/{}", escape(namespace));
        }
        path += &format!("/{}", self.described.name);
        if name.is_empty() { path } else { format!("{path}/{}", escape(name)) }
    }

    pub(crate) fn path_of(&self, object: &Value) -> String {
        self.path(text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
    }

    pub(crate) fn stamp(&self, object: &mut Value) {
        *slot(object, &["apiVersion"]) = self.api_version.as_str().into();
        *slot(object, &["kind"]) = self.kind().into();
    }

    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let own = &self.described;
        let mut names = [&own.kind, &own.name, &own.singular_name].into_iter().chain(&own.short_names);
        names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl Api {
    fn discover<T: DeserializeOwned + Default>(&self, path: &str, context: &Context) -> Found<T> {
        match kubeapi::read(&self.get(path, context)?) {
            Ok(found) => Ok(found.unwrap_or_default()),
            Err(why) => Err(Rejection { code: 0, message: format!("{path}: {why}") }),
        }
    }

    /// For when a kind may have come since.
    pub(crate) fn forget_kinds(&self) {
        self.discovered.take();
    }

    pub(crate) fn kinds_of(&self, api_version: &str, context: &Context) -> Found<Vec<Resource>> {
        if let Some(known) = self.discovered.borrow().kinds.get(api_version) {
            return Ok(known.clone());
        }
        let listed: ApiResources = self.discover(&root(api_version), context)?;
        let whole = listed.resources.into_iter().filter(|one| !one.name.contains('/'));
        let kinds: Vec<_> = whole.map(|described| Resource { api_version: api_version.into(), described }).collect();
        self.discovered.borrow_mut().kinds.insert(api_version.into(), kinds.clone());
        Ok(kinds)
    }

    /// Every group's versions, and whether each is its group's preferred one. That one comes first.
    pub(crate) fn versions(&self, context: &Context) -> Found<Vec<(String, bool)>> {
        if let Some(known) = &self.discovered.borrow().versions {
            return Ok(known.clone());
        }
        let mut all = vec![("v1".to_owned(), true)];
        all.extend(self.discover::<ApiGroups>("/apis", context)?.versions());
        self.discovered.borrow_mut().versions = Some(all.clone());
        Ok(all)
    }

    /// A version with no group also finds a kind of any group that has that version.
    pub(crate) fn resource(&self, api_version: &str, kind: &str, context: &Context) -> Found<Option<Resource>> {
        let pick = |kinds: Vec<Resource>| kinds.into_iter().find(|resource| resource.answers_to(kind));
        let found = pick(self.kinds_of(api_version, context)?);
        if found.is_some() || api_version.contains('/') {
            return Ok(found);
        }
        let ending = format!("/{api_version}");
        let others = self.versions(context)?.into_iter().filter(|(other, _)| other.ends_with(&ending));
        // An aggregated server that is down must not hide the other groups.
        Ok(others.filter_map(|(other, _)| self.kinds_of(&other, context).ok()).find_map(pick))
    }

    /// The live copy of a manifest's object, or null, with its path. `namespace` is for one that names none.
    pub(crate) fn live(&self, object: &Value, namespace: &str, context: &Context) -> Found<(String, Value)> {
        let name = text(&object["metadata"]["name"]);
        match self.resource(text(&object["apiVersion"]), text(&object["kind"]), context)? {
            Some(resource) if !name.is_empty() => {
                let own = object["metadata"]["namespace"].as_str().filter(|own| !own.is_empty());
                let path = resource.path(own.unwrap_or(namespace), name);
                self.get(&path, context).map(|live| (path, live))
            }
            _ => Ok(Default::default()),
        }
    }

    /// Whether a CustomResourceDefinition promises a kind that is not served yet.
    pub(crate) fn is_promised(&self, api_version: &str, kind: &str, context: &Context) -> bool {
        let Some((group, version)) = api_version.split_once('/') else { return false };
        // Listing them all would fetch megabytes of schemas.
        let stem = kind.to_lowercase();
        let plurals = [format!("{stem}s"), format!("{stem}es"), format!("{}ies", stem.trim_end_matches('y')), stem];
        plurals.iter().any(|plural| {
            let name = format!("{plural}.{group}");
            let found = self
                .get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", escape(&name)), context);
            found.is_ok_and(|found| {
                items(&found["spec"]["versions"]).iter().any(|one| one["name"] == version && one["served"] == true)
            })
        })
    }
}
