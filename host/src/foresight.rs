//! What a previewed module can learn of the tasks before it, and what it tells of itself.
//!
//! A module reads the host as it is. The controller knows what the earlier tasks would have changed, and judges the
//! answer by its outlook. Outside a preview these functions do nothing.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hostwright_ostext::to_path;
use hostwright_proto as proto;

use crate::claim::{self, Claim};
use crate::effect::{Effect, Kind};
use crate::{Context, names};

/// One preview's earlier effects, and its outlook so far.
pub struct Foresight {
    earlier: Vec<proto::Effect>,
    outlook: Mutex<proto::Outlook>,
}

impl Foresight {
    pub fn new(earlier: Vec<proto::Effect>) -> Self {
        Self { earlier, outlook: Mutex::default() }
    }

    fn outlook(&self) -> MutexGuard<'_, proto::Outlook> {
        self.outlook.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds to an outcome what the module has noted, and the claims that its task owns.
    pub fn complete(&self, outcome: &mut proto::Outcome, owned: Vec<proto::Claim>) {
        let noted = std::mem::take(&mut *self.outlook());
        let outlook = outcome.outlook.get_or_insert_default();
        for claim in owned {
            let absent = claim.kind.as_ref().is_some_and(is_absent);
            outlook.premises.push(proto::Premise { claim: Some(claim), owned: true, absent });
        }
        outlook.premises.extend(noted.premises);
        (outlook.asked, outlook.unlisted, outlook.doubts) = (noted.asked, noted.unlisted, noted.doubts);
    }
}

fn is_absent(claim: &Claim) -> bool {
    match claim {
        Claim::File(path) | Claim::Path(path) | Claim::FileKey(proto::FileKey { path, .. }) => {
            to_path(path).symlink_metadata().is_err()
        }
        Claim::User(name) => names::user(name).is_none(),
        Claim::Group(name) => names::group(name).is_none(),
        _ => false,
    }
}

/// The last effect that an earlier task is sure to have on a claim. By asking, a module promises to go by the answer.
///
/// The first time there is none. The controller sees the question, and sends the task again if it has an answer.
pub fn earlier<'a>(claim: Claim, context: &Context<'a>) -> Option<&'a proto::Effect> {
    let foresight = context.link.foresight()?;
    let claim = proto::Claim { kind: Some(claim) };
    let found = foresight.earlier.iter().rfind(|effect| effect.claim.as_ref() == Some(&claim));
    foresight.outlook().asked.push(claim);
    found
}

/// Whether there is a folder at the path, or would be after the earlier tasks.
pub fn is_folder(path: &Path, context: &Context) -> bool {
    if path.is_dir() || context.link.foresight().is_none() || path.exists() {
        return path.is_dir();
    }
    let made = earlier(claim::node(path), context).filter(|effect| effect.kind() != Kind::Delete);
    made.is_some_and(|effect| effect.after.get("state").is_none_or(|state| state == "directory"))
}

/// Whether an earlier task would put anything at a path that has nothing now.
pub fn would_exist(path: &Path, context: &Context) -> bool {
    if context.link.foresight().is_none() {
        return false;
    }
    let effects = [claim::node(path), claim::file(path)].map(|claim| earlier(claim, context));
    effects.into_iter().flatten().any(|effect| effect.kind() != Kind::Delete)
}

/// The answer rests on something that the task does not own.
pub fn note_read(claim: Claim, context: &Context) {
    if context.link.foresight().is_some() {
        note_premise(is_absent(&claim), claim, context);
    }
}

/// The answer rests on what a path holds.
pub fn note_content(path: &Path, context: &Context) {
    if context.link.foresight().is_some() {
        note_read(claim::file(crate::files::node::resolve(path)), context);
    }
}

/// As [`note_read`], for something that is often absent, and that only a task which names it would make.
pub fn note_setting(claim: Claim, context: &Context) {
    note_premise(false, claim, context);
}

/// The answer rests on there being no such thing, or no more such things than there are.
pub fn note_search(claim: Claim, context: &Context) {
    note_premise(true, claim, context);
}

fn note_premise(absent: bool, claim: Claim, context: &Context) {
    if let Some(foresight) = context.link.foresight() {
        let claim = Some(proto::Claim { kind: Some(claim) });
        foresight.outlook().premises.push(proto::Premise { claim, owned: false, absent });
    }
}

/// Later tasks can count on this, although it is none of the task's effects.
pub fn note_unlisted(effect: Effect, context: &Context) {
    if let Some(foresight) = context.link.foresight() {
        foresight.outlook().unlisted.push(effect.into_parts().0);
    }
}

/// The real run may differ, for a reason of the task's own. Unlike an `unknown` effect, this is no change.
pub fn note_doubt(reason: &str, context: &Context) {
    if let Some(foresight) = context.link.foresight() {
        foresight.outlook().doubts.push(reason.into());
    }
}
