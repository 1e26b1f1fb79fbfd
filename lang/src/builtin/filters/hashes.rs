//! Digests and password hashes.

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::plugin::{Call, Plugin, strict};
use crate::python::random::Random;
use crate::{Error, Result, Value};

const CRYPT_ALPHABET: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";
const MAX_ROUNDS: i128 = 10_000_000;

pub(super) const FILTERS: &[Plugin] = &[
    strict("hash", "hashtype", |c| hex_digest(c, &c.text_or("hashtype", "sha1"))),
    strict("checksum sha1", "", |c| hex_digest(c, "sha1")),
    strict("md5", "", |c| hex_digest(c, "md5")),
    strict("to_uuid", "namespace", |c| {
        let namespace = hex::decode(c.text_or("namespace", ANSIBLE_NAMESPACE).replace('-', "")).ok();
        let namespace =
            namespace.filter(|bytes| bytes.len() == 16).ok_or_else(|| Error::new("the namespace is not a UUID"))?;
        let mut id = digest("sha1", &[&namespace, &*hostwright_ostext::to_bytes(&c.text())].concat())?;
        (id[6], id[8]) = (id[6] & 0x0f | 0x50, id[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&id[part])).join("-").into())
    }),
    strict("password_hash", "hashtype salt salt_size rounds ident", |c| {
        c.context.note_impurity();
        if c.get("salt").is_none() {
            c.context.scope().note_varying("a random salt");
        }
        let scheme = Scheme::named(&c.text_or("hashtype", "sha512"))?;
        let size = c.get("salt_size").map(|_| c.need_int("salt_size")).transpose()?;
        let salt = c.get("salt").map_or_else(|| scheme.salt(size), |salt| Ok(salt.to_string()))?;
        let rounds = c.get("rounds").map(|_| c.need_int("rounds")).transpose()?;
        Ok(scheme.hash(&c.text(), &salt, rounds, &c.text_or("ident", "2b"))?.into())
    }),
];

pub(in crate::builtin) fn digest(algorithm: &str, data: &[u8]) -> Result<Vec<u8>> {
    Ok(match algorithm.to_lowercase().as_str() {
        "md5" => Md5::digest(data).to_vec(),
        "sha1" => ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, data).as_ref().to_vec(),
        "sha224" => Sha224::digest(data).to_vec(),
        "sha256" => Sha256::digest(data).to_vec(),
        "sha384" => Sha384::digest(data).to_vec(),
        "sha512" => Sha512::digest(data).to_vec(),
        _ => {
            return Err(Error::unsupported(format!("the hash '{algorithm}' is not supported"))
                .hint("use md5, sha1, sha224, sha256, sha384 or sha512"));
        }
    })
}

fn hex_digest(c: &Call<'_>, algorithm: &str) -> Result<Value> {
    Ok(hex::encode(digest(algorithm, &hostwright_ostext::to_bytes(&c.text()))?).into())
}

/// A `crypt(3)` scheme.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::builtin) enum Scheme {
    Md5,
    Sha256,
    Sha512,
    Bcrypt,
}

impl Scheme {
    pub(in crate::builtin) fn named(name: &str) -> Result<Scheme> {
        match name.trim_end_matches("_crypt") {
            "md5" => Ok(Scheme::Md5),
            "sha256" => Ok(Scheme::Sha256),
            "sha512" => Ok(Scheme::Sha512),
            "bcrypt" | "blowfish" => Ok(Scheme::Bcrypt),
            _ => Err(Error::unsupported(format!("the scheme '{name}' is not supported"))
                .hint("use sha512, sha256, bcrypt or md5")),
        }
    }

    fn salt_size(self) -> usize {
        match self {
            Scheme::Md5 => 8,
            Scheme::Sha256 | Scheme::Sha512 => 16,
            Scheme::Bcrypt => 22,
        }
    }

    pub(in crate::builtin) fn salt(self, size: Option<i128>) -> Result<String> {
        Random::new(None)?.text(CRYPT_ALPHABET, size.map_or(self.salt_size(), crate::python::count))
    }

