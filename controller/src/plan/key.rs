//! A plan's key. It is random, and the plan holds it only wrapped in what `apply` needs anyway.

use std::num::NonZeroU32;

use hostwright_lang::{Error, Result};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{aead, hmac, pbkdf2};
use serde::{Deserialize, Serialize};

pub(super) const KEY_VARIABLE: &str = "HOSTWRIGHT_PLAN_KEY";
const KEY_BYTES: usize = 32;
const SEAL_BYTES: usize = 12;
/// Ten times what a vault costs a guess.
const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

pub(super) struct Key {
    bytes: [u8; KEY_BYTES],
    signing: hmac::Key,
}

/// Stands for some data. Equal data have equal seals, and without the key a seal says nothing more.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Seal(String);

#[derive(Serialize, Deserialize)]
pub(super) struct Wrapped(String);

/// The controller's part in opening a plan.
pub(crate) struct Credentials {
    /// The key's variable, or else the vault passwords. Empty if there are neither.
    secret: Vec<u8>,
    pub(super) is_variable: bool,
}

/// The same, made slow to guess.
pub(super) struct Stretched(hmac::Key);

impl Credentials {
    pub(crate) fn new(vault_passwords: &[String]) -> Self {
        match std::env::var_os(KEY_VARIABLE).filter(|value| !value.is_empty()) {
            Some(value) => Self { secret: value.as_encoded_bytes().trim_ascii().to_vec(), is_variable: true },
            None => Self::of_vault(vault_passwords),
        }
    }

    pub(super) fn of_vault(passwords: &[String]) -> Self {
        let distinct = std::collections::BTreeSet::from_iter(passwords.iter().map(String::as_str));
        Self { secret: Vec::from_iter(distinct).join("\0").into_bytes(), is_variable: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.secret.is_empty()
    }

    pub(super) fn stretched(&self, plan_id: &str) -> Stretched {
        let mut bytes = [0; KEY_BYTES];
        if !self.is_empty() {
            pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, plan_id.as_bytes(), &self.secret, &mut bytes);
        }
        Stretched(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
    }
}

impl Stretched {
    /// Wraps a key, or unwraps it. No pad is used twice, since each plan has an id of its own.
    fn cross(&self, machine_key: &[u8], mut bytes: [u8; KEY_BYTES]) -> [u8; KEY_BYTES] {
        let pad = hmac::sign(&self.0, machine_key);
        bytes.iter_mut().zip(pad.as_ref()).for_each(|(byte, pad)| *byte ^= pad);
        bytes
    }

    pub(super) fn wrap(&self, key: &Key, machine_key: &[u8]) -> Wrapped {
        Wrapped(hex::encode(self.cross(machine_key, key.bytes)))
    }

    pub(super) fn unwrap(&self, wrapped: &Wrapped, machine_key: &[u8], check: &Seal) -> Option<Key> {
        let bytes = hex::decode(&wrapped.0).ok()?.try_into().ok()?;
        Some(Key::of(self.cross(machine_key, bytes))).filter(|key| key.check() == *check)
    }
}

impl Key {
    pub(super) fn random() -> Result<Self> {
        Ok(Self::of(random_bytes()?))
    }

    fn of(bytes: [u8; KEY_BYTES]) -> Self {
        Self { bytes, signing: hmac::Key::new(hmac::HMAC_SHA256, &bytes) }
    }

    pub(super) fn seal(&self, data: impl AsRef<[u8]>) -> Seal {
        Seal(hex::encode(&hmac::sign(&self.signing, data.as_ref()).as_ref()[..SEAL_BYTES]))
    }

    /// Each `subject` has a key of its own, and must be used once.
    pub(super) fn encrypt(&self, subject: &str, mut data: Vec<u8>) -> Option<String> {
        let nonce = aead::Nonce::assume_unique_for_key([0; aead::NONCE_LEN]);
        self.cipher(subject)?.seal_in_place_append_tag(nonce, aead::Aad::empty(), &mut data).ok()?;
        Some(hex::encode(data))
    }

    pub(super) fn decrypt(&self, subject: &str, text: &str) -> Option<Vec<u8>> {
        let (nonce, mut data) = (aead::Nonce::assume_unique_for_key([0; aead::NONCE_LEN]), hex::decode(text).ok()?);
        Some(self.cipher(subject)?.open_in_place(nonce, aead::Aad::empty(), &mut data).ok()?.to_vec())
    }

    fn cipher(&self, subject: &str) -> Option<aead::LessSafeKey> {
        // Not by `signing`, whose results the plan shows.
        let bytes = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA384, &self.bytes), subject.as_bytes());
        aead::UnboundKey::new(&aead::CHACHA20_POLY1305, &bytes.as_ref()[..KEY_BYTES]).ok().map(aead::LessSafeKey::new)
    }

    /// Tells this key from what a wrong credential unwraps.
    pub(super) fn check(&self) -> Seal {
        self.seal("the key of a plan")
    }
}

pub(super) fn random_bytes<const COUNT: usize>() -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::new("the system gives no random numbers"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_opens_only_with_its_passwords_its_plan_and_its_machine() {
        let vault =
            |passwords: &[&str]| Credentials::of_vault(&Vec::from_iter(passwords.iter().map(|one| one.to_string())));
        let key = Key::random().unwrap();
        let wrapped = vault(&["a", "b"]).stretched("id").wrap(&key, b"machine");
        let opens = |passwords, id, machine: &[u8]| {
            let found = vault(passwords).stretched(id).unwrap(&wrapped, machine, &key.check());
            found.is_some_and(|found| found.seal("data") == key.seal("data"))
        };
        assert!(opens(&["b", "a", "a"], "id", b"machine"));
        assert!(!opens(&["a"], "id", b"machine"));
        assert!(!opens(&[], "id", b"machine"));
        assert!(!opens(&["a", "b"], "other", b"machine"));
        assert!(!opens(&["a", "b"], "id", b"other"));
    }
}
