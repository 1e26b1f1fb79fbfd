//! Downloads a file before its task's turn. Its checksum makes sure that it is the one that the task would get.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::checksum;
use hostwright_host::prefetch::{self, Batch, Prefetched};
use hostwright_host::{Context, expand, wait};
use hostwright_proto as proto;

use super::{Answer, expected_checksum, has_literal_checksum, open};
use crate::driver::kinds::Prefetch;
use crate::net::download::without_credentials;

const PREFETCHED: &str = "content";
/// After each, a prefetch sees whether it is still wanted.
const PIECE_BYTES: u64 = 256 << 10;

impl Prefetch for proto::GetUrl {
    /// No login is tried early: an earlier task may be what makes it right, and a wrong one can lock an account.
    fn is_possible(&self, _: bool) -> bool {
        let options = self.http.clone().unwrap_or_default();
        let has_login = options.url_username.is_some()
            || options.client_cert.is_some()
            || !options.headers.is_empty()
            || without_credentials(self.url()) != self.url();
        let is_served = ["http://", "https://"].iter().any(|scheme| self.url().starts_with(scheme));
        is_served && !has_login && !self.force() && has_literal_checksum(self)
    }

    fn prefetch(&self, context: &Context) -> Result<()> {
        let (path, key) = (expand::path(self.dest(), context.environment), key_of(self));
        let Some((algorithm, hash)) = expected_checksum(self, context)? else { return Ok(()) };
        let is_expected = |path: &Path| checksum::of_file(path, algorithm).is_ok_and(|found| found == hash);
        // In a folder, the server's answer also names the file.
        if path.is_dir() || (path.is_file() && is_expected(&path)) {
            return Ok(());
        }
        let Some(batch) = Batch::begin([key.clone()])? else { return Ok(()) };
        let http = self.http.clone().map(|options| proto::HttpOptions { use_netrc: Some(false), ..options });
        let answer = open(&Self { http, ..self.clone() }, self.url(), "GET", None, context)?;
        if answer.status != Some(200) {
            refuse!("Request failed: {}", answer.summary);
        }
        let (mut body, mut file) = (answer.body.take(prefetch::room()), batch.create(PREFETCHED)?);
        while io::copy(&mut body.by_ref().take(PIECE_BYTES), &mut file).cannot("get", self.url())? > 0 {
            wait::sleep(Duration::ZERO, context)?;
        }
        // One that is wrong, or was cut short for want of room, is left to the task.
        if is_expected(&batch.path(PREFETCHED)) { batch.keep(&key, PREFETCHED, answer.summary) } else { Ok(()) }
    }
}

/// The answer that the server has given earlier, if it was asked.
pub(super) fn take(task: &proto::GetUrl, context: &Context) -> Option<Answer> {
    if !task.is_possible(false) {
        return None;
    }
    let Prefetched { file, summary, .. } = prefetch::take(&key_of(task), context)?;
    Some(Answer { status: Some(200), summary, name: String::new(), body: Box::new(file) })
}

fn key_of(task: &proto::GetUrl) -> String {
    format!("{} {}", task.checksum(), task.url())
}
