//! The secrets that recorded tasks held, and the subjects whose content is never shown.

use std::io::{self, ErrorKind};

use hostwright_proto::Discretion;
use hostwright_proto::discretion::Rule;

use super::Store;
use super::limits::AGE_LIMIT;
use crate::heal::store::{read, write};
use crate::history::now;
use crate::history::shown::CONTENT_WORD;

/// A rule that is given again is written at most this often.
const RENEWAL: i64 = 60 * 60 * 1000;
const SIZE_LIMIT: usize = 16 << 20;

impl Store {
    pub(in crate::history) fn rules(&self) -> io::Result<Vec<Rule>> {
        match read::<Discretion>(&self.folder.join("discretion")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => Ok(read?.rules),
        }
    }

    pub(in crate::history) fn withhold(&self, rule: Rule) -> io::Result<()> {
        self.change_rules(&|rules| {
            let is_same = |known: &&mut Rule| {
                (&known.subjects, &known.secrets, known.hides) == (&rule.subjects, &rule.secrets, rule.hides)
            };
            match rules.iter_mut().find(is_same) {
                Some(known) if known.time > now() - RENEWAL => {}
                Some(known) => known.time = now(),
                None => rules.push(Rule { time: now(), ..rule.clone() }),
            }
        })
    }

    /// A rule is needed until what its task wrote has been replaced, and the journal of that has gone too.
    pub(super) fn expire_rules(&self) -> io::Result<()> {
        self.change_rules(&|rules| {
            let old = Vec::from_iter(rules.iter().filter(|rule| rule.time < now() - AGE_LIMIT).cloned());
            let is_passing = |rule: &Rule| rule.subjects.iter().all(|subject| subject.starts_with(CONTENT_WORD));
            let is_replaced =
                |rule: &Rule| old.iter().any(|later| later.time > rule.time && later.subjects == rule.subjects);
            rules.retain(|rule| !(old.contains(rule) && (is_passing(rule) || is_replaced(rule))));
        })
    }

    fn change_rules(&self, change: &dyn Fn(&mut Vec<Rule>)) -> io::Result<()> {
        let _turn = self.take_turn()?;
        let before = match self.rules() {
            // Nobody can tell any more what was secret, so no file is shown from now on.
            Err(error) if error.kind() == ErrorKind::InvalidData => vec![hide_all()],
            read => read?,
        };
        let mut after = Discretion { rules: before.clone() };
        change(&mut after.rules);
        if prost::Message::encoded_len(&after) > SIZE_LIMIT {
            return Err(io::Error::other(format!("the history's secrets are over {} MiB", SIZE_LIMIT >> 20)));
        }
        if after.rules == before { Ok(()) } else { write(&self.folder.join("discretion"), &after) }
    }
}

pub(in crate::history) fn hide_all() -> Rule {
    Rule { subjects: vec!["/".into()], hides: true, ..Rule::default() }
}
