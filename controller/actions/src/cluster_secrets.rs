//! Keeps a cluster's credentials out of the output.

use hostwright_lang::{Map, Value};
use hostwright_screen::Screen;

/// In a kubeconfig or a chart's values, a key with such an ending holds a credential.
const SECRET_ENDINGS: [&str; 10] = [
    "password",
    "passphrase",
    "token",
    "secretkey",
    "accesskey",
    "apikey",
    "privatekey",
    "clientsecret",
    "keydata",
    "basicauth",
];

/// It comes before binding, whose errors quote what they refuse.
pub(crate) fn hide_credentials(arguments: &Map, screen: &Screen) {
    for name in ["kubeconfig", "kubeconfig_path", "proxy_headers", "values", "release_values"] {
        arguments.get(name).into_iter().for_each(|value| hide_by_key(value, screen));
    }
    let settings = arguments.get("set_values").into_iter().flat_map(Value::one_or_many);
    for (key, value) in settings.filter_map(|setting| setting.get("value")?.as_str()?.split_once('=')) {
        hide_by_key(&Value::map([(key, value)]), screen);
    }
    // Helm quotes an address whole when it cannot reach it.
    arguments
        .values()
        .filter_map(|value| hostwright_catalog::password_in(value.as_str()?))
        .for_each(|secret| screen.hide(secret));
}

pub(crate) fn hide_by_key(value: &Value, screen: &Screen) {
    value.as_list().unwrap_or_default().iter().for_each(|item| hide_by_key(item, screen));
    for (key, inner) in value.as_map().into_iter().flat_map(Map::iter) {
        let key = key.to_string().to_lowercase().replace(['-', '_'], "");
        match inner.as_str() {
            Some(text) if SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending)) => screen.hide_decrypted(text),
            _ => hide_by_key(inner, screen),
        }
    }
}
