//! `openssl_privatekey`.

use base64::Engine;
use der::asn1::OctetString;
use der::{Decode, Encode, Sequence};
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::checksum;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::openssl_privatekey::{Format, Mismatch, Type};
use proto::{Presence, Regenerate};
use x509_cert::AlgorithmIdentifier;

use super::encoding::{self, cannot_encode, damaged, from_pem, to_pem};
use super::openssl::{Key, PASSPHRASE, openssl};
use super::output::{self, Change, Output};
use super::{Fit, replaces};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

/// With its name in playbooks, its name in OpenSSL, and its identifier.
const TYPES: [(Type, &str, &str, &str); 10] = [
    (Type::Rsa, "RSA", "RSA", "1.2.840.113549.1.1.1"),
    (Type::Dsa, "DSA", "DSA", "1.2.840.10040.4.1"),
    (Type::Ecc, "ECC", "EC", "1.2.840.10045.2.1"),
    (Type::Ed25519, "Ed25519", "ED25519", "1.3.101.112"),
    (Type::Ed448, "Ed448", "ED448", "1.3.101.113"),
    (Type::X25519, "X25519", "X25519", "1.3.101.110"),
    (Type::X448, "X448", "X448", "1.3.101.111"),
    (Type::MlDsa44, "ML-DSA-44", "ML-DSA-44", "2.16.840.1.101.3.4.3.17"),
    (Type::MlDsa65, "ML-DSA-65", "ML-DSA-65", "2.16.840.1.101.3.4.3.18"),
    (Type::MlDsa87, "ML-DSA-87", "ML-DSA-87", "2.16.840.1.101.3.4.3.19"),
];
/// In PKCS #8, what comes between an ML-DSA key's octet string and its seed: a tag of its own, and the length.
const SEED_HEADER: [u8; 2] = [0x80, 32];

pub struct Observed {
    file: Output,
    /// Apart from its format.
    fit: Fit,
    format_fits: bool,
}

