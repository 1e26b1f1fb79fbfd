//! The groups and kinds that a cluster serves.

use serde::Deserialize;

use crate::or_empty;

/// The answer to `/apis`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiGroups {
    #[serde(deserialize_with = "or_empty")]
    groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    preferred_version: Option<Version>,
    #[serde(deserialize_with = "or_empty")]
    versions: Vec<Version>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

impl ApiGroups {
    /// Every group's versions, and whether each is its group's preferred one. That one comes first.
    pub fn versions(&self) -> Vec<(String, bool)> {
        let mut all = Vec::new();
        for group in &self.groups {
            let preferred = group.preferred_version.as_ref();
            all.extend(preferred.map(|version| (version.group_version.clone(), true)));
            let others = group.versions.iter().filter(|version| Some(*version) != preferred);
            all.extend(others.map(|version| (version.group_version.clone(), false)));
        }
        all
    }
}

/// The answer for one version of a group.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiResources {
    #[serde(deserialize_with = "or_empty")]
    pub resources: Vec<ApiResource>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiResource {
    /// As in its path. That of a subresource has a slash.
    pub name: String,
    pub singular_name: String,
    pub kind: String,
    pub namespaced: bool,
    #[serde(deserialize_with = "or_empty")]
    pub verbs: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub short_names: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub categories: Vec<String>,
}
