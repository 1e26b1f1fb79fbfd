//! Downloads a task's packages before its turn, by apt's own means and settings, and with none of its locks.

use std::cmp::Reverse;
use std::path::Path;

use hostwright_host::Context;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::prefetch::{self, Batch};
use hostwright_host::program::Program;
use hostwright_proto as proto;
use proto::apt::State;

use super::{plan, tools};
use crate::driver::kinds::Prefetch;

const HELPER: &str = "/usr/lib/apt/apt-helper";
const ARCHIVES: &str = "/var/cache/apt/archives";
/// The account that apt downloads as.
const SANDBOX_USER: &str = "_apt";

/// A file that a command needs, and that apt's cache lacks.
#[derive(Debug, PartialEq)]
struct Download {
    url: String,
    name: String,
    bytes: u64,
    sha256: String,
}

impl Prefetch for proto::Apt {
    /// apt's output tells what it had to download, so nothing may read that.
    fn is_possible(&self, is_unread: bool) -> bool {
        let installs = matches!(self.state(), State::Unspecified | State::Present | State::Latest);
        is_unread && installs && !self.name.is_empty() && self.deb.is_none() && matches!(plan::upgrade(self), Ok(None))
    }

    fn prefetch(&self, context: &Context) -> Result<()> {
        for (command, _) in super::look(self, context)?.simulated {
            download(needed_by(&command, context)?, context)?;
        }
        Ok(())
    }
}

fn download(mut needed: Vec<Download>, context: &Context) -> Result<()> {
    if needed.iter().map(|file| file.bytes).fold(0, u64::saturating_add) > prefetch::room() {
        return Ok(());
    }
    needed.sort_by_key(|file| Reverse(file.bytes));
    let Some(batch) = Batch::begin(needed.iter().map(|file| file.sha256.clone()))? else { return Ok(()) };
    batch.open_to(SANDBOX_USER)?;
    needed.retain(|file| batch.has(&file.sha256));
    let mut helper = Program::users(HELPER, context).arg("download-file");
    for file in &needed {
        helper = helper.arg(&file.url).arg(batch.path(&file.name)).arg(format!("SHA256:{}", file.sha256));
    }
    helper.check()?;
    needed.iter().try_for_each(|file| batch.keep(&file.sha256, &file.name, String::new()))
}

/// Gives apt's cache what has been downloaded for a command. apt gets whatever that leaves.
pub(super) fn hand_over(command: &[String], door: &Door) {
    if !prefetch::has_any() || !door.link.is_unread() || plan::to_install(command).is_empty() {
        return;
    }
    for file in needed_by(command, door).unwrap_or_default() {
        if let Some(prefetched) = prefetch::take(&file.sha256, door) {
            let _ = prefetched.put_in_cache(&Path::new(ARCHIVES).join(&file.name), &file.sha256, door);
        }
    }
}

fn needed_by(command: &[String], context: &Context) -> Result<Vec<Download>> {
    let options = ["-qq", "--print-uris", "-oAcquire::ForceHash=SHA256", "-oDir::Log::Planner="];
    let listed = tools::tool("apt-get", context)?.args(options).args(command).check()?.stdout;
    Ok(listed.lines().filter_map(parse).collect())
}

/// A source on the host itself has nothing to gain, and a login must not come into an argument list.
fn parse(line: &str) -> Option<Download> {
    let [url, name, bytes, hash] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let url = url.strip_prefix('\'')?.strip_suffix('\'')?;
    let server = url.strip_prefix("http://").or_else(|| url.strip_prefix("https://"))?.split('/').next()?;
    if server.contains('@') || name.contains('/') || !name.ends_with(".deb") {
        return None;
    }
    let sha256 = hash.strip_prefix("SHA256:")?.into();
    Some(Download { url: url.into(), name: name.into(), bytes: bytes.parse().ok()?, sha256 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_package_from_a_server_with_no_login_is_downloaded() {
        let expected =
            Download { url: "http://a/b.deb".into(), name: "b_1%3a2_all.deb".into(), bytes: 7, sha256: "ab".into() };
        assert_eq!(parse("'http://a/b.deb' b_1%3a2_all.deb 7 SHA256:ab"), Some(expected));
        for line in [
            "'file:/a/b.deb' b.deb 7 SHA256:ab",
            "'https://me:secret@a/b.deb' b.deb 7 SHA256:ab",
            "'http://a/b.deb' ../b.deb 7 SHA256:ab",
            "'http://a/b.deb' b.deb 7 MD5Sum:ab",
            "Reading package lists...",
        ] {
            assert_eq!(parse(line), None, "{line}");
        }
    }
}
