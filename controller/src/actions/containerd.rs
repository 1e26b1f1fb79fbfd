//! `containerd`: its passwords lie deep in its arguments, where the catalog does not look for secrets.

use hostwright_lang::{Map, Value};

use crate::report::Screen;

const SECRET_KEYS: [&str; 4] = ["password", "auth", "identitytoken", "authorization"];

/// It comes before binding, whose errors quote what they refuse.
pub(super) fn hide_credentials(arguments: &Map, screen: &Screen) {
    for (key, value) in arguments.iter() {
        for value in value.one_or_many() {
            match crate::catalog::coerce::mapping(value) {
                _ if matches!(value, Value::Null) => {}
                Ok(inner) if value.as_map().is_some() || !is_secret(key) => hide_credentials(&inner, screen),
                _ if is_secret(key) => screen.hide(&value.to_string()),
                _ => {}
            }
        }
    }
}

fn is_secret(key: &Value) -> bool {
    SECRET_KEYS.contains(&key.to_string().to_lowercase().as_str())
}
