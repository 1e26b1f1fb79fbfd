//! `deb822_repository`.

use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::config_file::{ConfigFile, one_line, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::files::node;
use hostwright_host::{Context, Environment, expand, text};
use hostwright_proto as proto;
use proto::Presence;
use proto::deb822_repository::Type;

use super::auth;
use super::sources::{self, Entry};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download;
use crate::packages::{logins, openpgp};

pub struct Observed {
    file: ConfigFile,
    logins: ConfigFile,
    /// Where an armoured and a binary key are kept.
    key_files: [ConfigFile; 2],
    downloaded: Option<Vec<u8>>,
    entries: Vec<Entry>,
}

impl StateModule for proto::Deb822Repository {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::Deb822RepositoryResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let stem = stem(self);
        if stem.is_empty() {
            refuse!("name needs a letter or a digit, to name the file with");
        }
        let attributes = proto::FileAttributes { mode: self.mode.clone(), ..Default::default() };
        let key_file = |extension| {
            ConfigFile::observe(format!("/etc/apt/keyrings/{stem}.{extension}"), Some(&with_mode(0o644)), context)
        };
        Ok(Observed {
            file: ConfigFile::observe(path(&stem), Some(&attributes), context)?,
            logins: auth::observe(&login_name(&stem), context)?,
            key_files: [key_file("asc")?, key_file("gpg")?],
            downloaded: fetches(self).then(|| download::read(self.signed_by(), true, context)).transpose()?,
            entries: sources::all_entries()?,
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let [armoured, binary] = &seen.key_files;
        report.returns.dest = Some(seen.file.path.display().to_string());
        if self.state() == Presence::Absent {
            report.returns.key_filename = Some(binary.path.display().to_string());
            let removals = [seen.file.remove()?, seen.logins.remove()?, armoured.remove()?, binary.remove()?];
            return Ok(removals.into_iter().flatten().collect());
        }
        let (mut changes, mut signed_by) = (Vec::new(), self.signed_by().to_owned());
        if let Some(key) = &seen.downloaded {
            if openpgp::keys(key).is_empty() {
                refuse!("{} is not a public key", download::without_credentials(self.signed_by()));
            }
            let file = if openpgp::is_armoured(key) { armoured } else { binary };
            changes = file.write(&text::decode(key))?;
            signed_by = file.path.display().to_string();
        }
        let text = paragraph(self, &signed_by)?;
        report.unmet.extend(sources::conflict(&seen.entries, &seen.file.path, &text).map(Failure::missing));
        changes.extend(auth::store(&seen.logins, self.uris.iter().map(String::as_str))?);
        changes.extend(seen.file.write(&text)?);
        report.returns.key_filename = signed_by.starts_with('/').then_some(signed_by);
        report.returns.repo = Some(text);
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context).map_diff(logins::hide)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn describe(&self, seen: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        report.returns.info = node::info(&seen.file.path);
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let stem = stem(self);
        let logins = self.uris.iter().any(|uri| auth::has_login(uri)).then(|| auth::path(&login_name(&stem)));
        [path(&stem)].into_iter().chain(logins).map(|path| Claim::File(expand::canonical(Path::new(&path)))).collect()
    }

    fn may_be_look(&self) -> bool {
        !fetches(self)
    }
}

impl Healable for proto::Deb822Repository {
    fn healing(&self) -> Healing {
        if fetches(self) { Healing::Uncovered("it reads its key from an address") } else { Healing::Repaired }
    }
}

fn login_name(stem: &str) -> String {
    format!("sources-{stem}")
}

fn fetches(task: &proto::Deb822Repository) -> bool {
    task.state() != Presence::Absent && download::is_url(task.signed_by())
}

fn slug(task: &proto::Deb822Repository) -> String {
    let words: Vec<_> = task.name().split(|c: char| c == '_' || c.is_whitespace()).collect();
    let last = words.len() - 1;
    let words = words.iter().enumerate().filter(|(index, word)| !word.is_empty() || [0, last].contains(index));
    let joined = words.map(|(_, word)| word.to_lowercase()).collect::<Vec<_>>().join("-");
    joined.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "")
}

/// What its files are called. Earlier releases of Ansible took the slug, and a second file would repeat the source.
fn stem(task: &proto::Deb822Repository) -> String {
    let (own, slug) = (task.name().replace(' ', "-"), slug(task));
    let apt_reads_it = !own.starts_with('.') && own.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
    let is_slugged = task.always_slug() || Path::new(&path(&slug)).exists();
    if apt_reads_it && !is_slugged { own } else { slug }
}

fn path(stem: &str) -> String {
    format!("{}/{stem}.sources", sources::FOLDER)
}

/// The fields have Ansible's spelling and order, so that a file which it wrote is left alone.
fn paragraph(task: &proto::Deb822Repository, signed_by: &str) -> Result<String> {
    if task.uris.is_empty() || task.suites.is_empty() {
        refuse!("state=present needs uris and suites: apt stops at a source that lacks either");
    }
    let flag = |on: Option<bool>| on.map(|on| if on { "yes" } else { "no" }.to_owned());
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(" "));
    let types: Vec<String> =
        task.types().map(|kind| if kind == Type::DebSrc { "deb-src" } else { "deb" }.into()).collect();
    let uris = Vec::from_iter(task.uris.iter().map(|uri| auth::bare(uri)));
    let fields = [
        ("Allow-Downgrade-To-Insecure", flag(task.allow_downgrade_to_insecure)),
        ("Allow-Insecure", flag(task.allow_insecure)),
        ("Allow-Weak", flag(task.allow_weak)),
        ("Architectures", list(&task.architectures)),
        ("By-Hash", flag(task.by_hash)),
        ("Check-Date", flag(task.check_date)),
        ("Check-Valid-Until", flag(task.check_valid_until)),
        ("Components", list(&task.components)),
        ("Date-Max-Future", task.date_max_future.map(|seconds| seconds.to_string())),
        ("Enabled", flag(task.enabled)),
        ("Exclude", list(&task.exclude)),
        ("Include", list(&task.include)),
        ("Inrelease-Path", task.inrelease_path.clone()),
        ("Languages", list(&task.languages)),
        ("X-Repolib-Name", task.name.clone()),
        ("Pdiffs", flag(task.pdiffs)),
        ("Signed-By", (!signed_by.is_empty()).then(|| signed_by.trim().into())),
        ("Suites", list(&task.suites)),
        ("Targets", list(&task.targets)),
        ("Trusted", flag(task.trusted)),
        ("Types", list(&types)),
        ("URIs", list(&uris)),
    ];
    let write = |(name, value): (&str, String)| {
        if name != "Signed-By" || !value.contains('\n') {
            return Ok(format!("{name}: {}\n", one_line(name, &value)?));
        }
        let lines =
            value.lines().map(str::trim).map(|line| format!("    {}\n", if line.is_empty() { "." } else { line }));
        Ok(format!("{name}:\n{}", lines.collect::<String>()))
    };
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).map(write).collect()
}
