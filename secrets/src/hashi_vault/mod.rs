//! The lookups of `community.hashi_vault` that read secrets.
//!
//! `options` gathers what says where Vault is and how to log in, `server` sends requests, and `session` keeps one
//! login for all hosts. Secrets are read anew at each use, as Ansible reads them.

mod options;
mod server;
mod session;

use std::sync::Arc;

use hostwright_lang::plugin::{Call, Plugin, each};
use hostwright_lang::{Error, Map, Result, Value};

use options::Options;
use session::Sessions;

type Lookup = fn(&Sessions, &Call<'_>) -> Result<Value>;

const LOOKUPS: [(&str, Lookup); 4] =
    [("hashi_vault", hashi_vault), ("vault_read", vault_read), ("vault_kv1_get", kv1_get), ("vault_kv2_get", kv2_get)];

pub(crate) fn lookups() -> [Plugin; 4] {
    let sessions = Arc::new(Sessions::default());
    LOOKUPS.map(|(name, lookup)| {
        let sessions = sessions.clone();
        Plugin::from_closure(name, "**", move |call| lookup(&sessions, call)).with_effects()
    })
}

fn hashi_vault(sessions: &Sessions, c: &Call<'_>) -> Result<Value> {
    each(c, |term| by_term(sessions, c, term))
}

fn vault_read(sessions: &Sessions, c: &Call<'_>) -> Result<Value> {
    let options = Options::new(c, Map::new(), &[])?;
    each(c, |path| Ok(vec![read(sessions, &options, path, None)?]))
}

fn kv1_get(sessions: &Sessions, c: &Call<'_>) -> Result<Value> {
    let options = Options::new(c, Map::new(), &["engine_mount_point"])?;
    let mount = options.text("engine_mount_point")?.unwrap_or_else(|| "kv".into());
    each(c, |path| {
        let raw = read(sessions, &options, &format!("{mount}/{path}"), None)?;
        let mut metadata = raw.as_map().cloned().unwrap_or_default();
        let data = metadata.remove("data").unwrap_or_default();
        Ok(vec![entry(raw, data.clone(), data, metadata.into())])
    })
}

fn kv2_get(sessions: &Sessions, c: &Call<'_>) -> Result<Value> {
    let options = Options::new(c, Map::new(), &["engine_mount_point", "version"])?;
    let mount = options.text("engine_mount_point")?.unwrap_or_else(|| "secret".into());
    each(c, |path| {
        let raw = read(sessions, &options, &format!("{mount}/data/{path}"), options.number("version")?)?;
        let not_versioned = || Error::new(format!("'{mount}' is no KV store of version 2"));
        let (secret, metadata) = versioned(&raw).ok_or_else(not_versioned)?;
        Ok(vec![entry(raw.clone(), raw.get("data").into(), secret.clone(), metadata.clone())])
    })
}

fn entry(raw: Value, data: Value, secret: Value, metadata: Value) -> Value {
    Value::map([("raw", raw), ("data", data), ("secret", secret), ("metadata", metadata)])
}

/// The secret and its metadata, in an answer from a store of version 2.
fn versioned(answer: &Value) -> Option<(&Value, &Value)> {
    answer.get("data").and_then(|data| data.get("data").zip(data.get("metadata")))
}

fn secret_in(answer: &Value) -> Option<&Value> {
    versioned(answer).map(|(secret, _)| secret).or(answer.get("data"))
}

fn read(sessions: &Sessions, options: &Options<'_>, path: &str, version: Option<u64>) -> Result<Value> {
    let answer = sessions.read(options, path, version)?;
    for secret in [secret_in(&answer), answer.get("auth").and_then(|auth| auth.get("client_token"))].iter().flatten() {
        options.context.options().secrets.remember(secret);
    }
    Ok(answer)
}

/// A term such as `secret/data/app:password auth_method=approle`. No error quotes it, since it may hold a token.
fn by_term(sessions: &Sessions, c: &Call<'_>, term: &str) -> Result<Vec<Value>> {
    let mut written = Map::new();
    for (index, word) in term.split_whitespace().enumerate() {
        // The `=` of a path's query names no option.
        let pair =
            word.split_once('=').filter(|(name, _)| !name.contains('?')).or((index == 0).then_some(("secret", word)));
        let (name, value) =
            pair.ok_or_else(|| Error::new(format!("word {} of the term is not NAME=VALUE", index + 1)))?;
        if written.insert(name, value).is_some() {
            return Err(Error::new(format!("the term gives '{name}' twice")));
        }
    }
    let options = Options::new(c, written, &["secret", "return_format"])?;
    let wanted = options.text("secret")?.ok_or_else(|| Error::new("the term names no secret"))?;
    let (path, field) = wanted.rsplit_once(':').unwrap_or((&wanted, ""));
    let answer = read(sessions, &options, path, None)?;
    let secret = secret_in(&answer).and_then(Value::as_map).cloned().unwrap_or_default();
    match options.text("return_format")?.as_deref().unwrap_or("dict") {
        "raw" => Ok(vec![answer]),
        "values" => Ok(secret.values().cloned().collect()),
        "dict" if field.is_empty() => Ok(vec![secret.into()]),
        "dict" => secret.get(field).map(|value| vec![value.clone()]).ok_or_else(|| {
            let fields = secret.keys().map(Value::to_string).collect();
            Error::new(format!("the secret '{path}' has no field '{field}'")).suggesting(field, move || fields)
        }),
        other => Err(Error::new(format!("return_format is dict, values or raw, not '{other}'"))),
    }
}
