//! The small age files that hold SOPS's data keys, and the identities that open them.

use std::io::Read;

use age::armor::ArmoredReader;
use age::{Decryptor, ssh, x25519};
use hostwright_lang::{Error, Result};
use rsa::pkcs1::{EncodeRsaPrivateKey, LineEnding};
use rsa::pkcs8::DecodePrivateKey;

const ARMOUR: &str = "-----BEGIN AGE ENCRYPTED FILE-----";
const VERSION: &str = "age-encryption.org/v1";

pub(super) type Identity = Box<dyn age::Identity>;

/// The identities in the text of a key file. No error quotes that text.
pub(super) fn identities(text: &str) -> Result<Vec<Identity>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with(ARMOUR) || text.starts_with(VERSION) {
        return Err(Error::new("it has a passphrase; decrypt it in SOPS_AGE_KEY_CMD"));
    } else if text.starts_with("-----BEGIN") {
        return Ok(vec![ssh_identity(&format!("{}\n", text.replace('\r', "")))?]);
    }
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let (keys, faults): (Vec<_>, Vec<_>) =
        lines.flat_map(str::split_whitespace).map(native_identity).partition(Result::is_ok);
    // A file may also hold keys of kinds that only other files need.
    (if keys.is_empty() { faults } else { keys }).into_iter().collect()
}

fn native_identity(word: &str) -> Result<Identity> {
    if word.starts_with("AGE-PLUGIN-") || word.starts_with("AGE-SECRET-KEY-PQ-") {
        return Err(Error::new("plugin and post-quantum keys are not supported"));
    }
    let identity: x25519::Identity = word.parse().map_err(|_| Error::new("it holds no valid AGE-SECRET-KEY-1"))?;
    Ok(Box::new(identity))
}

fn ssh_identity(pem: &str) -> Result<Identity> {
    // sops also takes an RSA key in PKCS #8, which the library does not.
    let converted = rsa::PrivateKey::from_pkcs8_pem(pem).ok().and_then(|key| key.to_pkcs1_pem(LineEnding::LF).ok());
    let pem = converted.as_ref().map_or(pem, |converted| converted.as_str());
    match ssh::Identity::from_buffer(pem.as_bytes(), None) {
        Ok(identity @ ssh::Identity::Unencrypted(_)) => Ok(Box::new(identity)),
        Ok(ssh::Identity::Encrypted(_) | ssh::Identity::Unsupported(ssh::UnsupportedKey::EncryptedSsh(_))) => {
            Err(Error::new("it has a passphrase"))
        }
        _ => Err(Error::new("it is not an Ed25519 or RSA key")),
    }
}

fn decryptor(armoured: &str) -> Option<Decryptor<impl Read>> {
    let text = armoured.trim_start();
    if !text.starts_with(ARMOUR) {
        return None;
    }
    Decryptor::new_buffered(ArmoredReader::new(text.as_bytes())).ok()
}

pub(super) fn is_age_file(armoured: &str) -> bool {
    decryptor(armoured).is_some()
}

/// The content, if this identity is a recipient and nothing was changed.
pub(super) fn open(armoured: &str, identity: &Identity) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    decryptor(armoured)?.decrypt(std::iter::once(&**identity)).ok()?.read_to_end(&mut content).ok()?;
    Some(content)
}
