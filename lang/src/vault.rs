//! What the language knows of Ansible Vault: how a vault looks, and that its plaintext is secret.
//!
//! The format and the passwords are behind [`Decrypt`].

use crate::mask::{Mask, Secrecy};
use crate::sync::lock;
use crate::value::inline_vault::{InlineVault, UNOPENED};
use crate::{Error, ErrorKind, Result, Text, Value, yaml};

/// Starts every vault.
pub const MAGIC: &str = "$ANSIBLE_VAULT";

pub fn is_encrypted(data: &[u8]) -> bool {
    data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data).starts_with(MAGIC.as_bytes())
}

/// The error for a vault in a run that has no password.
pub fn no_password() -> Error {
    Error::of_kind(ErrorKind::Vault, "the data is vault encrypted, and no vault password was given")
        .hint("pass --vault-password-file, --vault-id or --ask-vault-pass")
}

/// Opens vaults.
pub trait Decrypt: Send + Sync {
    fn decrypt(&self, vault: &[u8]) -> Result<Vec<u8>>;
    fn has_passwords(&self) -> bool;
}

/// What opens a run's vaults, and what its output must not show. The default opens none.
#[derive(Default)]
pub struct Secrets {
    passwords: Option<Box<dyn Decrypt>>,
    pub mask: Mask,
}

impl Secrets {
    pub fn new(passwords: impl Decrypt + 'static) -> Secrets {
        Secrets { passwords: Some(Box::new(passwords)), mask: Mask::default() }
    }

    pub fn has_passwords(&self) -> bool {
        self.passwords.as_ref().is_some_and(|passwords| passwords.has_passwords())
    }

    fn open(&self, vault: &[u8]) -> Result<Vec<u8>> {
        self.passwords.as_ref().ok_or_else(no_password)?.decrypt(vault)
    }

    /// Decrypts a whole file, and notes what it holds.
    pub fn decrypt(&self, vault: &[u8]) -> Result<Vec<u8>> {
        let plaintext = self.open(vault)?;
        if let Ok(text) = str::from_utf8(&plaintext) {
            self.remember_file(text);
        } else if !plaintext.contains(&0) {
            self.mask.add_file(&hostwright_ostext::from_bytes(&plaintext), Secrecy::Decrypted);
        }
        Ok(plaintext)
    }

    /// The inert plaintext of a `!vault` value, decrypted on first use.
    pub(crate) fn reveal(&self, value: &InlineVault) -> Result<Text> {
        if let Some(text) = value.plaintext.get() {
            return Ok(text.clone());
        }
        let bytes = self.open(value.ciphertext().as_bytes()).map_err(|error| error.at(value.pos()))?;
        let not_text = |_| Error::of_kind(ErrorKind::Vault, "the vault value is not UTF-8 text").at(value.pos());
        let text = Text::decrypted(String::from_utf8(bytes).map_err(not_text)?, value.ciphertext());
        self.remember(&text.clone().into());
        Ok(value.plaintext.get_or_init(|| text).clone())
    }

    /// Notes the strings and numbers in decrypted data, so that output masks them.
    pub fn remember(&self, value: &Value) {
        self.mask.add_value(value, Secrecy::Decrypted);
    }

    /// Notes the values of a decrypted YAML file, or all the text of any other.
    pub fn remember_file(&self, text: &str) {
        match yaml::load(text) {
            Ok(data @ (Value::Map(_) | Value::List(_))) => self.remember(&data),
            _ => self.mask.add_file(text, Secrecy::Decrypted),
        }
    }

    /// Notes every `!vault` value that has been read and that a password opens. A host may hold one that no task uses.
    pub fn remember_inline_values(&self) {
        // Whoever comes meanwhile must not show anything before this is done.
        let mut unopened = lock(&UNOPENED);
        for value in unopened.drain(..).filter_map(|value| value.upgrade()) {
            // One that no password opens is an error only where it is used.
            let _ = self.reveal(&value);
        }
    }
}
