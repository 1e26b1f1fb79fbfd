//! Whether two tasks on one claim can both have their way.

use hostwright_core_modules::driver::healing::{Origin, Want};
use hostwright_host::files::links;
use hostwright_host::text;
use hostwright_proto as proto;
use proto::file::State;

use crate::registry::{path_wish, unit_wish};

/// Whether `task` can run without undoing `pinned`, which is in its pinned form and claims something that it claims.
pub fn agree(task: &proto::Task, pinned: &proto::Task) -> bool {
    let is_same = || task == pinned || unit(task).is_some_and(|wanted| Some(wanted) == unit(pinned));
    let Some((ours, theirs)) = path_wish(task).zip(path_wish(pinned)) else { return is_same() };
    let only_attributes =
        |file: &proto::File| matches!(file.state(), State::File | State::Unspecified) || file.recurse();
    let same_content = match (&ours.want, &theirs.want) {
        (Want::Copied { overwrites: false, .. }, Want::Copied { .. })
        | (Want::Copied { .. }, Want::Copied { overwrites: false, .. }) => true,
        (Want::Copied { origin, .. }, Want::Copied { origin: theirs, .. }) => includes(origin, theirs),
        (Want::Copied { is_tree, .. }, Want::Node(folder)) if folder.state() == State::Directory => return *is_tree,
        (Want::Node(file), Want::Node(theirs)) => {
            let same_kind = (file.state(), file.src()) == (theirs.state(), theirs.src());
            let both_exist = file.state() != State::Absent && theirs.state() != State::Absent;
            same_kind || (both_exist && (only_attributes(file) || only_attributes(theirs)))
        }
        (Want::Node(file), _) | (_, Want::Node(file)) => only_attributes(file),
        _ => return is_same(),
    };
    same_content && ours.attributes.zip(theirs.attributes).is_none_or(|(ours, theirs)| fit(ours, theirs))
}

/// Whether a copy from `ours` writes what a pinned one from `theirs` does. A tree is pinned file by file.
fn includes(ours: &Origin, theirs: &Origin) -> bool {
    match (ours, theirs) {
        (Origin::Host(ours), Origin::Host(theirs)) => ours == theirs,
        (Origin::Controller(ours), Origin::Controller(theirs)) => {
            theirs.iter().all(|pinned| ours.iter().any(|blob| blob.sha256 == pinned.sha256))
        }
        _ => false,
    }
}

/// Whether an edit would still hold after the pinned edits of the same file were made again.
pub fn survives<'t>(edit: &proto::Task, pinned: impl IntoIterator<Item = &'t proto::Task>, path: &str) -> bool {
    let replayed = |content: Option<Vec<u8>>, task| crate::registry::replay(task, content.as_deref())?.ok();
    let Ok(now) = links::read(&hostwright_ostext::to_path(path), text::LIMIT) else { return false };
    let Some(repaired) = pinned.into_iter().try_fold(now, replayed) else { return false };
    crate::registry::replay(edit, repaired.as_deref())
        .is_some_and(|edited| edited.is_ok_and(|edited| edited == repaired))
}

fn unit(task: &proto::Task) -> Option<(Option<i32>, Option<bool>, Option<bool>)> {
    unit_wish(task).map(|unit| (unit.state, unit.enabled, unit.masked))
}

/// No attribute is given two values.
pub(super) fn fit(ours: &proto::FileAttributes, theirs: &proto::FileAttributes) -> bool {
    fn texts(given: &proto::FileAttributes) -> [&Option<String>; 7] {
        [&given.owner, &given.group, &given.seuser, &given.serole, &given.setype, &given.selevel, &given.attributes]
    }
    fn equal<T: PartialEq>(ours: &Option<T>, theirs: &Option<T>) -> bool {
        ours.is_none() || theirs.is_none() || ours == theirs
    }
    equal(&ours.mode, &theirs.mode) && texts(ours).into_iter().zip(texts(theirs)).all(|(a, b)| equal(a, b))
}
