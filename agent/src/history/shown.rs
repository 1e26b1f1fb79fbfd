//! What may leave the host of its history: text with its secrets masked, and no content of what is hidden.

use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::files::checksum::copy_hashing;
use hostwright_host::files::diff;
use hostwright_host::files::node::{self, Kind};
use hostwright_host::files::state::Found;
use hostwright_proto::{Diff, Effect, Reading};

use super::readings;
use super::store::{Store, discretion};
use crate::heal::claims;
use crate::heal::secrets::Secrets;

/// The controller looks no further into a file for secrets.
pub(super) const TEXT_LIMIT: u64 = 64 << 10;

const PASSWORD_FILES: [&str; 5] =
    ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/security/opasswd"];
pub(super) const CONTENT_WORD: &str = "content ";

/// How a rule names a file's content, wherever that is. An empty file hides nothing.
pub(super) fn content_word(reading: &Reading) -> Option<String> {
    let state = reading.path.as_ref().filter(|state| state.size > 0 && !state.sha256.is_empty())?;
    Some(format!("{CONTENT_WORD}{}", hex::encode(&state.sha256)))
}

pub(super) struct Censor {
    store: Store,
    secrets: Secrets,
    hidden: Vec<String>,
}

impl Censor {
    /// The baselines know secrets too, in files that were written before there was a history.
    pub(super) fn new(store: &Store, with_content: bool) -> Self {
        let mut rules = store.rules().unwrap_or_else(|_| vec![discretion::hide_all()]);
        if with_content {
            rules.extend(crate::heal::undone::pinned_rules());
        }
        let (mut secrets, mut hidden) = (Secrets::default(), Vec::from(PASSWORD_FILES.map(String::from)));
        for rule in rules {
            secrets.add(&rule.secrets);
            if rule.hides {
                hidden.extend(rule.subjects);
            }
        }
        Self { store: store.clone(), secrets, hidden }
    }

    pub(super) fn text(&self, text: &str) -> String {
        self.secrets.mask(text)
    }

    fn hides(&self, subject: &str) -> bool {
        self.hidden.iter().any(|top| Path::new(subject).starts_with(top))
    }

    pub(super) fn effect(&self, mut effect: Effect, no_log: bool) -> Effect {
        let is_path = effect.claim.as_ref().and_then(claims::path_of).is_some();
        let is_hidden = effect.claim.as_ref().is_some_and(|claim| self.hides(&claims::word(claim)));
        if no_log || (is_hidden && !is_path) {
            (effect.before, effect.after, effect.reason) = Default::default();
        }
        let mut texts = vec![&mut effect.reason];
        texts.extend(effect.before.values_mut().chain(effect.after.values_mut()));
        if let Some(claim) = effect.claim.as_mut().and_then(|claim| claim.kind.as_mut()) {
            match claim {
                Claim::FileKey(part) => {
                    if no_log || is_hidden {
                        part.key.clear();
                    }
                    texts.extend([&mut part.path, &mut part.key]);
                }
                Claim::Resource(resource) => texts.push(&mut resource.name),
                Claim::File(name)
                | Claim::Path(name)
                | Claim::UnitState(name)
                | Claim::UnitEnabled(name)
                | Claim::UnitMasked(name)
                | Claim::Package(name)
                | Claim::User(name)
                | Claim::Group(name)
                | Claim::Sysctl(name) => texts.push(name),
            }
        }
        for text in texts {
            *text = self.text(text);
        }
        effect
    }

    /// None unless a file's content differs.
    pub(super) fn diff(&self, from: &Reading, to: &Reading) -> Option<Diff> {
        let content = |reading: &Reading| reading.path.as_ref().map(|state| state.sha256.clone()).unwrap_or_default();
        if content(from) == content(to) || [from, to].into_iter().any(readings::is_unread_file) {
            return None;
        }
        let path = readings::word(from);
        let header = |reading: &Reading| reading.path.as_ref().map(|_| self.text(&path)).unwrap_or_default();
        let headed = Diff { before_header: header(from), after_header: self.text(&path), ..Diff::default() };
        let is_hidden =
            self.hides(&path) || [from, to].into_iter().filter_map(content_word).any(|word| self.hides(&word));
        let sides = match is_hidden {
            true => Err("diff skipped: it holds passwords, or a task with `no_log` or `diff: false` wrote it\n".into()),
            false => self.side(from, "old").and_then(|before| Ok((before, self.side(to, "new")?))),
        };
        Some(match sides {
            Ok((before, after)) => Diff { before, after, ..headed },
            Err(why) => Diff { prepared: Some(why), ..headed },
        })
    }

    fn side(&self, reading: &Reading, side: &str) -> Result<String, String> {
        let Some(state) = reading.path.as_ref().filter(|_| readings::kind(reading) == Some(Kind::File)) else {
            return Ok(String::new());
        };
        if state.size > TEXT_LIMIT {
            return Err(format!("diff skipped: {side} file size is greater than {TEXT_LIMIT}\n"));
        }
        // What was never replaced is still in its place.
        let in_place = || {
            let found = Found::at(readings::Key::of(reading, 0).path()?).ok()??;
            let (mut bytes, is_file) = (Vec::new(), hostwright_host::files::state::kind(&found.state) == Kind::File);
            let mut file = Some(found).filter(|found| is_file && found.state.size == state.size)?.open().ok()?;
            (copy_hashing(&mut file, &mut bytes).ok()? == state.sha256).then_some(bytes)
        };
        let bytes = node::read(&self.store.content_path(&state.sha256), TEXT_LIMIT).ok().or_else(in_place);
        let bytes = bytes.ok_or_else(|| format!("diff skipped: the {side} file's content was not kept\n"))?;
        Ok(self.text(&diff::text(&bytes, side)?))
    }
}
