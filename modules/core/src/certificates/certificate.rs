//! `x509_certificate`.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use jiff::{SignedDuration, Timestamp};
use proto::Presence;
use proto::x509_certificate::{KeyIdentifier, Provider};
use yasna::{Tag, tags};

use super::der::{self, Der};
use super::extensions::{self, AUTHORITY_KEY, SUBJECT_KEY};
use super::names;
use super::openssl::{self, Key};
use super::output::{self, Change, Output};
use super::request::Subject;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const LABEL: &str = "CERTIFICATE";
pub(super) const TIME: &str = "%Y%m%d%H%M%SZ";

#[derive(Default)]
pub(super) struct Certificate {
    serial: Vec<u8>,
    issuer: Der,
    /// Each as `YYYYMMDDHHMMSSZ`.
    pub(super) validity: [String; 2],
    pub(super) subject: Subject,
}

impl Certificate {
    pub(super) fn parse(pem: &[u8]) -> Result<Self> {
        let [signed] = der::first(&der::from_pem(pem, LABEL)?)?;
        let mut parts = der::parts(&signed)?;
        parts.retain(|part| part.first() != Some(&0xa0));
        let [serial, _, issuer, validity, name, public_key, rest @ ..] = &parts[..] else { return Err(der::damaged()) };
        let listed = rest
            .iter()
            .find(|part| part.first() == Some(&0xa3))
            .map(|all| der::first(all).and_then(|[all]| der::parts(&all)));
        let time = |time: Der| match String::from_utf8_lossy(&der::content(&time).unwrap_or_default()) {
            short if short.len() == 13 => format!("{}{short}", if *short < *"50" { 20 } else { 19 }),
            long => long.into(),
        };
        let subject = Subject {
            name: name.clone(),
            public_key: public_key.clone(),
            extensions: listed.transpose()?.unwrap_or_default(),
        };
        Ok(Self {
            serial: der::content(serial)?,
            issuer: issuer.clone(),
            validity: der::first(validity)?.map(time),
            subject,
        })
    }

    fn sign(self, key: &Key, digest: &str, context: &Context) -> Result<Der> {
        let mut serial: [u8; 16] = hostwright_host::random()?;
        serial[0] = serial[0] & 0x3f | 0x40;
        let time = |time: String| match ("1950".."2050").contains(&time.as_str()) {
            true => der::value(tags::TAG_UTCTIME, &time.as_bytes()[2..]),
            false => der::value(tags::TAG_GENERALIZEDTIME, time.as_bytes()),
        };
        let Subject { name, public_key, extensions } = self.subject;
        let parts = [
            der::holding(Tag::context(0), [der::integer(2)]),
            der::value(tags::TAG_INTEGER, &serial),
            key.scheme(digest)?.0,
            self.issuer,
            der::sequence(self.validity.map(time)),
            name,
            public_key,
            if extensions.is_empty() { Der::new() } else { der::holding(Tag::context(3), [der::sequence(extensions)]) },
        ];
        key.sign(der::sequence(parts), digest, context)
    }
}

impl StateModule for proto::X509Certificate {
    /// The file, and whether it is as asked, or what is missing to tell.
    type Observed = (Output, std::result::Result<bool, String>);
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
            Err(Failure { msg, missing: true }) => Err(msg),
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
        let make = || wanted(self, door).and_then(|(key, new)| Ok(der::to_pem(new.sign(&key, digest, door)?, LABEL)));
        change.apply(make, door).map(|kept| report.returns.backup_file = kept)
    }

    fn describe(&self, (file, _): &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
        let (returns, given, pem) = (&mut report.returns, self.file.clone().unwrap_or_default(), file.read());
        if let Some(Ok(Certificate { serial, validity, .. })) = pem.as_deref().map(Certificate::parse) {
            (returns.not_before, returns.not_after) = validity.map(Some).into();
            returns.serial_number = Some(decimal(serial));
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
        name: der::sequence([[]]),
        public_key: key.public.clone(),
        extensions: Vec::new(),
    });
    let mut subject = request.or(nameless).ok_or("a certificate needs a request, or a private key")?;
    if own.as_ref().is_some_and(|key| key.public != subject.public_key) {
        refuse!("the request is not for the private key that was given");
    }

    let is_own = task.provider() != Provider::Ownca;
    let (policy, validity) = match is_own {
        true => (
            task.selfsigned_create_subject_key_identifier(),
            [task.selfsigned_not_before(), task.selfsigned_not_after()],
        ),
        false => (task.ownca_create_subject_key_identifier(), [task.ownca_not_before(), task.ownca_not_after()]),
    };
    subject.extensions.retain(|one| policy != KeyIdentifier::AlwaysCreate || !extensions::is(one, SUBJECT_KEY));
    if policy != KeyIdentifier::NeverCreate && !subject.extensions.iter().any(|one| extensions::is(one, SUBJECT_KEY)) {
        subject.extensions.push(extensions::subject_key(&extensions::key_identifier(&subject.public_key)?)?);
    }
    let (key, issuer) = match is_own {
        true => (
            own.ok_or("a certificate that signs itself needs privatekey_path or privatekey_content")?,
            subject.name.clone(),
        ),
        false => authority(task, &mut subject, context)?,
    };
    let [start, end] = validity.map(|text| moment(text, Timestamp::now()));
    Ok((key, Certificate { serial: Vec::new(), issuer, validity: [start?, end?], subject }))
}

/// Its key and name. The subject gets the extension that names that key.
fn authority(task: &proto::X509Certificate, subject: &mut Subject, context: &Context) -> Result<(Key, Der)> {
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
        let identifier = match own.extensions.iter().find(|one| extensions::is(one, SUBJECT_KEY)) {
            Some(stated) => der::content(&extensions::value_of(stated)?)?,
            None => extensions::key_identifier(&key.public)?,
        };
        subject.extensions.retain(|one| !extensions::is(one, AUTHORITY_KEY));
        let value = der::sequence([der::value(Tag::context(0), &identifier)]);
        subject.extensions.push(extensions::extension(AUTHORITY_KEY, false, &value)?);
    }
    Ok((key, own.name))
}

fn moment(text: &str, now: Timestamp) -> Result<String> {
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
    match if text.starts_with(['+', '-']) { relative() } else { absolute() }.map(|time| time.strftime(TIME).to_string())
    {
        Some(time) if time.len() == 15 => Ok(time),
        _ => refuse!("'{text}' is no time: write YYYYMMDDHHMMSSZ, or from now, such as +365d"),
    }
}

fn decimal(mut number: Vec<u8>) -> String {
    let mut digits = Vec::new();
    while digits.is_empty() || number.iter().any(|byte| *byte != 0) {
        let remainder = number.iter_mut().fold(0, |carried: u16, byte| {
            let whole = carried << 8 | u16::from(*byte);
            *byte = (whole / 10) as u8;
            whole % 10
        });
        digits.push(char::from(b'0' + remainder as u8));
    }
    digits.into_iter().rev().collect()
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
            assert_eq!(moment(text, Timestamp::UNIX_EPOCH).ok().as_deref(), expected, "{text}");
        }
        assert_eq!([decimal(vec![0]), decimal(vec![1, 0, 0])], ["0", "65536"]);
    }
}
