//! Opens the small age files that hold SOPS's data keys, with X25519, Ed25519 or RSA identities.
//!
//! The `age` crate would add some forty crates to the build. Every primitive here is one that SSH already brings.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use curve25519_dalek::MontgomeryPoint;
use hostwright_lang::{Error, Result};
use ring::{aead, digest, hmac};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use ssh_key::private::KeypairData;

const ARMOUR: &str = "-----BEGIN AGE ENCRYPTED FILE-----";
const VERSION: &str = "age-encryption.org/v1";
const PAYLOAD_NONCE: usize = 16;

pub(super) enum Identity {
    X25519([u8; 32]),
    /// With the public key in SSH's wire format.
    Ed25519([u8; 32], Vec<u8>),
    Rsa(Box<rsa::PrivateKey>),
}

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
    let decoded = bech32::decode(word).ok().filter(|_| word.starts_with("AGE-SECRET-KEY-1"));
    let secret = decoded.and_then(|(_, bytes)| bytes.try_into().ok());
    secret.map(Identity::X25519).ok_or_else(|| Error::new("it holds no valid AGE-SECRET-KEY-1"))
}

fn ssh_identity(pem: &str) -> Result<Identity> {
    let unusable = || Error::new("it is not an Ed25519 or RSA key");
    let Ok(key) = ssh_key::PrivateKey::from_openssh(pem) else {
        let key = rsa::PrivateKey::from_pkcs1_pem(pem).or_else(|_| rsa::PrivateKey::from_pkcs8_pem(pem));
        return key.map(|key| Identity::Rsa(key.into())).map_err(|_| unusable());
    };
    match key.key_data() {
        KeypairData::Ed25519(pair) => {
            let expanded = digest::digest(&digest::SHA512, &pair.private.to_bytes());
            let secret = *expanded.as_ref().first_chunk().ok_or_else(unusable)?;
            Ok(Identity::Ed25519(secret, key.public_key().to_bytes().map_err(|_| unusable())?))
        }
        KeypairData::Rsa(pair) => Ok(Identity::Rsa(Box::new(pair.try_into().map_err(|_| unusable())?))),
        _ if key.is_encrypted() => Err(Error::new("it has a passphrase")),
        _ => Err(unusable()),
    }
}

/// One recipient's wrapping of the file key.
struct Stanza {
    arguments: Vec<String>,
    body: Vec<u8>,
}

pub(super) struct File {
    stanzas: Vec<Stanza>,
    /// What `mac` signs.
    header: Vec<u8>,
    mac: Vec<u8>,
    payload: Vec<u8>,
}

impl File {
    /// `None` if the text is no armoured age file.
    pub(super) fn parse(armoured: &str) -> Option<File> {
        let inside = armoured.trim().strip_prefix(ARMOUR)?.strip_suffix("-----END AGE ENCRYPTED FILE-----")?;
        let bytes = BASE64_STANDARD.decode(inside.split_whitespace().collect::<String>()).ok()?;
        let (header, rest) = bytes.split_at(bytes.windows(5).position(|window| window == b"\n--- ")? + 4);
        let (mac, payload) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
        let stanza = |text: &str| {
            let (arguments, body) = text.split_once('\n')?;
            let body = BASE64_STANDARD_NO_PAD.decode(body.replace('\n', "")).ok()?;
            Some(Stanza { arguments: arguments.split(' ').map(str::to_owned).collect(), body })
        };
        let listed = str::from_utf8(header).ok()?.strip_prefix(VERSION)?.strip_suffix("---")?;
        Some(File {
            stanzas: listed.split("\n-> ").skip(1).map(stanza).collect::<Option<_>>()?,
            header: header.to_vec(),
            mac: BASE64_STANDARD_NO_PAD.decode(mac.trim_ascii()).ok()?,
            payload: payload.to_vec(),
        })
    }

    /// The content, if this identity is a recipient and nothing was changed. A data key fits in one chunk.
    pub(super) fn open(&self, identity: &Identity) -> Option<Vec<u8>> {
        let file_key = self.stanzas.iter().find_map(|stanza| identity.unwrap(stanza))?;
        let signing = hmac::Key::new(hmac::HMAC_SHA256, &derive(&file_key, &[], "header"));
        hmac::verify(&signing, &self.header, &self.mac).ok()?;
        let (nonce, chunk) = self.payload.split_at_checked(PAYLOAD_NONCE)?;
        unseal(&derive(&file_key, nonce, "payload"), true, chunk)
    }
}

impl Identity {
    fn unwrap(&self, stanza: &Stanza) -> Option<Vec<u8>> {
        let kind = stanza.arguments.first()?.as_str();
        let label = format!("{VERSION}/{kind}");
        let (secret, tweak) = match (self, kind) {
            (Identity::X25519(secret), "X25519") => (secret, None),
            (Identity::Ed25519(secret, public), "ssh-ed25519") => (secret, Some(derive(&[], public, &label))),
            (Identity::Rsa(key), "ssh-rsa") => {
                return key.decrypt(rsa::Oaep::<sha2::Sha256>::new_with_label(label.as_bytes()), &stanza.body).ok();
            }
            _ => return None,
        };
        let share: [u8; 32] = BASE64_STANDARD_NO_PAD.decode(stanza.arguments.last()?).ok()?.try_into().ok()?;
        let shared = [*secret].into_iter().chain(tweak).fold(MontgomeryPoint(share), MontgomeryPoint::mul_clamped);
        let salt = [share, MontgomeryPoint::mul_base_clamped(*secret).0].concat();
        unseal(&derive(&shared.0, &salt, &label), false, &stanza.body).filter(|_| shared.0 != [0; 32])
    }
}

/// HKDF-SHA256, for one block.
fn derive(secret: &[u8], salt: &[u8], label: &str) -> [u8; 32] {
    let sign = |key: &[u8], data: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data);
    let mut key = [0; 32];
    key.copy_from_slice(sign(sign(salt, secret).as_ref(), &[label.as_bytes(), &[1]].concat()).as_ref());
    key
}

fn unseal(key: &[u8; 32], is_last_chunk: bool, sealed: &[u8]) -> Option<Vec<u8>> {
    let key = aead::LessSafeKey::new(aead::UnboundKey::new(&aead::CHACHA20_POLY1305, key).ok()?);
    let mut nonce = [0; aead::NONCE_LEN];
    nonce[aead::NONCE_LEN - 1] = is_last_chunk.into();
    let mut sealed = sealed.to_vec();
    Some(key.open_in_place(aead::Nonce::assume_unique_for_key(nonce), aead::Aad::empty(), &mut sealed).ok()?.to_vec())
}
