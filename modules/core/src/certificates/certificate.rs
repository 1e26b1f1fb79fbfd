//! `x509_certificate`.

use std::time::Duration;

use der::oid::AssociatedOid;
use der::{DateTime, Decode, Sequence};
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use jiff::{SignedDuration, Timestamp};
use num_bigint::BigUint;
use proto::Presence;
use proto::x509_certificate::{KeyIdentifier, Provider};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, SubjectKeyIdentifier};
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::time::Validity;
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo, Version};

use super::encoding::{cannot_encode, damaged, from_pem, to_pem};
use super::openssl::{self, Key};
use super::output::{self, Change, Output};
use super::request::Subject;
use super::{extensions, names};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const LABEL: &str = "CERTIFICATE";

pub(super) struct Certificate {
    serial: Vec<u8>,
    issuer: Name,
    pub(super) validity: [DateTime; 2],
    pub(super) subject: Subject,
}

/// The part of a certificate that is signed. `x509-cert` makes its own only for a key that it can sign with.
#[derive(Sequence)]
struct ToBeSigned {
    #[asn1(context_specific = "0")]
    version: Version,
    serial: SerialNumber,
    algorithm: AlgorithmIdentifier,
    issuer: Name,
    validity: Validity,
    subject: Name,
    public_key: SubjectPublicKeyInfo,
    #[asn1(context_specific = "3", optional = "true")]
    extensions: Option<Vec<Extension>>,
}

impl Certificate {
    pub(super) fn parse(pem: &[u8]) -> Result<Self> {
        let whole = CertificateInner::<Raw>::from_der(&from_pem(pem, LABEL)?).map_err(damaged)?;
        let signed = whole.tbs_certificate();
        Ok(Self {
            serial: signed.serial_number().as_bytes().to_vec(),
            issuer: signed.issuer().clone(),
            validity: [signed.validity().not_before, signed.validity().not_after].map(|time| time.to_date_time()),
            subject: Subject {
                name: signed.subject().clone(),
                public_key: signed.subject_public_key_info().clone(),
                extensions: signed.extensions().cloned().unwrap_or_default(),
            },
        })
    }

    fn sign(self, key: &Key, digest: &str, context: &Context) -> Result<Vec<u8>> {
        let mut serial: [u8; 16] = hostwright_host::random()?;
        serial[0] = serial[0] & 0x3f | 0x40;
        let [start, end] = self.validity;
        let Subject { name, public_key, extensions } = self.subject;
        let content = ToBeSigned {
            version: Version::V3,
            serial: SerialNumber::new(&serial).map_err(cannot_encode)?,
            algorithm: key.scheme(digest)?.0,
            issuer: self.issuer,
            validity: Validity::new(start.into(), end.into()),
            subject: name,
            public_key,
            extensions: if extensions.is_empty() { None } else { Some(extensions) },
        };
        key.sign(&content, digest, context)
    }
}

