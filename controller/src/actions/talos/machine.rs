//! A machine config: the main document, and the further ones that later releases of Talos move its keys to.

use hostwright_lang::{Error, Result, json, yaml};
use serde_json::Value;

const MASK: &str = "********";
const SECRET_ENDINGS: [&str; 6] = ["key", "token", "secret", "password", "passphrase", "auth"];

#[derive(Default)]
pub(super) struct Machine(Vec<Value>);

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Machine {
    /// The error does not quote the text, which is full of keys.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let documents = yaml::load_all(text).map_err(|_| Error::new("it is not YAML"))?;
        let plain = |document| Ok(serde_json::from_str(&json::dump(document, None, false)?).unwrap_or_default());
        let machine = Self(documents.iter().map(plain).collect::<Result<_>>()?);
        match machine.main() {
            Value::Null => Err(Error::new("it is not a Talos machine config")),
            main if main.get("sops").is_some() => Err(Error::new("it is still encrypted")),
            _ => Ok(machine),
        }
    }

    fn main(&self) -> &Value {
        self.0.iter().find(|document| document["machine"].is_object()).unwrap_or(&Value::Null)
    }

    fn of_kind(&self, ending: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |document| document["kind"].as_str().is_some_and(|kind| kind.ends_with(ending)))
    }

    /// With their VLANs.
    fn interfaces(&self) -> impl Iterator<Item = &Value> {
        items(&self.main()["machine"]["network"]["interfaces"])
            .flat_map(|one| [one].into_iter().chain(items(&one["vlans"])))
    }

    pub(super) fn is_control_plane(&self) -> bool {
        self.main()["machine"]["type"] != "worker"
    }

    pub(super) fn install(&self) -> &Value {
        &self.main()["machine"]["install"]
    }

    pub(super) fn addresses(&self) -> Vec<&str> {
        let listed = self.interfaces().chain(self.of_kind("Config")).flat_map(|link| items(&link["addresses"]));
        listed.filter_map(|one| one.as_str().or(one["address"].as_str())?.split('/').next()).collect()
    }

    pub(super) fn virtual_addresses(&self) -> Vec<&str> {
        let own = self.interfaces().map(|interface| &interface["vip"]["ip"]);
        own.chain(self.of_kind("VIPConfig").map(|vip| &vip["name"])).filter_map(Value::as_str).collect()
    }

    /// The names of the inline ones, and the addresses of the others.
    pub(super) fn manifests(&self) -> Vec<&str> {
        let cluster = &self.main()["cluster"];
        let named = items(&cluster["inlineManifests"]).chain(self.of_kind("ManifestConfig")).map(|one| &one["name"]);
        named.chain(items(&cluster["extraManifests"])).filter_map(Value::as_str).collect()
    }

    /// The config for a diff, and the secrets that were taken out of it.
    pub(super) fn shown(&self) -> Result<(String, Vec<String>)> {
        let (mut text, mut secrets) = (String::new(), Vec::new());
        for mut document in self.0.iter().cloned() {
            mask("", &mut document, &mut secrets);
            text += &format!("---\n{}", yaml::dump(&json::from_serde(document))?);
        }
        Ok((text, secrets))
    }
}

fn mask(key: &str, value: &mut Value, secrets: &mut Vec<String>) {
    match value {
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| mask(&key.to_lowercase(), value, secrets)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(key, item, secrets)),
        Value::String(text) if SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending)) => {
            secrets.push(std::mem::replace(text, MASK.into()));
        }
        // A manifest, or a file for the node. As lines, it gets a diff of its own.
        Value::String(text) if text.contains('\n') || key.starts_with("content") => {
            let holds_secret = |part: &str| part.contains("Secret") || part.contains("PRIVATE KEY");
            let parts =
                text.split("\n---").map(|part| if holds_secret(part) || key == "content" { MASK } else { part });
            *value = parts.flat_map(str::lines).collect();
        }
        _ => {}
    }
}