impl StateModule for proto::OpensslPrivatekey {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::OpensslPrivatekeyResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let file = Output::of(&self.file.clone().unwrap_or_default(), Some(0o600), context)?;
        let content = file.content.as_deref().unwrap_or_default();
        let has = |words: &str| String::from_utf8_lossy(content).contains(words);
        let key = file.content.as_ref().map(|content| open(self, content, context)).transpose()?.flatten();
        let fit = match key.filter(|_| has("ENCRYPTED") != self.passphrase().is_empty()) {
            Some(key) if is_as_asked(self, &key, context)? => Fit::Fits,
            Some(_) => Fit::Differs,
            None => Fit::Unreadable,
        };
        let found = if has("BEGIN PRIVATE KEY") || has("BEGIN ENCRYPTED PRIVATE KEY") {
            Format::Pkcs8
        } else if has("BEGIN ") {
            Format::Pkcs1
        } else {
            Format::Raw
        };
        let format_fits = matches!(self.format(), Format::AutoIgnore | Format::Unspecified) || found == format(self);
        Ok(Observed { file, fit, format_fits })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let given = self.file.clone().unwrap_or_default();
        if self.cipher.as_deref().is_some_and(|cipher| cipher != "auto") {
            refuse!("cipher must be auto");
        }
        let converts = seen.fit == Fit::Fits && !seen.format_fits && self.format_mismatch() == Mismatch::Convert;
        let fit = if seen.fit == Fit::Fits && !seen.format_fits && !converts { Fit::Differs } else { seen.fit };
        let policy = if given.force() { Regenerate::Always } else { self.regenerate() };
        let is_stale =
            seen.file.content.is_some() && given.state() != Presence::Absent && replaces(policy, fit, given.path())?;
        // A slip in the passphrase must not cost the only copy of a key.
        let backup = given.backup() || (is_stale && fit == Fit::Unreadable && policy != Regenerate::Always);
        let mut change = seen.file.change(given.state(), is_stale || converts, backup, report)?;
        if let Some(Change::Write { from_old, .. }) = &mut change {
            *from_old = converts && !is_stale;
        }
        Ok(Vec::from_iter(change))
    }

    fn effects(&self, change: &Change, _: &Self::Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let make = || match change {
            Change::Write { file, from_old: true, .. } => {
                encode(self, file.content.as_deref().unwrap_or_default(), door)
            }
            _ => encode(self, generate(self, door)?.as_bytes(), door),
        };
        change.apply(make, door).map(|kept| report.returns.backup_file = kept)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        let (returns, given, content) = (&mut report.returns, self.file.clone().unwrap_or_default(), seen.file.read());
        (returns.filename, returns.r#type, returns.size) = (given.path.clone(), Some(names(self).1.into()), self.size);
        returns.curve = self.curve.clone().filter(|_| self.r#type() == Type::Ecc);
        if !context.link.is_unread()
            && let Some(Ok(Some(key))) = content.as_ref().map(|content| open(self, content, context))
            && let Ok(public) = key.public.to_der()
        {
            for (name, hash) in hashes(&public, context) {
                let pairs: Vec<_> = hash.as_bytes().chunks(2).map(String::from_utf8_lossy).collect();
                returns.fingerprint.insert(name.into(), pairs.join(":"));
            }
        }
        returns.privatekey =
            content.filter(|_| given.return_content()).map(|bytes| match bytes.starts_with(b"-----") {
                true => String::from_utf8_lossy(&bytes).into(),
                false => base64::engine::general_purpose::STANDARD.encode(bytes),
            });
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        output::claims(&self.file, environment)
    }
}

impl Healable for proto::OpensslPrivatekey {
    fn healing(&self) -> Healing {
        output::HEALING
    }
}

/// In hexadecimal, by Python's name for the algorithm. One that the host's OpenSSL lacks is left out.
fn hashes(public: &[u8], context: &Context) -> Vec<(&'static str, String)> {
    let own = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"]
        .map(|name| (name, checksum::of_bytes(public, checksum::named(name).unwrap_or_default())));
    let mut hashes = Vec::from(own);
    for (name, options) in [
        ("blake2b", "-blake2b512"),
        ("blake2s", "-blake2s256"),
        ("sha3_224", "-sha3-224"),
        ("sha3_256", "-sha3-256"),
        ("sha3_384", "-sha3-384"),
        ("sha3_512", "-sha3-512"),
        ("shake_128", "-shake128 -xoflen 32"),
        ("shake_256", "-shake256 -xoflen 32"),
    ] {
        let said = openssl("dgst", "", context).and_then(|dgst| dgst.args(options.split(' ')).input(public).check());
        hashes.extend(said.ok().and_then(|said| Some((name, said.stdout.split_whitespace().next_back()?.into()))));
    }
    hashes
}

fn names(task: &proto::OpensslPrivatekey) -> (Type, &'static str, &'static str, &'static str) {
    TYPES.into_iter().find(|(kind, ..)| *kind == task.r#type()).unwrap_or(TYPES[0])
}

fn is_classic(task: &proto::OpensslPrivatekey) -> bool {
    matches!(names(task).0, Type::Rsa | Type::Dsa | Type::Ecc)
}

fn has_seed(task: &proto::OpensslPrivatekey) -> bool {
    matches!(task.r#type(), Type::MlDsa44 | Type::MlDsa65 | Type::MlDsa87)
}

fn format(task: &proto::OpensslPrivatekey) -> Format {
    match task.format() {
        given @ (Format::Pkcs1 | Format::Pkcs8 | Format::Raw) => given,
        _ if is_classic(task) => Format::Pkcs1,
        _ => Format::Pkcs8,
    }
}

fn curve(task: &proto::OpensslPrivatekey) -> &str {
    match task.curve() {
        "secp256r1" => "prime256v1",
        "secp192r1" => "prime192v1",
        same => same,
    }
}

/// PKCS #8, around a key that is nothing but bytes.
#[derive(Sequence)]
struct WrappedKey {
    version: u8,
    algorithm: AlgorithmIdentifier,
    /// Holds another octet string, of the key; or a seed.
    key: OctetString,
}

fn wrap(raw: &[u8], algorithm: AlgorithmIdentifier, is_seed: bool) -> der::Result<Vec<u8>> {
    let inner = if is_seed { [&SEED_HEADER, raw].concat() } else { OctetString::new(raw)?.to_der()? };
    WrappedKey { version: 0, algorithm, key: OctetString::new(inner)? }.to_der()
}

fn unwrap(wrapped: &[u8]) -> der::Result<Vec<u8>> {
    let inner = WrappedKey::from_der(wrapped)?.key;
    match inner.as_bytes().strip_prefix(&SEED_HEADER) {
        Some(seed) => Ok(seed.to_vec()),
        None => Ok(OctetString::from_der(inner.as_bytes())?.as_bytes().to_vec()),
    }
}

/// A raw key does not say what it is, so it is taken for the task's type.
fn open(task: &proto::OpensslPrivatekey, bytes: &[u8], context: &Context) -> Result<Option<Key>> {
    if is_classic(task) || ![32, 56, 57].contains(&bytes.len()) {
        return Key::open(bytes, task.passphrase(), context);
    }
    let algorithm = AlgorithmIdentifier { oid: encoding::oid(names(task).3)?, parameters: None };
    let wrapped = wrap(bytes, algorithm, has_seed(task)).map_err(cannot_encode)?;
    Key::open(&to_pem(wrapped, "PRIVATE KEY"), task.passphrase(), context)
}

fn is_as_asked(task: &proto::OpensslPrivatekey, key: &Key, context: &Context) -> Result<bool> {
    let says = |words: String| Ok(key.run(&["-text_pub", "-noout"], context)?.unwrap_or_default().contains(&words));
    match names(task) {
        (.., oid) if key.public.algorithm.oid != encoding::oid(oid)? => Ok(false),
        (Type::Rsa | Type::Dsa, ..) => says(format!("({} bit)", task.size())),
        (Type::Ecc, ..) => says(format!("ASN1 OID: {}\n", curve(task))),
        _ => Ok(true),
    }
}

fn generate(task: &proto::OpensslPrivatekey, context: &Context) -> Result<String> {
    let (kind, _, algorithm, _) = names(task);
    let genpkey =
        || Ok::<_, hostwright_host::failure::Failure>(openssl("genpkey", "", context)?.args(["-algorithm", algorithm]));
    let made = match kind {
        Type::Rsa => genpkey()?.args(["-pkeyopt", &format!("rsa_keygen_bits:{}", task.size())]),
        Type::Ecc => genpkey()?.args(["-pkeyopt", &format!("ec_paramgen_curve:{}", curve(task))]),
        Type::Dsa => {
            let parameters = genpkey()?.args(["-genparam", "-pkeyopt", &format!("pbits:{}", task.size())]).check()?;
            openssl("genpkey", "", context)?.args(["-paramfile", "/dev/stdin"]).input(parameters.stdout)
        }
        _ => genpkey()?,
    };
    Ok(made.check()?.stdout)
}

fn encode(task: &proto::OpensslPrivatekey, key: &[u8], context: &Context) -> Result<Vec<u8>> {
    let (format, is_encrypted) = (format(task), !task.passphrase().is_empty());
    if (format == Format::Raw && (is_classic(task) || is_encrypted)) || (format == Format::Pkcs1 && !is_classic(task)) {
        refuse!("this kind of key cannot be written in that format");
    }
    let mut arguments = Vec::from_iter((format == Format::Pkcs1).then_some("-traditional"));
    arguments.extend(is_encrypted.then_some(["-aes256", "-passout", PASSPHRASE]).into_iter().flatten());
    if has_seed(task) {
        // Other libraries read only this form.
        arguments.extend(["-provparam", "ml-dsa.output_formats=seed-only"]);
    }
    let written = open(task, key, context)?.map(|key| key.run(&arguments, context)).transpose()?.flatten();
    let written = written.ok_or("openssl cannot write the key")?.into_bytes();
    if format != Format::Raw {
        return Ok(written);
    }
    unwrap(&from_pem(&written, "PRIVATE KEY")?).map_err(damaged)
}
