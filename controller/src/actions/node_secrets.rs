//! The secrets of node and cloud modules lie deep in their arguments, or inside addresses, where the catalog does not look.

use hostwright_lang::Map;

use crate::catalog::coerce;
use crate::report::Screen;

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

/// It comes before binding, whose errors quote what they refuse.
pub(super) fn hide(arguments: &Map, screen: &Screen) {
    // A node's labels are open to all, whatever they are called.
    for (key, value) in arguments.iter().filter(|(key, _)| key.as_str() != Some("labels")) {
        let is_secret = SECRET_KEYS.contains(&key.to_string().to_lowercase().as_str());
        for value in value.one_or_many().iter().filter(|value| !value.is_null()) {
            value.as_str().and_then(password_in).into_iter().for_each(|password| screen.hide(password));
            match coerce::mapping(value) {
                Ok(inner) if value.as_map().is_some() || !is_secret => hide(&inner, screen),
                _ if is_secret => screen.hide(&value.to_string()),
                _ => {}
            }
        }
    }
}

/// Hiding all of it would also hide each of its ordinary lines, wherever they are printed.
pub(super) fn hide_kubeconfig(text: &str, screen: &Screen) {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    let secrets = fields.filter(|(name, _)| name.ends_with("-data") || ["token", "password"].contains(&name.trim()));
    secrets.for_each(|(_, secret)| screen.hide(secret.trim()));
}

/// A login with no colon is a token, except for SSH.
pub(super) fn password_in(address: &str) -> Option<&str> {
    let (scheme, rest) = address.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    login.split_once(':').map(|(_, password)| password).or((scheme != "ssh").then_some(login))
}
