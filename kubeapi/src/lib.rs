//! The fields of Kubernetes' own objects that hostwright decides by.
//!
//! The API leaves out what is empty, so each field has a default. A field of the wrong type is an error.
//! A user's objects may be of any kind and go back to the server whole, so those stay JSON.

mod budget;
mod discovery;
mod metadata;
mod node;
mod pod;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use budget::DisruptionBudget;
pub use discovery::{ApiGroups, ApiResource, ApiResources};
pub use metadata::{Conditions, Metadata};
pub use node::{CONTROL_PLANE, Node};
pub use pod::Pod;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConfigMap {
    pub metadata: Metadata,
    pub data: BTreeMap<String, String>,
}

/// An object of any kind, by its metadata alone.
#[derive(Deserialize)]
pub struct Object {
    pub metadata: Metadata,
}

/// Reads an answer of the API. Null stands for "not found".
pub fn read<T: DeserializeOwned>(answer: &Value) -> Result<Option<T>, String> {
    Option::deserialize(answer).map_err(|error| format!("the API's answer cannot be read: {error}"))
}

/// The same for a list, which is empty where the cluster lacks the kind.
pub fn read_list<T: DeserializeOwned>(answer: &Value) -> Result<Vec<T>, String> {
    #[derive(Deserialize)]
    #[serde(bound = "T: DeserializeOwned")]
    struct List<T> {
        #[serde(deserialize_with = "or_empty")]
        items: Vec<T>,
    }
    Ok(read::<List<T>>(answer)?.map(|list| list.items).unwrap_or_default())
}

/// Go writes null for an empty list that it may not leave out.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(list).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_missing_or_empty_list_has_no_items() {
        for (answer, count) in [
            (Value::Null, Some(0)),
            (json!({"items": null}), Some(0)),
            (json!({"items": [{"metadata": {"name": "a", "creationTimestamp": null}}]}), Some(1)),
            (json!("<html>Bad gateway</html>"), None),
            (json!({"kind": "Status", "code": 500}), None),
            (json!({"items": [{"spec": {"unschedulable": "yes"}}]}), None),
        ] {
            assert_eq!(read_list::<Node>(&answer).ok().map(|nodes| nodes.len()), count, "{answer}");
        }
    }
}
