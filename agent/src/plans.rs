//! A host's part in a saved plan: the key that opens it, the list of applied plans, and what each effect has seen.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use hostwright_host::claim::Claim;
use hostwright_host::effect::Kind;
use hostwright_host::files::checksum::fed;
use hostwright_modules::Source;
use hostwright_ostext::to_path;
use hostwright_proto::{Effect, FileKey, PlanAnswer, PlanQuery, Run};
use ring::{digest, hmac};

/// A container may lack the first. The second lasts until the next boot.
const MACHINE_IDS: [&str; 2] = ["/etc/machine-id", "/proc/sys/kernel/random/boot_id"];
/// A larger file is known by its size and its time.
const LARGEST_READ: u64 = 256 << 20;

pub fn answer(query: &PlanQuery) -> io::Result<PlanAnswer> {
    let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, machine_id()?.as_bytes()), query.plan_id.as_bytes());
    let applied = match &query.applier {
        Some(applier) => note_applied(&query.plan_id, applier)?,
        None => find_applied(&list_path().and_then(fs::read_to_string).unwrap_or_default(), &query.plan_id),
    };
    let states = query.paths.iter().map(|asked| state_of(&to_path(&asked.path), asked.is_whole)).collect();
    Ok(PlanAnswer { key: key.as_ref().to_vec(), applied, states, now: jiff::Timestamp::now().as_millisecond() })
}

fn machine_id() -> io::Result<String> {
    let mut ids = MACHINE_IDS.iter().filter_map(|path| fs::read_to_string(path).ok());
    // Before the first boot has ended, the file says "uninitialized".
    ids.find(|id| id.trim().len() >= 32).ok_or_else(|| io::Error::other("this host has no /etc/machine-id"))
}

fn list_path() -> io::Result<PathBuf> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("this user has no home"))?;
    Ok(home.join(".local/state/hostwright/applied-plans"))
}

fn find_applied(list: &str, plan_id: &str) -> Option<String> {
    list.lines().find_map(|line| line.strip_prefix(plan_id)?.strip_prefix(' ')).map(str::to_owned)
}

/// Returns the earlier entry, if there is one. Of two controllers that come at once, only one gets none.
fn note_applied(plan_id: &str, applier: &str) -> io::Result<Option<String>> {
    let path = list_path()?;
    let note = || {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
        let (mut file, mut list) = (File::options().read(true).append(true).create(true).open(&path)?, String::new());
        file.lock()?;
        file.read_to_string(&mut list)?;
        let earlier = find_applied(&list, plan_id);
        if earlier.is_none() {
            let now = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC");
            file.write_all(format!("{plan_id} {now} by {}\n", applier.replace('\n', " ")).as_bytes())?;
            file.sync_data()?;
        }
        Ok(earlier)
    };
    note().map_err(|error: io::Error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// The path on the host from which a task takes its content.
pub(crate) fn source_of(run: &Run) -> Option<PathBuf> {
    match hostwright_modules::source(run.task.as_ref().filter(|_| run.is_planned)?, &run.environment)? {
        Source::Path(path) => Some(to_path(&path)),
        Source::Fixed | Source::Server => None,
    }
}

/// Gives each effect a digest of what its properties leave out: the content that it replaces, and that of its `source`.
pub(crate) fn note_seen(effects: &mut [Effect], source: Option<&Path>) {
    let of_source = source.filter(|_| !effects.is_empty()).map(|path| digest_of(path, true)).unwrap_or_default();
    let mut digests = HashMap::new();
    for effect in effects {
        let path = match effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()) {
            Some(Claim::File(path)) => path,
            Some(Claim::FileKey(part)) => &part.path,
            Some(Claim::Resource(resource)) if resource.kind == "password of" => {
                effect.seen = digest_of_password(&resource.name);
                continue;
            }
            _ => continue,
        };
        let is_whole = effect.kind() == Kind::Delete;
        let digest = digests.entry((path.clone(), is_whole)).or_insert_with(|| digest_of(&to_path(path), is_whole));
        effect.seen = [digest.as_slice(), &of_source].concat();
    }
}

/// So that the controller can tell a path that this run has made, such as a temporary file.
pub(crate) fn note_births(effects: &mut [Effect]) {
    for effect in effects {
        if let Some(Claim::File(path) | Claim::Path(path) | Claim::FileKey(FileKey { path, .. })) =
            effect.claim.as_ref().and_then(|claim| claim.kind.as_ref())
        {
            let born = to_path(path).symlink_metadata().and_then(|found| found.created()).ok();
            effect.born = born.and_then(|born| jiff::Timestamp::try_from(born).ok()).map(|born| born.as_millisecond());
        }
    }
}

fn digest_of_password(user: &str) -> Vec<u8> {
    let shadow = fs::read_to_string("/etc/shadow").unwrap_or_default();
    let hash = shadow.lines().find_map(|line| line.strip_prefix(user)?.strip_prefix(':')?.split(':').next());
    digest::digest(&digest::SHA256, hash.unwrap_or_default().as_bytes()).as_ref().to_vec()
}

/// Its content and its attributes.
fn state_of(path: &Path, is_whole: bool) -> Vec<u8> {
    let Ok(found) = path.symlink_metadata() else { return Vec::new() };
    let attributes = format!("{} {} {} {:?}", found.mode(), found.uid(), found.gid(), path.read_link().ok());
    [digest_of(path, is_whole), attributes.into_bytes()].concat()
}

/// Empty where there is nothing. A folder's members count only if it `is_whole` that goes.
fn digest_of(path: &Path, is_whole: bool) -> Vec<u8> {
    let Ok(found) = path.symlink_metadata() else { return Vec::new() };
    let mut hash = digest::Context::new(&digest::SHA256);
    if found.is_file() {
        let content = File::open(path).ok().filter(|_| found.len() <= LARGEST_READ);
        match content.and_then(|file| fed(hash.clone(), file, digest::Context::update).ok()) {
            Some(of_content) => hash = of_content,
            None => add_stamp(&mut hash, path, &found),
        }
    } else if found.is_dir() && is_whole {
        add_tree(&mut hash, path);
    }
    hash.finish().as_ref().to_vec()
}

fn add_tree(hash: &mut digest::Context, root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let mut members = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|one| one.path()));
        members.sort();
        for path in members {
            let Ok(found) = path.symlink_metadata() else { continue };
            add_stamp(hash, &path, &found);
            if found.is_dir() {
                folders.push(path);
            }
        }
    }
}

fn add_stamp(hash: &mut digest::Context, path: &Path, found: &fs::Metadata) {
    hash.update(path.as_os_str().as_bytes());
    hash.update(format!("\0{} {} {}\0", found.len(), found.mtime(), found.mtime_nsec()).as_bytes());
}
