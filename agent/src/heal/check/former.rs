//! What a repair is about to overwrite, and how to put it back.

use std::io;
use std::os::unix::fs::MetadataExt;

use hostwright_ostext::{from_os, to_path};
use hostwright_proto::claim::Kind as ClaimKind;
use hostwright_proto::former::Kind;
use hostwright_proto::task::Module;
use hostwright_proto::{self as proto, Claim, Former, file};

use crate::heal::store::kept::Keeper;
use crate::heal::{chore, claims, marks};
use crate::resident::paths::{cannot, unless_missing};

/// `paths` are those inside a claimed tree. It fails if a file cannot be kept.
pub(super) fn save(claims: &[Claim], paths: &[String], keeper: &mut Keeper) -> io::Result<Vec<Former>> {
    let mut formers: Vec<Former> = Vec::new();
    let mut wanted: Vec<(String, bool)> = Vec::new();
    for claim in claims {
        if let Some(ClaimKind::Sysctl(name)) = &claim.kind
            && let Ok(content) = std::fs::read_to_string(marks::sysctl_path(name))
        {
            let path = from_os(marks::sysctl_path(name));
            formers.push(Former { kind: Kind::Sysctl.into(), path, content, ..Former::default() });
        }
        let is_whole = !matches!(claim.kind, Some(ClaimKind::Path(_)));
        wanted.extend(claims::path_of(claim).map(|path| (path.to_owned(), is_whole)));
    }
    wanted.extend(paths.iter().map(|path| (path.clone(), true)));
    // An edit writes through a link that has taken its file's place.
    let behind = |(path, is_whole): &(String, bool)| {
        let link = Some(to_path(path)).filter(|path| path.is_symlink())?;
        Some((from_os(link.canonicalize().ok().filter(|target| target.is_file())?), *is_whole))
    };
    wanted.extend(Vec::from_iter(wanted.iter().filter_map(behind)));
    wanted.sort_by(|a, b| (&a.0, b.1).cmp(&(&b.0, a.1)));
    wanted.dedup_by(|later, first| later.0 == first.0);
    for (path, is_whole) in wanted {
        match at(path, is_whole, keeper) {
            Ok(former) => formers.push(former),
            Err(error) => {
                drop_needless(&mut formers, keeper);
                return Err(error);
            }
        }
    }
    Ok(formers)
}

fn at(path: String, is_whole: bool, keeper: &mut Keeper) -> io::Result<Former> {
    let place = to_path(&path);
    let found = match place.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => None,
        found => unless_missing(found).map_err(cannot("look at", &place))?,
    };
    let Some(found) = found else { return Ok(Former { path, ..Former::default() }) };
    let (kind, content) = if found.is_symlink() {
        (Kind::Link, place.read_link()?)
    } else if found.is_file() && is_whole {
        (Kind::File, keeper.keep(&place)?)
    } else {
        (Kind::Attributes, Default::default())
    };
    let (uid, gid, mode) = (found.uid(), found.gid(), found.mode() & 0o7777);
    Ok(Former { kind: kind.into(), path, content: from_os(content), uid, gid, mode })
}

/// After the repair: drops the copies of files whose content it left as it was.
pub(super) fn drop_needless(formers: &mut [Former], keeper: &mut Keeper) {
    for former in formers.iter_mut().filter(|former| former.kind() == Kind::File) {
        if keeper.drop_if_needless(&to_path(&former.path), &to_path(&former.content)) {
            (former.kind, former.content) = (Kind::Attributes.into(), String::new());
        }
    }
}

/// Where to find what was overwritten, for the log.
pub(super) fn describe(formers: &[Former]) -> String {
    let describe = |former: &Former| match former.kind() {
        Kind::File => Some(format!("; the old file is kept as {}", former.content)),
        Kind::Link if to_path(&former.path).read_link().ok() != Some(to_path(&former.content)) => {
            Some(format!("; {} was a link to {}", former.path, former.content))
        }
        _ => None,
    };
    formers.iter().filter_map(describe).collect()
}

/// The modules do it, since they write atomically and follow no link that a user has laid.
pub(super) fn restore(former: &Former, keeper: &mut Keeper) -> Result<(), String> {
    let (path, place) = (Some(former.path.clone()), to_path(&former.path));
    let file_attributes = Some(proto::FileAttributes {
        owner: Some(former.uid.to_string()),
        group: Some(former.gid.to_string()),
        mode: Some(proto::Mode { kind: Some(proto::mode::Kind::Bits(former.mode)) }),
        ..Default::default()
    });
    // The service, or a person, may have written to it since the repair.
    let loses_content = matches!(former.kind(), Kind::File | Kind::Link | Kind::Nothing);
    if loses_content && place.symlink_metadata().is_ok_and(|found| found.is_file()) {
        keeper.keep(&place).map_err(|error| error.to_string())?;
    }
    let src = Some(former.content.clone());
    let file = proto::File { path: path.clone(), follow: Some(false), ..Default::default() };
    let module = match former.kind() {
        Kind::Sysctl => return std::fs::write(&place, &former.content).map_err(|error| error.to_string()),
        // A copy that is gone was needless: the content is as it was.
        Kind::File if to_path(&former.content).exists() => {
            Module::Copy(proto::Copy { src, dest: path, remote_src: Some(true), file_attributes, ..Default::default() })
        }
        Kind::File | Kind::Attributes => Module::File(proto::File { file_attributes, ..file }),
        Kind::Link => {
            Module::File(proto::File { state: Some(file::State::Link.into()), src, force: Some(true), ..file })
        }
        Kind::Nothing => match place.symlink_metadata() {
            Err(_) => return Ok(()),
            // One that has been filled since stays.
            Ok(found) if found.is_dir() => return std::fs::remove_dir(&place).or(Ok(())),
            Ok(_) => Module::File(proto::File { state: Some(file::State::Absent.into()), ..file }),
        },
    };
    chore::run_as_root(module)
}
