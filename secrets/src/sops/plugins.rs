//! `community.sops`: its lookup and its `decrypt` filter.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostwright_lang::plugin::{Call, Plugin, each, strict};
use hostwright_lang::{Error, Map, Result, Source, Value, find_file};

use super::keys::option_names;
use super::{Format, Request, decrypt};

/// These choose the `sops` program or serve other kinds of key, and change nothing in what age decrypts.
const IDLE_OPTIONS: [&str; 10] = [
    "sops_binary",
    "config_path",
    "enable_local_keyservice",
    "keyservice",
    "aws_profile",
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
    "gcp_oauth_access_token",
    "gcp_kms_client_type",
];

pub(crate) const LOOKUPS: &[Plugin] = &[strict(
    "sops",
    "rstrip base64 input_type output_type empty_on_not_exist extract register_result_as_secret **",
    |c| {
        let mut keys = keys(c)?;
        for option in option_names() {
            let variable = c.context.optional_variable(&format!("sops_{option}"))?;
            if let Some(value) = variable
                && !keys.contains_key(option)
            {
                keys.insert(option, value);
            }
        }
        each(c, |name| Ok(vec![look_up(c, name, &keys)?]))
    },
)];

pub(crate) const FILTERS: &[Plugin] =
    &[strict("decrypt", "input_type output_type sops_binary rstrip decode_output register_result_as_secret **", |c| {
        let (input, output) = (format(c, "input_type", Format::Yaml)?, format(c, "output_type", Format::Yaml)?);
        let request = Request { input, output, extract: None, keys: &keys(c)? };
        let plain = finished(c, decrypt(&c.text(), &request, c.context.options())?);
        if c.flag_or("decode_output", true) { text(plain) } else { Ok(Value::Bytes(plain.into())) }
    })
    .reading_outside()];

fn keys(c: &Call<'_>) -> Result<Map> {
    let known = || option_names().chain(IDLE_OPTIONS);
    match c.rest.named.keys().find(|name| !known().any(|known| name.as_str() == Some(known))) {
        Some(name) => Err(Error::new(format!("there is no argument {name:?}"))
            .suggesting(&name.to_string(), move || known().map(str::to_owned).collect())),
        None => Ok(c.rest.named.iter().filter(|(_, value)| !matches!(value, Value::Omit)).collect()),
    }
}

fn format(c: &Call<'_>, option: &str, default: Format) -> Result<Format> {
    c.get(option).map_or(Ok(default), |name| Format::named(&name.to_string()).map_err(|error| error.context(option)))
}

fn look_up(c: &Call<'_>, name: &str, keys: &Map) -> Result<Value> {
    let path = match find_file(&c.context.search_path(), "files", name) {
        Err(_) if c.flag("empty_on_not_exist") => return Ok("".into()),
        found => found?,
    };
    let (input, output) = (format(c, "input_type", Format::of(&path))?, format(c, "output_type", Format::of(&path))?);
    let request = Request { input, output, extract: c.get("extract").and_then(Value::as_str), keys };
    let secrets = &c.context.options().secrets;
    let plain = decrypt(&Source::read(&path, secrets)?.text, &request, c.context.options());
    let plain = finished(c, plain.map_err(|error| error.context(path.display()))?);
    if !c.flag("base64") {
        return text(plain).map_err(|error| error.context(name));
    }
    let encoded = BASE64_STANDARD.encode(plain).into();
    secrets.remember(&encoded);
    Ok(encoded)
}

/// The encrypted values are masked in any case. `register_result_as_secret` adds the rest of the text.
fn finished(c: &Call<'_>, mut plain: Vec<u8>) -> Vec<u8> {
    if c.flag_or("rstrip", true) {
        plain.truncate(plain.trim_ascii_end().len());
    }
    if c.flag("register_result_as_secret") {
        c.context.options().secrets.remember(&Value::Bytes(plain.as_slice().into()));
    }
    plain
}

fn text(plain: Vec<u8>) -> Result<Value> {
    let not_text = |_| Error::new("it is not UTF-8 text").hint("use the lookup's base64=true, with rstrip=false");
    Ok(String::from_utf8(plain).map_err(not_text)?.into())
}