impl StateModule for proto::X509Certificate {
    /// The file, and whether it is as asked, or what is missing to tell.
    type Observed = (Output, std::result::Result<bool, Failure>);
    type Change = Change;
    type Returns = proto::X509CertificateResult;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let given = self.file.clone().unwrap_or_default();
        let file = Output::of(&given, None, context)?;
        let old = file.content.as_deref().and_then(|pem| Certificate::parse(pem).ok());
        let is_same = |(old, (_, new)): (Certificate, (Key, Certificate))| {
            old.subject.is_same(&new.subject, true)
                && names::fields_of(&old.issuer) == names::fields_of(&new.issuer)
                && (self.ignore_timestamps() || old.validity == new.validity)
        };
        let fits = match (given.state() != Presence::Absent).then(|| wanted(self, context)).transpose() {
            Err(failure) if failure.missing => Err(failure),
            wanted => Ok(old.zip(wanted?).is_some_and(is_same)),
        };
        Ok((file, fits))
    }

    fn decide(&self, (file, fits): &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let given = self.file.clone().unwrap_or_default();
        report.unmet.extend(fits.clone().err());
        Ok(Vec::from_iter(file.change(given.state(), given.force() || *fits != Ok(true), given.backup(), report)?))
    }

    fn effects(&self, change: &Change, _: &Self::Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let digest = if self.provider() == Provider::Ownca { self.ownca_digest() } else { self.selfsigned_digest() };
        let make = || wanted(self, door).and_then(|(key, new)| Ok(to_pem(new.sign(&key, digest, door)?, LABEL)));
        change.apply(make, door).map(|kept| report.returns.backup_file = kept)
    }

    fn describe(&self, (file, _): &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        let (returns, given, pem) = (&mut report.returns, self.file.clone().unwrap_or_default(), file.read());
        if let Some(Ok(Certificate { serial, validity, .. })) = pem.as_deref().map(Certificate::parse) {
            (returns.not_before, returns.not_after) =
                validity.map(|time| Some(time.to_string().replace(['-', 'T', ':'], ""))).into();
            returns.serial_number = Some(BigUint::from_bytes_be(&serial).to_string());
        }
        returns.certificate = pem.filter(|_| given.return_content()).map(|pem| String::from_utf8_lossy(&pem).into());
        returns.privatekey = self.key.as_ref().and_then(|key| key.privatekey_path.clone());
        (returns.filename, returns.csr) = (given.path, self.csr_path.clone());
        (returns.ca_cert, returns.ca_privatekey) = (self.ownca_path.clone(), self.ownca_privatekey_path.clone());
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        output::claims(&self.file, environment)
    }
}

impl Healable for proto::X509Certificate {
    fn healing(&self) -> Healing {
        output::HEALING
    }
}

/// The key that signs, and the certificate without its serial number.
fn wanted(task: &proto::X509Certificate, context: &Context) -> Result<(Key, Certificate)> {
    if [task.selfsigned_version, task.ownca_version].iter().flatten().any(|version| *version != 3) {
        refuse!("a certificate's version must be 3");
    }
    let given = task.key.clone().unwrap_or_default();
    let own = Key::named(&given.privatekey_path, &given.privatekey_content, given.privatekey_passphrase(), context)?;
    let request =
        openssl::given(&task.csr_path, &task.csr_content, context)?.map(|pem| Subject::of_request(&pem, context));
    let request = request.transpose().map_err(|failure| format!("cannot use the request: {}", failure.msg))?;
    let nameless = own.as_ref().map(|key| Subject {
        name: Name::default(),
        public_key: key.public.clone(),
        extensions: Vec::new(),
    });
    let mut subject = request.or(nameless).ok_or("a certificate needs a request, or a private key")?;
    if own.as_ref().is_some_and(|key| key.public != subject.public_key) {
        refuse!("the request is not for the private key that was given");
    }

    let is_own = task.provider() != Provider::Ownca;
    let (policy, [start, end]) = if is_own {
        (task.selfsigned_create_subject_key_identifier(), [task.selfsigned_not_before(), task.selfsigned_not_after()])
    } else {
        (task.ownca_create_subject_key_identifier(), [task.ownca_not_before(), task.ownca_not_after()])
    };
    let is_identifier = |extension: &Extension| extension.extn_id == SubjectKeyIdentifier::OID;
    if policy == KeyIdentifier::AlwaysCreate {
        subject.extensions.retain(|extension| !is_identifier(extension));
    }
    if policy != KeyIdentifier::NeverCreate && !subject.extensions.iter().any(is_identifier) {
        subject.extensions.push(extensions::extension(false, &extensions::key_identifier(&subject.public_key)?)?);
    }
    let (key, issuer) = if is_own {
        (
            own.ok_or("a certificate that signs itself needs privatekey_path or privatekey_content")?,
            subject.name.clone(),
        )
    } else {
        authority(task, &mut subject, context)?
    };
    Ok((key, Certificate { serial: Vec::new(), issuer, validity: [date_time(start)?, date_time(end)?], subject }))
}

