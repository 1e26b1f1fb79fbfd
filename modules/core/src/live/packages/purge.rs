//! What purging a Debian package would delete. Its `postrm` is a script, so the places are guessed, and generously.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hostwright_host::failure::Result;
use hostwright_host::program::Program;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, expand};
use hostwright_ostext::{from_os, to_path};

use super::apt::bare;
use crate::live::{Move, Undoing};
use crate::packages::apt::STATUS;
use crate::storage::device::entries;
use crate::system::read_or_empty;

const INFO: &str = "/var/lib/dpkg/info";
/// Where a script may delete what is not the package's. Elsewhere it finds programs and what they rebuild.
const DATA: [&str; 8] = ["/etc", "/var/lib", "/var/log", "/var/spool", "/var/www", "/var/backups", "/srv", "/opt"];
/// Every script names these, and takes only its own entries out of them.
const SHARED: [&str; 8] = [
    "/etc/systemd",
    "/etc/init.d",
    "/etc/alternatives",
    "/etc/passwd",
    "/etc/group",
    "/var/lib/dpkg",
    "/var/lib/systemd",
    "/var/lib/ucf",
];

/// What a run's purge of these packages takes and a new installation would not bring back: their settings.
pub(crate) fn purge_stakes(names: &[&str]) -> Vec<Stake> {
    if names.is_empty() {
        return Vec::new();
    }
    let (status, base) = (read_or_empty(STATUS).unwrap_or_default(), listed("base-files"));
    let mut stakes = Vec::new();
    for name in names {
        let own = status.split("\n\n").filter(|record| record.starts_with(&format!("Package: {}\n", bare(name))));
        let lines = own.flat_map(|record| record.lines().skip_while(|line| *line != "Conffiles:").skip(1));
        let conffiles = lines.map_while(|line| line.strip_prefix(' ')?.split(' ').next());
        stakes.extend(conffiles.map(|path| Stake::path(to_path(path), Reach::Content)));
        let places = named_places(name).into_iter().filter(|path| path.starts_with("/etc") && !base.contains(path));
        stakes.extend(places.filter(|path| path.exists()).map(Stake::tree));
    }
    stakes
}

/// Each move whose package should be purged and must not be, with something that could be lost.
pub(super) fn losses(moves: &[Move], undoing: &Undoing, context: &Context) -> Result<Vec<(usize, String)>> {
    let purges = |change: &Move| change.wanted.is_empty() && !change.now.is_empty();
    if !moves.iter().any(purges) {
        return Ok(Vec::new());
    }
    let (mut packaged, mut of_others) = (HashSet::new(), HashSet::new());
    for list in entries(INFO.as_ref()).filter(|path| path.extension().is_some_and(|end| end == "list")) {
        let name = from_os(list.file_stem().unwrap_or_default());
        let paths = Vec::from_iter(read_or_empty(&list)?.lines().map(to_path).filter(|path| is_data(path)));
        if !moves.iter().any(|change| purges(change) && bare(change.name()) == bare(&name)) {
            of_others.extend(paths.iter().cloned());
        }
        packaged.extend(paths);
    }
    let (base, undone) = (listed("base-files"), HashSet::<&PathBuf>::from_iter(undoing.paths));
    let mut losses = Vec::new();
    for (index, change) in moves.iter().enumerate().filter(|(_, change)| purges(change)) {
        let name = change.name();
        let installed = control_path(name, "list").and_then(|list| list.metadata().ok()?.modified().ok());
        let is_foreign = |path: &PathBuf| {
            !packaged.contains(path) && !undone.contains(path) && holds_data(path, installed, undoing.since)
        };
        let mut places = named_places(name);
        places.retain(|path| !base.contains(path));
        places.extend(listed(name).into_iter().filter(|path| is_data(path) && !of_others.contains(path)));
        let edited = edited_conffiles(name, context)?.into_iter().find(|path| !undone.contains(path));
        let loss = edited.or_else(|| places.iter().find_map(|place| first_file(place, &is_foreign)));
        losses.extend(loss.map(|path| (index, from_os(path))));
    }
    Ok(losses)
}

