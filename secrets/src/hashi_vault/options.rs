//! An option comes from the lookup, a variable, the environment or `ansible.cfg`, and last from Vault's own variables.

use hostwright_lang::plugin::{Call, PluginContext};
use hostwright_lang::{Error, Map, Result, Value};

/// Each option with its sources: `v`ariable, `e`nvironment, `c`onfiguration. Then the variable that `vault` reads.
const OPTIONS: [(&str, &str, &str); 22] = [
    ("url", "vec", "VAULT_ADDR"),
    ("namespace", "vec", "VAULT_NAMESPACE"),
    ("ca_cert", "vec", "VAULT_CACERT"),
    ("validate_certs", "v", ""),
    ("proxies", "vec", ""),
    ("timeout", "vec", ""),
    ("retries", "vec", ""),
    ("retry_action", "vec", ""),
    ("auth_method", "vec", ""),
    ("mount_point", "vec", ""),
    ("token", "ve", "VAULT_TOKEN"),
    ("token_path", "vec", "HOME"),
    ("token_file", "vec", ""),
    ("token_validate", "vec", ""),
    ("role_id", "vec", ""),
    ("secret_id", "ve", ""),
    ("jwt", "e", ""),
    ("username", "ve", ""),
    ("password", "ve", ""),
    ("cert_auth_public_key", "vec", ""),
    ("cert_auth_private_key", "vec", ""),
    ("engine_mount_point", "v", ""),
];
const CREDENTIALS: [&str; 4] = ["token", "secret_id", "jwt", "password"];

pub(super) struct Options<'c> {
    pub context: &'c dyn PluginContext,
    given: Map,
}

impl<'c> Options<'c> {
    /// `written` comes before the call's keywords. `own` are the options that only this lookup has.
    pub(super) fn new(call: &Call<'c>, written: Map, own: &'static [&'static str]) -> Result<Self> {
        let mut given = Map::new();
        for (name, value) in call.rest.named.iter().chain(&written) {
            let name = match name.as_str().unwrap_or_default() {
                "cacert" => "ca_cert",
                "as" => "return_format",
                name => name,
            };
            if CREDENTIALS.contains(&name) {
                call.context.options().secrets.remember(value);
            }
            if !matches!(value, Value::Null | Value::Omit) {
                given.insert(name, value);
            }
        }
        let known = move || OPTIONS.iter().map(|(name, ..)| *name).chain(own.iter().copied());
        let is_of_cloud = |name: &str| name.starts_with("aws_") || name.starts_with("azure_") || name == "region";
        match given.keys().map(Value::to_string).find(|name| !known().any(|known| known == name) && !is_of_cloud(name))
        {
            Some(name) => Err(Error::new(format!("there is no option '{name}'"))
                .suggesting(&name, move || known().map(str::to_owned).collect())),
            None => Ok(Options { context: call.context, given }),
        }
    }

    pub(super) fn get(&self, name: &str) -> Result<Option<Value>> {
        let value = self.find(name)?;
        if CREDENTIALS.contains(&name)
            && let Some(value) = &value
        {
            self.context.options().secrets.remember(value);
        }
        Ok(value)
    }

    fn find(&self, name: &str) -> Result<Option<Value>> {
        let row = OPTIONS.iter().find(|(known, ..)| *known == name);
        let (None, Some((_, sources, of_vault))) = (self.given.get(name), row) else {
            return Ok(self.given.get(name).cloned());
        };
        let spellings = if name == "url" { ["addr", "url"] } else { [name, name] };
        if sources.contains('v') {
            for spelling in spellings {
                if let Some(value) = self.context.optional_variable(&format!("ansible_hashi_vault_{spelling}"))? {
                    return Ok(Some(value));
                }
            }
        }
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut found = None;
        if sources.contains('e') {
            found = variable(&format!("ANSIBLE_HASHI_VAULT_{}", spellings[0].to_uppercase()));
        }
        if found.is_none() && sources.contains('c') {
            found = self.context.options().plugin_setting("hashi_vault_collection", name, name.starts_with("cert_"));
        }
        Ok(found.or_else(|| variable(of_vault)).map(Value::from))
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.get(name)?.map(|value| value.to_string().trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<u64>> {
        let parse = |text: String| text.parse().map_err(|_| Error::new(format!("{name} must be a whole number")));
        self.text(name)?.map(parse).transpose()
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |value: Value| value.to_bool().ok_or_else(|| Error::new(format!("{name} must be true or false")));
        self.get(name)?.map(parse).transpose()
    }

    /// An option that may be a dictionary, also when it is written as text.
    pub(super) fn structured(&self, name: &str) -> Result<Option<Value>> {
        let written =
            |value: &Value| hostwright_lang::yaml::load(value.as_str().filter(|text| text.starts_with('{'))?).ok();
        Ok(self.get(name)?.map(|value| written(&value).unwrap_or(value)))
    }
}
