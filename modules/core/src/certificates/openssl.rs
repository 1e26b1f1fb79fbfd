//! The host's `openssl`, version 3. Keys reach it through memory, and passphrases through its environment.

use std::path::Path;

use der::asn1::{Any, BitString};
use der::{Decode, Encode, Sequence};
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::node;
use hostwright_host::files::scratch::Scratch;
use hostwright_host::foresight;
use hostwright_host::program::Program;
use hostwright_host::{Context, expand};
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo};

use super::encoding::{cannot_encode, from_pem, oid, to_pem};

pub(super) const FILE_LIMIT: u64 = 1 << 20;
pub(super) const PASSPHRASE: &str = "env:HOSTWRIGHT_PASSPHRASE";
/// By the key's algorithm: the signature's, for SHA-1, -224, -256, -384 and -512.
const SIGNATURES: [(&str, &str, [&str; 5]); 3] = [
    ("1.2.840.113549.1.1.1", "1.2.840.113549.1.1.", ["5", "14", "11", "12", "13"]),
    ("1.2.840.10045.2.1", "1.2.840.10045.4.", ["1", "3.1", "3.2", "3.3", "3.4"]),
    (
        "1.2.840.10040.4.1",
        "",
        [
            "1.2.840.10040.4.3",
            "2.16.840.1.101.3.4.3.1",
            "2.16.840.1.101.3.4.3.2",
            "2.16.840.1.101.3.4.3.3",
            "2.16.840.1.101.3.4.3.4",
        ],
    ),
];

pub(super) fn openssl<'a>(verb: &str, passphrase: &str, context: &Context<'a>) -> Result<Program<'a>> {
    Ok(Program::tool("openssl", context)?.env(PASSPHRASE.trim_start_matches("env:"), passphrase).arg(verb))
}

/// What an argument gives as a path or as content. A missing file is a [`Failure::missing`].
pub(super) fn given(path: &Option<String>, content: &Option<String>, context: &Context) -> Result<Option<Vec<u8>>> {
    let read = |path: &Path| {
        foresight::note_content(path, context);
        node::read(path, FILE_LIMIT).cannot("read", path)
    };
    let bytes = path.as_deref().map(|path| read(&expand::path(path, context.environment))).transpose()?;
    Ok(bytes.or_else(|| content.clone().map(Into::into)))
}

pub(super) struct Key {
    /// PEM or DER.
    bytes: Vec<u8>,
    passphrase: String,
    pub(super) public: SubjectPublicKeyInfo,
}

/// The outer shape of both a request and a certificate.
#[derive(Sequence)]
struct Signed {
    content: Any,
    algorithm: AlgorithmIdentifier,
    signature: BitString,
}

impl Key {
    /// None if it is damaged, or the passphrase is wrong.
    pub(super) fn open(bytes: &[u8], passphrase: &str, context: &Context) -> Result<Option<Self>> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).to_vec();
        let Some(pem) = pkey(&bytes, passphrase, &["-pubout"], context)? else { return Ok(None) };
        let public =
            from_pem(pem.as_bytes(), "PUBLIC KEY").ok().and_then(|der| SubjectPublicKeyInfo::from_der(&der).ok());
        Ok(public.map(|public| Self { bytes, passphrase: passphrase.into(), public }))
    }

    pub(super) fn named(
        path: &Option<String>,
        content: &Option<String>,
        passphrase: &str,
        context: &Context,
    ) -> Result<Option<Self>> {
        let shown = path.as_deref().unwrap_or("that was given");
        let unreadable =
            || Failure::from(format!("cannot read the key {shown}: it is damaged, or has another passphrase"));
        given(path, content, context)?
            .map(|bytes| Self::open(&bytes, passphrase, context)?.ok_or_else(unreadable))
            .transpose()
    }

    /// The output of `openssl pkey` on it, unless that fails.
    pub(super) fn run(&self, arguments: &[&str], context: &Context) -> Result<Option<String>> {
        pkey(&self.bytes, &self.passphrase, arguments, context)
    }

    /// How it signs with this hash, and the hash unless the algorithm has its own.
    pub(super) fn scheme<'d>(&self, digest: &'d str) -> Result<(AlgorithmIdentifier, Option<&'d str>)> {
        let own = self.public.algorithm.oid;
        let Some(kind) = SIGNATURES.iter().position(|(dotted, ..)| *dotted == own.to_string()) else {
            return Ok((AlgorithmIdentifier { oid: own, parameters: None }, None));
        };
        let Some(place) = ["sha1", "sha224", "sha256", "sha384", "sha512"].iter().position(|name| *name == digest)
        else {
            refuse!("the digest '{digest}' is not one of sha1, sha224, sha256, sha384 and sha512");
        };
        let (_, start, ends) = SIGNATURES[kind];
        let parameters = if kind == 0 { Some(Any::null()) } else { None };
        Ok((AlgorithmIdentifier { oid: oid(&format!("{start}{}", ends[place]))?, parameters }, Some(digest)))
    }

    /// A whole request or certificate in DER, from the part of it that is signed.
    pub(super) fn sign(&self, content: &impl Encode, digest: &str, context: &Context) -> Result<Vec<u8>> {
        let (algorithm, digest) = self.scheme(digest)?;
        let content = content.to_der().map_err(cannot_encode)?;
        let (key, input, output) =
            (Scratch::in_memory(&self.bytes)?, Scratch::in_memory(&content)?, Scratch::in_memory(&[])?);
        let signer = openssl("pkeyutl", &self.passphrase, context)?.args(["-sign", "-rawin", "-passin", PASSPHRASE]);
        let signer =
            signer.args(digest.into_iter().flat_map(|digest| ["-digest", digest])).arg("-inkey").arg(key.path());
        signer.arg("-in").arg(input.path()).arg("-out").arg(output.path()).check()?;
        let signature = node::read(&output.path(), FILE_LIMIT).cannot("read", "the signature")?;
        let signed = Signed {
            content: Any::from_der(&content).map_err(cannot_encode)?,
            algorithm,
            signature: BitString::from_bytes(&signature).map_err(cannot_encode)?,
        };
        signed.to_der().map_err(cannot_encode)
    }
}

fn pkey(key: &[u8], passphrase: &str, arguments: &[&str], context: &Context) -> Result<Option<String>> {
    let file = Scratch::in_memory(key)?;
    let pkey = openssl("pkey", passphrase, context)?.args(["-passin", PASSPHRASE, "-in"]).arg(file.path());
    let output = pkey.args(arguments).run()?;
    Ok((output.rc == 0).then_some(output.stdout))
}

/// Whether a request is signed by the key that it holds.
pub(super) fn is_genuine(request: Vec<u8>, context: &Context) -> Result<bool> {
    let verify = openssl("req", "", context)?.args(["-verify", "-noout", "-config", "/dev/null"]);
    let output = verify.input(to_pem(request, "CERTIFICATE REQUEST")).run()?;
    // Before 3.3, it exits with 0 either way.
    Ok(output.rc == 0 && (output.stdout + &output.stderr).contains("verify OK"))
}
