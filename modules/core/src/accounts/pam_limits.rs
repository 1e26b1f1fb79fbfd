//! `pam_limits`.

use hostwright_host::config_file::one_line;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::step::spelt;
use hostwright_host::text::{self, append};
use hostwright_proto as proto;
use proto::pam_limits::{Item, Type};

use crate::driver::healing::Healing;
use crate::driver::report::Report;
use crate::edits::{DiffShape, IfMissing, Target, TextEdit, Written};

impl TextEdit for proto::PamLimits {
    type Returns = proto::PamLimitsResult;

    const DIFF: DiffShape = DiffShape::Content;

    fn target(&self) -> Target<'_> {
        let (if_missing, backup) = (IfMissing::Create, self.backup());
        Target { path: self.dest(), attributes: None, if_missing, follow: true, backup, validate: None }
    }

    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        let Some(wanted) = amount(self, self.value()) else {
            refuse!("'{}' is not a limit: give a number or unlimited; for nice and priority, -20 to 19", self.value());
        };
        if self.use_max() && self.use_min() {
            refuse!("use_max and use_min cannot be used together");
        }
        if self.domain().is_empty() || self.domain().contains(|c: char| c.is_whitespace() || c == '#') {
            refuse!("domain must be one word");
        }
        let (key, given) = (self.key(), one_line("comment", self.comment())?);
        let written = |comment: &str| {
            let comment = if given.is_empty() { comment } else { given };
            format!("{key}\t{}{}{comment}\n", self.value(), if comment.is_empty() { "" } else { "\t#" })
        };
        let edited = text::as_unix(&text::decode(content), |old| {
            let mut lines = text::lines(old);
            for line in &mut lines {
                let (setting, comment) = text::unended(line).split_once('#').unwrap_or((line, ""));
                let [domain, kind, item, value] = setting.split_whitespace().collect::<Vec<_>>()[..] else { continue };
                if [domain, kind, item].join("\t") != key {
                    continue;
                }
                let will_do = |own| self.use_max() && own >= wanted || self.use_min() && own <= wanted;
                if value != self.value() && !amount(self, value).is_some_and(will_do) {
                    *line = written(comment);
                }
                report.msg = Some(line.clone());
            }
            let mut new = lines.concat();
            if report.msg.is_none() {
                append(&mut new, report.msg.insert(written("")));
            }
            Ok(new)
        })?;
        Ok(text::encode(&edited))
    }

    fn key(&self) -> String {
        let kind = match self.limit_type() {
            Type::Hard => "hard",
            Type::Soft => "soft",
            Type::Both | Type::Unspecified => "-",
        };
        format!("{}\t{kind}\t{}", self.domain(), spelt(self.limit_item().as_str_name()))
    }

    fn returns(&self, written: Written, returns: &mut Self::Returns) {
        if let Written::BackedUp(copy) = written {
            returns.backup_file = Some(copy);
        }
    }

    fn healing(&self) -> Healing {
        Healing::Guarded("PAM")
    }
}

/// A value as a number that compares rightly.
fn amount(task: &proto::PamLimits, value: &str) -> Option<i128> {
    match value {
        _ if matches!(task.limit_item(), Item::Nice | Item::Priority) => {
            value.parse().ok().filter(|nice| (-20..=19).contains(nice))
        }
        "unlimited" | "infinity" | "-1" => Some(i128::MAX),
        _ => value.parse::<u64>().ok().map(Into::into),
    }
}
