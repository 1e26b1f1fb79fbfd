//! Which of `plan`'s options its file keeps. Secrets stay out, and `apply` must be given them again.

use hostwright_common::fault::Outcome;
use hostwright_common::paths;
use hostwright_lang::{Map, Value, json};
use hostwright_ostext::from_os;

use super::run::Loaded;
use super::session::read_extra_vars;
use super::words::Word;
use crate::plan::{Draft, Setup, texts_in};
use crate::secret_names::{find_login, is_named_as_secret};

/// They say how a run is shown, and not what it does.
const NOT_KEPT: [&str; 6] = ["check", "exit-on-change", "live", "report", "show-secrets", "verbose"];

/// Also masks what it leaves out.
pub(super) fn setup_of(loaded: &Loaded, words: Vec<Word>, drafts: &[&Draft]) -> Outcome<Setup> {
    let (session, mut options, mut withheld) = (&loaded.session, Vec::new(), Vec::new());
    let is_known_secret =
        |text: &str| session.screen.has_secret(text.as_bytes()) || drafts.iter().any(|draft| draft.has_hidden(text));
    for Word { name, value } in words.into_iter().filter(|word| !NOT_KEPT.contains(&word.name.as_str())) {
        let value = match value {
            Some(given) if name == "extra-vars" && !given.starts_with('@') && !given.trim().is_empty() => {
                let all = read_extra_vars(&given, &session.project.files)?;
                let (secret, open): (Map, Map) = all
                    .iter()
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .partition(|(name, value)| is_secret(&name.to_string(), value, &is_known_secret));
                for (name, value) in secret.iter() {
                    texts_in(value).iter().for_each(|text| session.screen.hide_decrypted(text));
                    withheld.push(name.to_string());
                }
                Some(if secret.is_empty() { given } else { json::dump(&open.into(), None, false)? })
            }
            Some(given) if session.screen.has_secret(given.as_bytes()) && name.starts_with("ssh-") => continue,
            other => other.map(|given| from_project(&given)),
        };
        options.push(Word { name, value }.text());
    }
    let playbooks = loaded.arguments.playbooks.iter().map(|path| from_project(&from_os(path))).collect();
    Ok(Setup { playbooks, options, withheld })
}

/// Another job has its checkout in another folder.
fn from_project(value: &str) -> String {
    let root = format!("{}/", from_os(paths::absolute(".".as_ref())));
    match value.strip_prefix('@') {
        Some(file) => format!("@{}", file.strip_prefix(&root).unwrap_or(file)),
        None => value.strip_prefix(&root).unwrap_or(value).to_owned(),
    }
}

fn is_secret(name: &str, value: &Value, is_known_secret: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::Map(map) => {
            is_named_as_secret(name)
                || map.iter().any(|(name, member)| is_secret(&name.to_string(), member, is_known_secret))
        }
        Value::List(items) => items.iter().any(|item| is_secret(name, item, is_known_secret)),
        _ if value.is_null() || value.to_string().is_empty() || is_switch(value) => false,
        _ => {
            is_named_as_secret(name) || find_login(&value.to_string()).is_some() || is_known_secret(&value.to_string())
        }
    }
}

fn is_switch(value: &Value) -> bool {
    ["true", "false", "yes", "no"].contains(&value.to_string().to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_withheld_by_its_name_or_its_shape() {
        for (name, value, expected) in [
            ("db_password", Value::from("x"), true),
            ("dbPassword", "x".into(), true),
            ("mysql_pwd", "x".into(), true),
            ("dbpass", "x".into(), true),
            ("API_KEY", "x".into(), true),
            ("ansible_become_pass", "x".into(), true),
            ("dsn", "postgres://app:x@db/app".into(), true),
            ("db", Value::map([("user", "app"), ("token", "x")]), true),
            ("anything", "known".into(), true),
            ("ssh_password_login", "no".into(), false),
            ("ssh_key_type", "ed25519".into(), false),
            ("vault_password_file", "/a".into(), false),
            ("keyboard", "de".into(), false),
            ("bypass", "x".into(), false),
            ("remote", "ssh://git@host/a:b".into(), false),
        ] {
            assert_eq!(is_secret(name, &value, &|text| text == "known"), expected, "{name}");
        }
    }
}
