//! `assemble`: one file out of a folder of fragments.

use std::fs;
use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::files::{checksum, links, node};
use hostwright_host::foresight;
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, expand, text};
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex};
use proto::ChecksumAlgorithm::{Md5, Sha1};

use super::{pinned_copy, returned_diff};
use crate::driver::healing::{Healing, PathWish, Pinnable, Source, Want};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

impl StateModule for proto::Assemble {
    /// The file, and what it should hold.
    type Observed = (TextFile, Vec<u8>);
    type Change = Change;
    type Returns = proto::AssembleResult;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let file = TextFile::observe(self.dest(), false, Wanted::look_up(self.file_attributes.as_ref())?, context)?;
        Ok((file, content(self, context)?))
    }

    fn decide(&self, (file, content): &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        file.check_names(&mut report.unmet)?;
        let changes = file.rewrite(content.clone(), self.backup(), self.validate.as_deref())?;
        if let Some(Change::MakeFolder { path, .. }) = changes.first() {
            let msg = format!("Destination directory {} does not exist", path.display());
            report.unmet.push(Failure::lacks_folder(path, msg));
        }
        report.msg = Some("OK".into());
        Ok(if changes.is_empty() { file.adjust().into_iter().collect() } else { changes })
    }

    fn effects(&self, change: &Change, _: &Self::Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        report.returns.backup_file = change.apply(door)?;
        Ok(())
    }

    fn describe(&self, (_, content): &Self::Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if self.remote_src.unwrap_or(true) {
            report.returned_diff = returned_diff::none();
        }
        let (returns, dest) = (&mut report.returns, expand::text(self.dest(), context.environment));
        (returns.checksum, returns.md5sum) = [Sha1, Md5].map(|kind| Some(checksum::of_bytes(content, kind))).into();
        (returns.info, returns.src, returns.dest) =
            (node::info(&hostwright_ostext::to_path(&dest)), self.src.clone(), Some(dest));
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        vec![Claim::File(expand::claimed(self.dest(), environment))]
    }
}

impl Healable for proto::Assemble {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn path_wish(&self) -> Option<PathWish<'_>> {
        Some(PathWish {
            want: Want::Made,
            attributes: self.file_attributes.as_ref(),
            validate: self.validate.as_deref(),
        })
    }

    fn rewrite(&self, _: Option<&[u8]>, context: &Context) -> Option<Result<Option<Vec<u8>>>> {
        Some(content(self, context).map(Some))
    }

    fn source(&self, environment: &Environment) -> Option<Source> {
        let is_on_host = self.remote_src.unwrap_or(true);
        Some(if is_on_host { Source::Path(expand::text(self.src(), environment)) } else { Source::Fixed })
    }

    fn pinned_form(&self, context: &Context) -> Option<Result<Vec<Pinnable>>> {
        if let Some(path) = pinned_copy::lasting_path(self.source(context.environment)) {
            return Some(Ok(pinned_copy::following(&path, self.clone().into_task())));
        }
        let copy = pinned_copy::onto_itself(expand::claimed(self.dest(), context.environment), &self.file_attributes);
        Some(pinned_copy::by_content(&proto::Copy { validate: self.validate.clone(), ..copy }, context))
    }
}

fn content(task: &proto::Assemble, context: &Context) -> Result<Vec<u8>> {
    Ok(join(&fragments(task, context)?, task.delimiter(), task.remote_src.unwrap_or(true)))
}

fn fragments(task: &proto::Assemble, context: &Context) -> Result<Vec<Vec<u8>>> {
    let pattern = task.regexp.as_deref().map(|pattern| Regex::new(pattern, Flags::default())).transpose()?;
    let is_wanted = |name: &str| {
        let matches = pattern.as_ref().map(|pattern| pattern.is_match(name)).transpose()?;
        Ok::<_, Failure>(matches.unwrap_or(true) && !(task.ignore_hidden() && name.starts_with('.')))
    };
    let mut fragments = Vec::new();
    if !task.remote_src.unwrap_or(true) {
        for entry in &task.entries {
            if let (Some(proto::source_entry::Kind::File(blob)), true) = (&entry.kind, is_wanted(&entry.path)?) {
                context.link.fetch(blob, fragments.push_mut(Vec::new())).cannot("read", &entry.path)?;
            }
        }
        return Ok(fragments);
    }
    let folder = expand::path(task.src(), context.environment);
    foresight::note_content(&folder, context);
    if !folder.exists() {
        return Err(Failure::lacks_folder(&folder, format!("Source ({}) does not exist", folder.display())));
    } else if !folder.is_dir() {
        refuse!("Source ({}) is not a directory", folder.display());
    }
    let names = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = names.cannot("list", &folder)?;
    names.sort();
    for name in names {
        let path = Path::join(&folder, &name);
        if path.is_file() && is_wanted(&hostwright_ostext::from_os(&name))? {
            let fragment = links::existing_source(&path).and_then(|file| node::read(&file.path(), text::LIMIT));
            fragments.push(fragment.cannot("read", &path)?);
        }
    }
    Ok(fragments)
}

/// Each fragment and each delimiter starts on a line of its own.
fn join(fragments: &[Vec<u8>], delimiter: &str, is_remote: bool) -> Vec<u8> {
    let escapes = [(r"\n", "\n"), (r"\t", "\t"), (r"\r", "\r")];
    let unescape = |part: &str| escapes.iter().fold(part.to_owned(), |text, (from, to)| text.replace(from, to));
    let delimiter = delimiter.split(r"\\").map(unescape).collect::<Vec<_>>().join(r"\");
    // For fragments on the controller, Ansible ends even a delimiter that has a line break of its own.
    let delimiter = if is_remote || delimiter.is_empty() { delimiter } else { delimiter + "\n" };
    let delimiter = hostwright_ostext::to_bytes(&delimiter);
    let mut pieces: Vec<&[u8]> = Vec::new();
    for fragment in fragments {
        if !pieces.is_empty() && !delimiter.is_empty() {
            pieces.push(&*delimiter);
        }
        pieces.push(fragment);
    }
    let mut joined = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        joined.extend(*piece);
        if index + 1 < pieces.len() && !piece.ends_with(b"\n") {
            joined.push(b'\n');
        }
    }
    joined
}