/// Its key and name. The subject gets the extension that names that key.
fn authority(task: &proto::X509Certificate, subject: &mut Subject, context: &Context) -> Result<(Key, Name)> {
    let passphrase = task.ownca_privatekey_passphrase();
    let key = Key::named(&task.ownca_privatekey_path, &task.ownca_privatekey_content, passphrase, context)?;
    let Some((key, pem)) = key.zip(openssl::given(&task.ownca_path, &task.ownca_content, context)?) else {
        refuse!("ownca needs the authority's certificate and its private key");
    };
    let own = Certificate::parse(&pem).map_err(|failure| format!("cannot use the authority: {}", failure.msg))?.subject;
    if own.public_key != key.public {
        refuse!("the authority's private key does not belong to its certificate");
    }
    if task.ownca_create_authority_key_identifier() {
        let SubjectKeyIdentifier(identifier) = match extensions::find(&own.extensions)? {
            Some(stated) => stated,
            None => extensions::key_identifier(&key.public)?,
        };
        let named = AuthorityKeyIdentifier { key_identifier: Some(identifier), ..AuthorityKeyIdentifier::default() };
        subject.extensions.retain(|extension| extension.extn_id != AuthorityKeyIdentifier::OID);
        subject.extensions.push(extensions::extension(false, &named)?);
    }
    Ok((key, own.name))
}

pub(super) fn timestamp(time: DateTime) -> Timestamp {
    // A certificate that never expires has the year 9999's last second, which is past the last timestamp.
    Timestamp::UNIX_EPOCH.checked_add(time.unix_duration()).unwrap_or(Timestamp::MAX)
}

fn date_time(text: &str) -> Result<DateTime> {
    let Ok(seconds) = u64::try_from(moment(text, Timestamp::now())?.as_second()) else {
        refuse!("'{text}' is before 1970");
    };
    DateTime::from_unix_duration(Duration::from_secs(seconds)).map_err(cannot_encode)
}

fn moment(text: &str, now: Timestamp) -> Result<Timestamp> {
    let relative = || {
        let seconds = text.get(1..).filter(|rest| !rest.is_empty())?.split_inclusive(char::is_alphabetic).map(|part| {
            let units = [('w', 604_800), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
            let (count, unit) =
                units.iter().find_map(|(letter, unit)| Some((part.strip_suffix(*letter)?, *unit))).unwrap_or((part, 1));
            Some(i64::from(count.parse::<u32>().ok()?) * unit)
        });
        let seconds = seconds.into_iter().try_fold(0_i64, |sum, part| sum.checked_add(part?))?;
        now.checked_add(SignedDuration::from_secs(if text.starts_with('-') { -seconds } else { seconds })).ok()
    };
    let absolute = || {
        let (digits, zone) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let full = format!("{digits:0<14}{}", if zone == "Z" { "+0000" } else { zone });
        Timestamp::strptime("%Y%m%d%H%M%S%z", full).ok().filter(|_| [12, 14].contains(&digits.len()))
    };
    let moment = if text.starts_with(['+', '-']) { relative() } else { absolute() };
    moment.ok_or_else(|| format!("'{text}' is no time: write YYYYMMDDHHMMSSZ, or from now, such as +365d").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times() {
        for (text, expected) in [
            ("+1w2d3h4m5s", Some("19700110030405Z")),
            ("-1", Some("19691231235959Z")),
            ("205001020304Z", Some("20500102030400Z")),
            ("20300102030405+0100", Some("20300102020405Z")),
            ("+", None),
            ("+1y", None),
            ("+4000000000w", None),
            ("2030Z", None),
            ("é", None),
        ] {
            let read = moment(text, Timestamp::UNIX_EPOCH).map(|time| time.strftime("%Y%m%d%H%M%SZ").to_string());
            assert_eq!(read.ok().as_deref(), expected, "{text}");
        }
    }
}
