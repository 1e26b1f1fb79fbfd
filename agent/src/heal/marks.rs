//! A mark is a hash of a claim and its state. It tells whether something has changed, even if it was wrong before.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_ostext::to_path;
use hostwright_proto::Claim;
use hostwright_proto::claim::Kind;
use ring::digest::{SHA256, digest};

use super::plan::Step;
use super::{claims, module_call};

/// One for each of the step's claims. It examines the step only where no file shows the state.
pub(super) fn of(step: &Step) -> Vec<u64> {
    let mut examined = None;
    let mark = |claim: &Claim| {
        let state = cheap_state(claim)
            .unwrap_or_else(|| examined.get_or_insert_with(|| format!("{:?}", module_call::examine(step))).clone());
        let keys: String = step.entries().map(|entry| entry.key.as_str()).collect();
        let hash = digest(&SHA256, format!("{keys}\0{}\0{state}", claims::word(claim)).as_bytes());
        hash.as_ref().first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
    };
    step.claims.iter().map(mark).collect()
}

fn cheap_state(claim: &Claim) -> Option<String> {
    if let Some(Kind::Sysctl(name)) = &claim.kind {
        return std::fs::read_to_string(sysctl_path(name)).ok();
    }
    let Ok(found) = to_path(claims::path_of(claim)?).symlink_metadata() else { return Some("missing".into()) };
    let attributes = format!("{} {} {}", found.mode(), found.uid(), found.gid());
    match &claim.kind {
        Some(Kind::Path(_)) if !found.is_symlink() => Some(attributes),
        _ if found.is_dir() => None,
        _ => Some(format!("{attributes} {} {} {}.{}", found.ino(), found.len(), found.ctime(), found.ctime_nsec())),
    }
}

pub(super) fn sysctl_path(name: &str) -> PathBuf {
    let swap = |c| match c {
        '.' => '/',
        '/' => '.',
        other => other,
    };
    Path::new("/proc/sys").join(String::from_iter(name.chars().map(swap)))
}
