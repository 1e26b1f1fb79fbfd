//! What a repair is about to overwrite, and how to put it back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use hostwright_host::door::Door;
use hostwright_host::files::checksum::copy_hashing;
use hostwright_host::journal::{self, Keeper};
use hostwright_host::locks::{Lock, RUN_PATIENCE};
use hostwright_host::{Context, Intent};
use hostwright_ostext::to_path;
use hostwright_proto::claim::Kind as ClaimKind;
use hostwright_proto::former::Kind;
use hostwright_proto::{Claim, Former};

use crate::heal::store::blobs::open_plain;
use crate::heal::{claims, marks};

/// It fails if a file cannot be kept.
pub(super) fn save<'c>(
    claims: impl IntoIterator<Item = &'c Claim>,
    keeper: &mut dyn Keeper,
) -> Result<Vec<Former>, String> {
    let (mut settings, mut paths) = (BTreeSet::new(), BTreeMap::<PathBuf, bool>::new());
    for claim in claims {
        if let Some(ClaimKind::Sysctl(name)) = &claim.kind {
            settings.insert(marks::sysctl_path(name));
        }
        let Some(path) = claims::path_of(claim).map(to_path) else { continue };
        // An edit writes through a link that has taken its file's place.
        let behind = path.canonicalize().ok().filter(|target| path.is_symlink() && target.is_file());
        for path in behind.into_iter().chain([path]) {
            *paths.entry(path).or_default() |= !matches!(claim.kind, Some(ClaimKind::Path(_)));
        }
    }
    let mut formers = Vec::from_iter(settings.iter().filter_map(|path| journal::note_kernel_setting(path)));
    for (path, with_content) in paths {
        formers.push(journal::note(&path, with_content, keeper).map_err(|failure| failure.msg)?);
    }
    Ok(formers)
}

/// After the repair: forgets the copies of files whose content it left as it was.
pub(super) fn drop_needless(formers: &mut [Former]) {
    let hash = |path: &str| copy_hashing(&mut open_plain(&to_path(path)).ok()?, &mut std::io::sink()).ok();
    for former in formers.iter_mut().filter(|former| former.kind() == Kind::File) {
        if hash(&former.path).is_some_and(|now| Some(now) == hash(&former.content)) {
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

pub(super) fn restore(former: &Former, keeper: &mut dyn Keeper) -> Result<(), String> {
    let path = to_path(&former.path);
    let door = Door::open(&Lock::on_path(&path), RUN_PATIENCE, &Context::unlinked(Intent::Apply))
        .map_err(|failure| failure.msg)?;
    // The service, or a person, may have written to it since the repair.
    let loses_content = matches!(former.kind(), Kind::File | Kind::Link | Kind::Nothing);
    if loses_content && path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        keeper.keep(&path).map_err(|error| error.to_string())?;
    }
    door.restore(former).map_err(|failure| failure.msg)
}
