//! Ansible Vault, formats 1.1 and 1.2: PBKDF2-SHA256 keys, AES-256 in counter mode, and an HMAC.

pub(crate) mod filters;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;

use aes::cipher::{KeyIvInit, StreamCipher};
pub use hostwright_lang::vault::{Decrypt, is_encrypted};
use hostwright_lang::vault::{MAGIC, no_password};
use hostwright_lang::{Error, ErrorKind, Result};
use ring::rand::SecureRandom;
use ring::{hmac, pbkdf2};

const ITERATIONS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const BLOCK: usize = 16;

/// Vault passwords, each with its vault id.
#[derive(Default)]
pub struct Passwords(Vec<(String, Vec<u8>)>);

impl Passwords {
    pub fn one(label: &str, password: Vec<u8>) -> Passwords {
        Passwords(vec![(label.to_owned(), password)])
    }

    pub fn add(&mut self, label: &str, password: Vec<u8>) {
        self.0.push((label.to_owned(), password));
    }
}

impl Decrypt for Passwords {
    fn decrypt(&self, vault: &[u8]) -> Result<Vec<u8>> {
        open(vault, self)
    }

    fn has_passwords(&self) -> bool {
        !self.0.is_empty()
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::of_kind(ErrorKind::Vault, message)
}

/// The vault id in a format 1.2 header.
pub fn label(data: &[u8]) -> Option<&str> {
    str::from_utf8(data).ok()?.lines().next()?.split(';').nth(3).map(str::trim)
}

/// Tries every password, beginning with those that have the header's vault id.
fn open(data: &[u8], passwords: &Passwords) -> Result<Vec<u8>> {
    let damaged = || failure("the vault data is damaged");
    let text = str::from_utf8(data).map_err(|_| damaged())?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).trim_start();
    let (header, body) = text.split_once('\n').unwrap_or((text, ""));
    match header.split(';').map(str::trim).collect::<Vec<_>>()[..] {
        [MAGIC, "1.1" | "1.2", "AES256", ..] => {}
        [MAGIC, ..] => return Err(failure("only vault formats 1.1 and 1.2 with AES256 are supported")),
        _ => return Err(failure("the data is not vault encrypted")),
    }
    let body = hex::decode(body.split_whitespace().collect::<String>()).map_err(|_| damaged())?;
    let fields: Result<Vec<_>, _> = body.split(|byte| *byte == b'\n').map(hex::decode).collect();
    let [salt, tag, mut message] = <[Vec<u8>; 3]>::try_from(fields.map_err(|_| damaged())?).map_err(|_| damaged())?;
    if !passwords.has_passwords() {
        return Err(no_password());
    }
    let mut passwords: Vec<_> = passwords.0.iter().collect();
    passwords.sort_by_key(|(known, _)| Some(known.as_str()) != label(text.as_bytes()));
    let keys = passwords
        .into_iter()
        .map(|(_, password)| Keys::derive(password, &salt))
        .find(|keys| hmac::verify(&keys.signing(), &message, &tag).is_ok())
        .ok_or_else(|| failure("decryption failed: the vault password is wrong, or the data was changed"))?;
    keys.apply(&mut message)?;
    let padding = usize::from(*message.last().ok_or_else(damaged)?);
    message.truncate(message.len().checked_sub(padding).ok_or_else(damaged)?);
    Ok(message)
}

/// Writes format 1.2 if there is a label other than `default`, and 1.1 otherwise.
pub fn encrypt(plaintext: &[u8], label: Option<&str>, password: &[u8]) -> Result<String> {
    let mut salt = [0; 32];
    ring::rand::SystemRandom::new().fill(&mut salt).map_err(|_| failure("the system gave no random bytes"))?;
    encrypt_with_salt(plaintext, label, password, &salt)
}

fn encrypt_with_salt(plaintext: &[u8], label: Option<&str>, password: &[u8], salt: &[u8]) -> Result<String> {
    let mut out = match label {
        Some(label) if label.contains([';', '\n']) => return Err(failure("a vault id cannot hold ';' or a newline")),
        None | Some("" | "default") => format!("{MAGIC};1.1;AES256\n"),
        Some(label) => format!("{MAGIC};1.2;AES256;{label}\n"),
    };
    let padding = BLOCK - plaintext.len() % BLOCK;
    let mut message = [plaintext, &vec![padding as u8; padding]].concat();
    let keys = Keys::derive(password, salt);
    keys.apply(&mut message)?;
    let tag = hmac::sign(&keys.signing(), &message);
    let body = hex::encode([salt, tag.as_ref(), &message].map(hex::encode).join("\n"));
    for line in body.as_bytes().chunks(80) {
        out += &String::from_utf8_lossy(line);
        out.push('\n');
    }
    Ok(out)
}

/// The cipher key, the signing key and the initial counter, in that order.
struct Keys([u8; 80]);

impl Keys {
    fn derive(password: &[u8], salt: &[u8]) -> Keys {
        let mut keys = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, salt, password, &mut keys);
        Keys(keys)
    }

    fn signing(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0[32..64])
    }

    fn apply(&self, message: &mut [u8]) -> Result<()> {
        let cipher = ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&self.0[..32], &self.0[64..]);
        cipher.map_err(|error| failure(error.to_string()))?.apply_keystream(message);
        Ok(())
    }
}
