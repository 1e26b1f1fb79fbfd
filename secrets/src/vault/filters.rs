//! The filters `vault` and `unvault`.

use hostwright_lang::plugin::{Call, Plugin, strict};
use hostwright_lang::{Error, Result, Value};

use super::{Decrypt, Passwords, encrypt, encrypt_with_salt, is_encrypted};

pub(crate) const FILTERS: &[Plugin] = &[
    strict("vault", "secret salt vault_id wrap_object", vault).reading_outside(),
    strict("unvault", "secret vault_id", unvault).reading_outside(),
];

fn vault(c: &Call<'_>) -> Result<Value> {
    c.context.note_impurity();
    let plaintext = hostwright_ostext::to_bytes(c.string()?);
    let password = c.need_text("secret")?;
    let label = c.text_or("vault_id", "filter_default");
    if c.flag("wrap_object") {
        return Err(Error::new("wrap_object is not supported"));
    }
    let sealed = match c.get("salt") {
        Some(salt) => encrypt_with_salt(&plaintext, Some(&label), password.as_bytes(), salt.to_string().as_bytes()),
        None => {
            c.context.scope().note_varying("a random salt");
            encrypt(&plaintext, Some(&label), password.as_bytes())
        }
    };
    Ok(sealed?.into())
}

fn unvault(c: &Call<'_>) -> Result<Value> {
    let sealed = c.string()?.as_bytes();
    if !is_encrypted(sealed) {
        return Ok(c.input.clone());
    }
    let plaintext = Passwords::one("", c.need_text("secret")?.as_bytes().to_vec()).decrypt(sealed)?;
    let text = hostwright_ostext::from_bytes(&plaintext).as_ref().into();
    c.context.options().secrets.remember(&text);
    Ok(text)
}
