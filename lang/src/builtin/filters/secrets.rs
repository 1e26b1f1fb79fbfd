//! Tells the mask of a secret, and applies the mask to text.

use crate::mask::{Found, Secrecy};
use crate::plugin::{Call, Plugin, strict};
use crate::{Error, Result, Value};

pub(super) const FILTERS: &[Plugin] = &[
    strict("register_secret", "* validation_action", register).reading_outside(),
    // What it leaves holds no secret, so it must not be taken for one.
    strict("mask_secrets", "mask_placeholder", mask).making_no_text(),
];

fn register(c: &Call<'_>) -> Result<Value> {
    if let Some(secret) = c.input.as_str().filter(|text| !text.trim().is_empty()) {
        c.context.mask().add(secret, Secrecy::Decrypted);
        return Ok(c.input.clone());
    }
    let complaint = Error::new("only text that is not blank can be registered as a secret");
    match &*c.text_or("validation_action", "error") {
        "ignore" => {}
        "warn" => c.context.warn(complaint),
        _ => return Err(complaint),
    }
    Ok(c.input.clone())
}

/// Secrets that touch or overlap get one placeholder.
fn mask(c: &Call<'_>) -> Result<Value> {
    // More secrets may be known next time.
    c.context.note_impurity();
    let (text, placeholder) = (c.string()?, c.text_or("mask_placeholder", "$REDACTED$"));
    let (mut masked, mut covered_to) = (String::new(), None);
    for Found { span, .. } in c.context.mask().find_in_value(text, Secrecy::Decrypted) {
        if covered_to.is_none_or(|end| span.start > end) {
            masked += &text[covered_to.unwrap_or(0)..span.start];
            masked += &placeholder;
        }
        covered_to = covered_to.max(Some(span.end));
    }
    masked += &text[covered_to.unwrap_or(0)..];
    Ok(masked.into())
}
