//! Ansible Vault, formats 1.1 and 1.2: PBKDF2-SHA256 keys, AES-256 in counter mode, and an HMAC.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use aes::cipher::{KeyIvInit, StreamCipher};
use ring::rand::SecureRandom;
use ring::{hmac, pbkdf2};

use crate::mask::{Mask, Secrecy};
use crate::value::text::Mark;
use crate::{Error, ErrorKind, Pos, Result, Text, Value, yaml};

const MAGIC: &str = "$ANSIBLE_VAULT";
const ITERATIONS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const BLOCK: usize = 16;

/// YAML is read without the passwords at hand, so its `!vault` values wait here.
static UNOPENED: Mutex<Vec<Weak<Inline>>> = Mutex::new(Vec::new());

/// The passwords of a run, and what its output must not show.
#[derive(Default)]
pub struct Secrets {
    passwords: Vec<(String, Vec<u8>)>,
    pub mask: Mask,
}

impl Secrets {
    pub fn add(&mut self, label: &str, password: Vec<u8>) {
        self.passwords.push((label.to_owned(), password));
    }

    pub fn is_empty(&self) -> bool {
        self.passwords.is_empty()
    }

    /// Notes the values of a decrypted YAML file, or all the text of any other.
    pub(crate) fn remember_file(&self, text: &str) {
        match yaml::load(text) {
            Ok(data @ (Value::Map(_) | Value::List(_))) => self.remember(&data),
            _ => self.mask.add_file(text, Secrecy::Decrypted),
        }
    }

    /// Notes every `!vault` value that has been read and that a password opens. A host may hold one that no task uses.
    pub fn remember_inline_values(&self) {
        // Whoever comes meanwhile must not show anything before this is done.
        let mut unopened = crate::template::lock(&UNOPENED);
        unopened.drain(..).filter_map(|value| value.upgrade()).for_each(|value| _ = value.reveal(self));
    }

    /// Notes the strings and numbers in decrypted data, so that output masks them.
    pub fn remember(&self, value: &Value) {
        self.mask.add_value(value, Secrecy::Decrypted);
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.passwords.iter().map(|(label, _)| label)).finish()
    }
}

/// A `!vault` value.
pub struct Inline {
    ciphertext: String,
    pos: Pos,
    plaintext: OnceLock<Text>,
}

impl Inline {
    pub fn new(ciphertext: String, pos: Pos) -> Arc<Inline> {
        let value = Arc::new(Inline { ciphertext, pos, plaintext: OnceLock::new() });
        crate::template::lock(&UNOPENED).push(Arc::downgrade(&value));
        value
    }

    pub fn ciphertext(&self) -> &str {
        &self.ciphertext
    }

    pub fn pos(&self) -> &Pos {
        &self.pos
    }

    /// The inert plaintext, decrypted on first use.
    pub fn reveal(&self, secrets: &Secrets) -> Result<Text> {
        if let Some(text) = self.plaintext.get() {
            return Ok(text.clone());
        }
        let bytes = open(self.ciphertext.as_bytes(), secrets).map_err(|error| error.at(&self.pos))?;
        let text = String::from_utf8(bytes).map_err(|_| failure("the vault value is not UTF-8 text").at(&self.pos))?;
        let text = Text::marked(text, Mark::Decrypted);
        secrets.remember(&text.clone().into());
        Ok(self.plaintext.get_or_init(|| text).clone())
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::of_kind(ErrorKind::Vault, message)
}

fn without_bom(data: &[u8]) -> &[u8] {
    data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data)
}

pub fn is_encrypted(data: &[u8]) -> bool {
    without_bom(data).starts_with(MAGIC.as_bytes())
}

/// The vault id in a format 1.2 header.
pub fn label(data: &[u8]) -> Option<&str> {
    str::from_utf8(data).ok()?.lines().next()?.split(';').nth(3).map(str::trim)
}

/// Decrypts a whole file, trying every password.
pub fn decrypt(data: &[u8], secrets: &Secrets) -> Result<Vec<u8>> {
    let plaintext = open(data, secrets)?;
    if let Ok(text) = str::from_utf8(&plaintext) {
        secrets.remember_file(text);
    } else if !plaintext.contains(&0) {
        secrets.mask.add_file(&hostwright_ostext::from_bytes(&plaintext), Secrecy::Decrypted);
    }
    Ok(plaintext)
}

fn open(data: &[u8], secrets: &Secrets) -> Result<Vec<u8>> {
    let damaged = || failure("the vault data is damaged");
    let text = str::from_utf8(without_bom(data)).map_err(|_| damaged())?.trim_start();
    let (header, body) = text.split_once('\n').unwrap_or((text, ""));
    match header.split(';').map(str::trim).collect::<Vec<_>>()[..] {
        [MAGIC, "1.1" | "1.2", "AES256", ..] => {}
        [MAGIC, ..] => return Err(failure("only vault formats 1.1 and 1.2 with AES256 are supported")),
        _ => return Err(failure("the data is not vault encrypted")),
    }
    let body = hex::decode(body.split_whitespace().collect::<String>()).map_err(|_| damaged())?;
    let fields: Result<Vec<_>, _> = body.split(|byte| *byte == b'\n').map(hex::decode).collect();
    let [salt, tag, mut message] = <[Vec<u8>; 3]>::try_from(fields.map_err(|_| damaged())?).map_err(|_| damaged())?;
    if secrets.is_empty() {
        return Err(failure("the data is vault encrypted, and no vault password was given")
            .hint("pass --vault-password-file, --vault-id or --ask-vault-pass"));
    }
    let mut passwords: Vec<_> = secrets.passwords.iter().collect();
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

pub(crate) fn encrypt_with_salt(plaintext: &[u8], label: Option<&str>, password: &[u8], salt: &[u8]) -> Result<String> {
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
