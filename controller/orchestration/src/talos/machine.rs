//! A machine config: the main document, and the further ones that later releases of Talos move its keys to.

use std::path::{Path, PathBuf};

use hostwright_host::mask::MASK;
use hostwright_lang::{Error, Result, json, yaml};
use serde_json::Value;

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
        let plain = |document| {
            let text = json::dump(document, None, false)?;
            serde_json::from_str(&text).map_err(|_| Error::new("it has a value that JSON cannot hold"))
        };
        let machine = Self(documents.iter().map(plain).collect::<Result<_>>()?);
        match machine.main() {
            Value::Null => Err(Error::new("it is not a Talos machine config")),
            main if main.get("sops").is_some() => Err(Error::new("it is still encrypted")),
            _ => Ok(machine),
        }
    }

    /// The configs in a file's folder.
    pub(super) fn beside(file: &Path) -> Vec<(PathBuf, Self)> {
        let paths = file.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let is_yaml = |path: &PathBuf| path.extension().is_some_and(|end| end == "yaml" || end == "yml");
        let read = |path: PathBuf| Some((path.clone(), Self::parse(&super::talosctl::read(&path).ok()?).ok()?));
        let mut all = Vec::from_iter(paths.filter(is_yaml).filter_map(read));
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        all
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
        Value::Object(entries) if key == "env" || key.ends_with("headers") => {
            entries.values_mut().for_each(|value| mask("secret", value, secrets));
        }
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| mask(&key.to_lowercase(), value, secrets)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(key, item, secrets)),
        Value::String(text) if SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending)) => {
            secrets.push(std::mem::replace(text, MASK.into()));
        }
        Value::String(text) if key == "environment" => mask_after('=', text, secrets),
        Value::String(text) if text.contains("://") && !text.contains('\n') && !key.starts_with("content") => {
            mask_after('?', text, secrets);
            if let Some(login) = text.split('/').nth(2).and_then(|host| Some(host.rsplit_once('@')?.0.to_owned())) {
                *text = text.replacen(&login, MASK, 1);
                secrets.push(login);
            }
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

fn mask_after(sign: char, text: &mut String, secrets: &mut Vec<String>) {
    if let Some((open, secret)) = text.split_once(sign) {
        secrets.push(secret.into());
        *text = format!("{open}{sign}{MASK}");
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_diff_shows_no_secret() {
        let config = "machine: {token: s1x, env: {https_proxy: s2x}}\n\
            cluster: {extraManifestHeaders: {Authorization: s3x}, extraManifests: ['https://me:s4x@example.org/a']}\n\
            ---\n{kind: ExtensionServiceConfig, environment: [TS_AUTHKEY=s5x]}\n\
            ---\n{kind: SideroLinkConfig, apiUrl: 'https://example.org/?jointoken=s6x'}";
        let (text, secrets) = super::Machine::parse(config).unwrap().shown().unwrap();
        assert!((1..=6).all(|number| !text.contains(&format!("s{number}x"))), "{text}");
        assert!(secrets.len() == 6 && text.contains("TS_AUTHKEY=") && text.contains("@example.org/a"), "{text}");
    }
}
