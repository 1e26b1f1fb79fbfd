//! `openssl_csr`.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;
use proto::value::Kind;
use yasna::{Tag, tags};

use super::der::{self, Der};
use super::openssl::{self, Key};
use super::output::{self, Change, Output};
use super::{extensions, names};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const LABEL: &str = "CERTIFICATE REQUEST";
const EXTENSION_REQUEST: &str = "1.2.840.113549.1.9.14";

/// What a request asks for, and what a certificate says of its subject.
#[derive(Clone, Default)]
pub(super) struct Subject {
    pub(super) name: Der,
    pub(super) public_key: Der,
    pub(super) extensions: Vec<Der>,
}

impl Subject {
    pub(super) fn of_request(pem: &[u8], context: &Context) -> Result<Self> {
        let request = der::from_pem(pem, LABEL)?;
        let [_, name, public_key, attributes] = der::first(&request).and_then(|[signed]| der::first(&signed))?;
        let listed =
            der::parts(&attributes)?.into_iter().find(|attribute| extensions::is(attribute, EXTENSION_REQUEST));
        let listed = listed.map(|attribute| {
            der::first(&attribute).and_then(|[_, set]| der::first(&set)).and_then(|[all]| der::parts(&all))
        });
        if !openssl::is_genuine(request, context)? {
            refuse!("its signature is wrong");
        }
        Ok(Self { name, public_key, extensions: listed.transpose()?.unwrap_or_default() })
    }

    pub(super) fn is_same(&self, other: &Self, order_counts: bool) -> bool {
        let fields = |subject: &Self| {
            let mut fields = names::fields_of(&subject.name).ok()?;
            if !order_counts {
                fields.sort();
            }
            Some(fields)
        };
        fields(self) == fields(other)
            && self.public_key == other.public_key
            && extensions::are_same(&self.extensions, &other.extensions)
    }
}

impl StateModule for proto::OpensslCsr {
    /// The file, and whether it is as asked, or what is missing to tell.
    type Observed = (Output, std::result::Result<bool, String>);
    type Change = Change;
    type Returns = proto::OpensslCsrResult;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let given = self.file.clone().unwrap_or_default();
        let file = Output::of(&given, None, context)?;
        let old = || Subject::of_request(file.content.as_ref()?, context).ok();
        let fits = match (given.state() != Presence::Absent).then(|| wanted(self, context)).transpose() {
            Err(Failure { msg, missing: true }) => Err(msg),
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
            let (key, Subject { name, public_key, extensions }) = wanted(self, door)?;
            let listed = [der::oid(EXTENSION_REQUEST)?, der::holding(tags::TAG_SET, [der::sequence(&extensions)])];
            let attributes = der::holding(Tag::context(0), (!extensions.is_empty()).then(|| der::sequence(listed)));
            let signed =
                key.sign(der::sequence([der::integer(0), name, public_key, attributes]), self.digest(), door)?;
            Ok(der::to_pem(signed, LABEL))
        };
        change.apply(make, door).map(|kept| report.returns.backup_file = kept)
    }

    fn describe(&self, (file, _): &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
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
