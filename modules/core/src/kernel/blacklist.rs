//! `kernel_blacklist`.

use hostwright_host::failure::Result;
use hostwright_host::step;
use hostwright_host::text::{self, append};
use hostwright_proto as proto;
use proto::Presence;

use super::{about, normal};
use crate::driver::report::Report;
use crate::edits::{IfMissing, Target, TextEdit, Written};

impl TextEdit for proto::KernelBlacklist {
    type Returns = proto::KernelBlacklistResult;

    fn target(&self) -> Target<'_> {
        let (path, if_missing) = (self.blacklist_file(), IfMissing::CreateUnlessEmpty);
        Target { path, attributes: None, if_missing, follow: true, backup: false, validate: None }
    }

    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        let (name, wanted) = (step::name("name", self.name())?, self.state() != Presence::Absent);
        let is_its = |line: &str| about(line, Some("blacklist"), name).is_some();
        let edited = text::as_unix(&text::decode(content), |old| {
            let mut new: String = old.split_inclusive('\n').filter(|line| wanted || !is_its(line)).collect();
            if wanted && !old.lines().any(is_its) {
                append(&mut new, &format!("blacklist {name}\n"));
            }
            Ok(new)
        })?;
        let edited = text::encode(&edited);
        report.returns = proto::KernelBlacklistResult {
            name: self.name.clone(),
            state: self.state,
            filename: self.blacklist_file.clone(),
            lines: text::decode(&edited).lines().map(Into::into).collect(),
            is_blacklisted: Some(wanted),
        };
        Ok(edited)
    }

    fn removed_part(&self) -> Option<String> {
        (self.state() == Presence::Absent).then(|| TextEdit::key(self))
    }

    fn key(&self) -> String {
        format!("blacklist {}", normal(self.name()))
    }

    fn returns(&self, _: Written, _: &mut Self::Returns) {}
}