    /// The default rounds are passlib's.
    pub(in crate::builtin) fn hash(
        self,
        password: &str,
        salt: &str,
        rounds: Option<i128>,
        ident: &str,
    ) -> Result<String> {
        if salt.len() > self.salt_size() || !salt.chars().all(|c| CRYPT_ALPHABET.contains(c)) {
            return Err(Error::new(format!(
                "the salt must be at most {} letters, digits, dots and slashes",
                self.salt_size()
            )));
        }
        let (password, bad_rounds) = (password.as_bytes(), || Error::new("the number of rounds is out of range"));
        let (id, default_rounds) = match self {
            Scheme::Md5 => return Ok(format!("$1${salt}${}", md5_crypt(password, salt.as_bytes()))),
            Scheme::Bcrypt => return bcrypt(password, salt, rounds.unwrap_or(12), ident),
            Scheme::Sha256 => (5, 535_000),
            Scheme::Sha512 => (6, 656_000),
        };
        let rounds = Some(rounds.unwrap_or(default_rounds))
            .filter(|rounds| (0..=MAX_ROUNDS).contains(rounds))
            .ok_or_else(bad_rounds)?;
        let params = sha_crypt::Params::new(rounds as u32).map_err(|_| bad_rounds())?;
        // The digest is written in groups of three bytes, taken a third of its length apart and in rotating order.
        let encoded = if self == Scheme::Sha512 {
            let order = (0..21).flat_map(|group| [2, 1, 0].map(|place| group + (place + group) % 3 * 21));
            crypt_base64(&sha_crypt::sha512_crypt(password, salt.as_bytes(), params), order.chain([63]))
        } else {
            let order = (0..10).flat_map(|group| [2, 1, 0].map(|place| group + (place + group * 2) % 3 * 10));
            crypt_base64(&sha_crypt::sha256_crypt(password, salt.as_bytes(), params), order.chain([30, 31]))
        };
        Ok(format!(
            "${id}${}{salt}${encoded}",
            if rounds == 5000 { String::new() } else { format!("rounds={rounds}$") }
        ))
    }
}

/// Six bits to a character, least significant first.
fn crypt_base64(digest: &[u8], order: impl IntoIterator<Item = usize>) -> String {
    let bits: Vec<u8> = order.into_iter().flat_map(|at| (0..8).map(move |bit| digest[at] >> bit & 1)).collect();
    let character =
        |bits: &[u8]| CRYPT_ALPHABET.as_bytes()[bits.iter().rfold(0, |code, bit| code << 1 | usize::from(*bit))];
    bits.chunks(6).map(character).map(char::from).collect()
}

fn md5_crypt(password: &[u8], salt: &[u8]) -> String {
    let mut seed = [password, b"$1$", salt].concat();
    seed.extend(Md5::digest([password, salt, password].concat()).iter().cycle().take(password.len()));
    let lengths =
        std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    seed.extend(lengths.map(|length| if length & 1 == 1 { 0 } else { password[0] }));
    let digest = (0..1000).fold(Md5::digest(seed), |digest, round| {
        let (first, last) = if round % 2 == 1 { (password, &digest[..]) } else { (&digest[..], password) };
        let unless_multiple = |factor, part| if round % factor == 0 { &[][..] } else { part };
        Md5::digest([first, unless_multiple(3, salt), unless_multiple(7, password), last].concat())
    });
    crypt_base64(&digest, [12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11])
}

fn bcrypt(password: &[u8], salt: &str, cost: i128, ident: &str) -> Result<String> {
    let engine =
        GeneralPurpose::new(&base64::alphabet::BCRYPT, general_purpose::NO_PAD.with_decode_allow_trailing_bits(true));
    let salt = engine.decode(salt).ok().and_then(|salt| salt.try_into().ok());
    let salt = salt.ok_or_else(|| Error::new("a bcrypt salt has 22 characters"))?;
    if !matches!(ident, "2a" | "2b" | "2y") || !(4..=20).contains(&cost) {
        return Err(Error::new("bcrypt takes an ident of 2a, 2b or 2y, and 4 to 20 rounds"));
    }
    let parts = bcrypt::hash_with_salt(password, cost as u32, salt).map_err(|error| Error::new(error.to_string()))?;
    Ok(parts.to_string().replacen("2b", ident, 1))
}