pub(super) fn control_file(name: &str, kind: &str) -> String {
    control_path(name, kind).and_then(|path| read_or_empty(path).ok()).unwrap_or_default()
}

/// The name has the architecture if several can be installed at once.
fn control_path(name: &str, kind: &str) -> Option<PathBuf> {
    let info = Path::new(INFO);
    let plain =
        [name, bare(name)].into_iter().map(|name| info.join(format!("{name}.{kind}"))).find(|path| path.exists());
    plain.or_else(|| Some(info.join(expand::glob(info, &format!("{name}:*.{kind}")).pop()?)))
}

fn listed(name: &str) -> BTreeSet<PathBuf> {
    control_file(name, "list").lines().map(to_path).collect()
}

fn is_data(path: &Path) -> bool {
    let is_below = |folder: &&str| path.starts_with(folder);
    DATA.iter().any(is_below) && !DATA.iter().any(|top| path == Path::new(top)) && !SHARED.iter().any(is_below)
}

/// Those in its `postrm` and in the scripts which that reads, and the usual ones, which a variable may stand for.
fn named_places(name: &str) -> BTreeSet<PathBuf> {
    let mut script = control_file(name, "postrm");
    if script.is_empty() {
        return BTreeSet::new();
    }
    let read = script.lines().filter_map(|line| line.trim().strip_prefix(". /usr/share/"));
    let read =
        Vec::from_iter(read.filter(|file| !file.starts_with("debconf/")).map(|file| format!("/usr/share/{file}")));
    script.extend(read.iter().filter_map(|file| read_or_empty(file).ok()));
    let usual = ["/etc", "/var/lib", "/var/log"].map(|folder| Path::new(folder).join(bare(name)));
    paths_in(&script).into_iter().chain(usual).filter(|path| is_data(path)).collect()
}

/// One with a variable or a wildcard stands for the folder that it is in.
fn paths_in(script: &str) -> Vec<PathBuf> {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = code.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'=;()<>|&`".contains(c)));
    let fixed = |word: &str| match word.find(['$', '*', '?', '[', '{']) {
        Some(at) => to_path(&word[..word[..at].rfind('/').unwrap_or(0)]),
        None => to_path(word),
    };
    words.filter(|word| word.starts_with('/')).map(fixed).collect()
}

fn edited_conffiles(name: &str, context: &Context) -> Result<Vec<PathBuf>> {
    if control_path(name, "conffiles").is_none() && control_path(name, "md5sums").is_some() {
        return Ok(Vec::new());
    }
    let verified = Program::tool("dpkg", context)?.args(["--verify", "--", name]).run()?.stdout;
    let edited = verified.lines().filter(|line| !line.starts_with("missing")).filter_map(|line| line.split_once(" c "));
    Ok(edited.map(|(_, path)| to_path(path)).collect())
}

/// Whether a file was there before the package, or has been written since the operation.
fn holds_data(path: &Path, installed: Option<SystemTime>, since: SystemTime) -> bool {
    let Ok(file) = path.symlink_metadata() else { return true };
    let modified = file.modified().ok();
    let born = file.created().ok().or(modified);
    file.len() > 0 && (born < installed || born.max(modified) > Some(since))
}

/// It follows a link only at the top, where a script's `rm -r LINK/` would too.
fn first_file(place: &Path, is_wanted: &dyn Fn(&PathBuf) -> bool) -> Option<PathBuf> {
    if !place.is_dir() {
        return Some(place.to_owned()).filter(|path| path.is_file() && is_wanted(path));
    }
    let inside = Vec::from_iter(entries(place).filter(|path| !path.is_symlink()));
    inside.iter().find_map(|path| first_file(path, is_wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_places() {
        let script = "#!/bin/sh\n# not /srv/this\nDIR=/var/lib/db\nrm -rf \"/var/log/db/$VERSION\" /etc/db/*.conf; rm /var/lib/$X";
        assert_eq!(paths_in(script), ["/var/lib/db", "/var/log/db", "/etc/db", "/var/lib"].map(PathBuf::from));
    }
}
