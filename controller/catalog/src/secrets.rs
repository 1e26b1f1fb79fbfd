//! The secrets among a task's arguments. They are found before binding, whose errors quote what they refuse.

use hostwright_lang::{Map, Value};

use crate::coerce;
use crate::spec::Module;

/// containerd's, kubeadm's, RKE2's, then OpenStack's.
const SECRET_KEYS: [&str; 10] = [
    "password",
    "auth",
    "identitytoken",
    "authorization",
    "token",
    "tlsbootstraptoken",
    "certificatekey",
    "agent-token",
    "etcd-s3-secret-key",
    "application_credential_secret",
];

impl Module {
    /// What must be masked, even if the arguments turn out not to bind.
    pub fn secrets_in(&self, arguments: &Map) -> Vec<String> {
        let is_secret = |name: &Value| name.as_str().and_then(|name| self.arg(name)).is_some_and(|arg| arg.spec.secret);
        let declared = arguments.iter().filter(|(name, value)| is_secret(name) && !value.is_null());
        let mut secrets = Vec::from_iter(declared.map(|(_, value)| value.to_string()));
        if self.spec.nested_secrets {
            add_nested(arguments, &mut secrets);
        }
        secrets
    }
}

fn add_nested(arguments: &Map, secrets: &mut Vec<String>) {
    // A node's labels are open to all, whatever they are called.
    for (key, value) in arguments.iter().filter(|(key, _)| key.as_str() != Some("labels")) {
        let is_secret = SECRET_KEYS.contains(&key.to_string().to_lowercase().as_str());
        for value in value.one_or_many().iter().filter(|value| !value.is_null()) {
            secrets.extend(value.as_str().and_then(password_in).map(str::to_owned));
            match coerce::mapping(value) {
                Ok(inner) if value.as_map().is_some() || !is_secret => add_nested(&inner, secrets),
                _ if is_secret => secrets.push(value.to_string()),
                _ => {}
            }
        }
    }
}

/// A login with no colon is a token, except for SSH.
pub fn password_in(address: &str) -> Option<&str> {
    let (scheme, rest) = address.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    login.split_once(':').map(|(_, password)| password).or((scheme != "ssh").then_some(login))
}
