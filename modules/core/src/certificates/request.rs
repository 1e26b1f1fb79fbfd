//! `openssl_csr`.

use der::Decode;
use der::oid::AssociatedOid;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;
use proto::value::Kind;
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::attr::Attributes;
use x509_cert::ext::Extension;
use x509_cert::name::Name;
use x509_cert::request::{CertReq, CertReqInfo, ExtensionReq, Version};

use super::encoding::{cannot_encode, damaged, from_pem, to_pem};
use super::openssl::{self, Key};
use super::output::{self, Change, Output};
use super::{extensions, names};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const LABEL: &str = "CERTIFICATE REQUEST";

/// What a request asks for, and what a certificate says of its subject.
pub(super) struct Subject {
    pub(super) name: Name,
    pub(super) public_key: SubjectPublicKeyInfo,
    pub(super) extensions: Vec<Extension>,
}

impl Subject {
    pub(super) fn of_request(pem: &[u8], context: &Context) -> Result<Self> {
        let request = from_pem(pem, LABEL)?;
        let info = CertReq::from_der(&request).map_err(damaged)?.info;
        let listed = info.attributes.iter().find(|attribute| attribute.oid == ExtensionReq::OID);
        let extensions = match listed.and_then(|attribute| attribute.values.iter().next()) {
            Some(listed) => listed.decode_as().map_err(damaged)?,
            None => Vec::new(),
        };
        if !openssl::is_genuine(request, context)? {
            refuse!("its signature is wrong");
        }
        Ok(Self { name: info.subject, public_key: info.public_key, extensions })
    }

    fn into_request(self) -> der::Result<CertReqInfo> {
        let mut attributes = Attributes::new();
        if !self.extensions.is_empty() {
            attributes.insert(ExtensionReq(self.extensions).try_into()?)?;
        }
        Ok(CertReqInfo { version: Version::V1, subject: self.name, public_key: self.public_key, attributes })
    }

    pub(super) fn is_same(&self, other: &Self, order_counts: bool) -> bool {
        let (mut own_fields, mut other_fields) = (names::fields_of(&self.name), names::fields_of(&other.name));
        if !order_counts {
            own_fields.sort();
            other_fields.sort();
        }
        own_fields == other_fields
            && self.public_key == other.public_key
            && extensions::are_same(&self.extensions, &other.extensions)
    }
}

impl StateModule for proto::OpensslCsr {
    /// The file, and whether it is as asked, or what is missing to tell.
    type Observed = (Output, std::result::Result<bool, Failure>);
    type Change = Change;
    type Returns = proto::OpensslCsrResult;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let given = self.file.clone().unwrap_or_default();
        let file = Output::of(&given, None, context)?;
        let old = || Subject::of_request(file.content.as_ref()?, context).ok();
        let fits = match (given.state() != Presence::Absent).then(|| wanted(self, context)).transpose() {
            Err(failure) if failure.missing => Err(failure),
            wanted => Ok(wanted?.is_some_and(|(_, wanted)| {
                old().is_some_and(|old| old.is_same(&wanted, !self.subject_ordered.is_empty()))
            })),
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
        let make = || {
            let (key, subject) = wanted(self, door)?;
            let request = subject.into_request().map_err(cannot_encode)?;
            Ok(to_pem(key.sign(&request, self.digest(), door)?, LABEL))
        };
        change.apply(make, door).map(|kept| report.returns.backup_file = kept)
    }

    fn describe(&self, (file, _): &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        let (given, fields) = (self.file.clone().unwrap_or_default(), fields(self).unwrap_or_default());
        let list = |items: &[String]| (!items.is_empty()).then(|| proto::TextList { items: items.to_vec() });
        report.returns = proto::OpensslCsrResult {
            csr: file.read().filter(|_| given.return_content()).map(|pem| String::from_utf8_lossy(&pem).into()),
            filename: given.path,
            privatekey: self.key.as_ref().and_then(|key| key.privatekey_path.clone()),
            subject_alt_name: list(&other_names(self, &fields)),
            subject: fields.into_iter().map(|(name, text)| proto::TextList { items: vec![name, text] }).collect(),
            key_usage: list(&self.key_usage),
            extended_key_usage: list(&self.extended_key_usage),
            basic_constraints: list(&self.basic_constraints),
            ocsp_must_staple: Some(self.ocsp_must_staple()),
            name_constraints_permitted: self.name_constraints_permitted.clone(),
            name_constraints_excluded: self.name_constraints_excluded.clone(),
            backup_file: report.returns.backup_file.take(),
        };
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        output::claims(&self.file, environment)
    }
}

impl Healable for proto::OpensslCsr {
    fn healing(&self) -> Healing {
        output::HEALING
    }
}

fn wanted(task: &proto::OpensslCsr, context: &Context) -> Result<(Key, Subject)> {
    if task.version.is_some_and(|version| version != 1) {
        refuse!("version must be 1");
    }
    let given = task.key.clone().unwrap_or_default();
    let key = Key::named(&given.privatekey_path, &given.privatekey_content, given.privatekey_passphrase(), context)?;
    let (key, fields) = (key.ok_or("a request needs privatekey_path or privatekey_content")?, fields(task)?);
    let extensions = extensions::requested(task, &other_names(task, &fields), &key.public)?;
    let subject = Subject { name: names::subject(&fields)?, public_key: key.public.clone(), extensions };
    key.scheme(task.digest()).map(|_| (key, subject))
}

fn fields(task: &proto::OpensslCsr) -> Result<Vec<(String, String)>> {
    let named = [
        ("C", &task.country_name),
        ("ST", &task.state_or_province_name),
        ("L", &task.locality_name),
        ("O", &task.organization_name),
        ("OU", &task.organizational_unit_name),
        ("CN", &task.common_name),
        ("emailAddress", &task.email_address),
    ];
    let given =
        named.into_iter().filter_map(|(name, text)| Some((name.into(), text.clone().filter(|text| !text.is_empty())?)));
    let mut fields: Vec<(String, String)> = given.collect();
    if !fields.is_empty() && !task.subject_ordered.is_empty() {
        refuse!("subject_ordered cannot be combined with other fields of the subject");
    }
    for entry in task.subject.iter().chain(&task.subject_ordered).flat_map(|map| &map.entries) {
        let value = entry.value.clone().unwrap_or_default();
        let values = if let Some(Kind::List(list)) = value.kind { list.items } else { vec![value] };
        for value in values {
            let Some(Kind::Text(text)) = value.kind else { refuse!("the subject's {} must be text", entry.key) };
            fields.push((entry.key.clone(), text));
        }
    }
    Ok(fields)
}

fn other_names(task: &proto::OpensslCsr, fields: &[(String, String)]) -> Vec<String> {
    let common = fields.iter().find(|(name, _)| ["CN", "commonName"].contains(&name.as_str()));
    let common = common.filter(|_| task.subject_alt_name.is_empty() && task.use_common_name_for_san());
    common.map_or_else(|| task.subject_alt_name.clone(), |(_, name)| vec![format!("DNS:{name}")])
}
