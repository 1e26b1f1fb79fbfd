//! Whether two tasks on one claim can both have their way.

use hostwright_host::files::links;
use hostwright_host::text;
use hostwright_proto as proto;
use proto::file::State;
use proto::task::Module as Task;

use super::fold::attributes_of;

/// Whether `task` can run without undoing `pinned`, which is in its pinned form and claims something that it claims.
pub fn agree(task: &proto::Task, pinned: &proto::Task) -> bool {
    let only_attributes =
        |file: &proto::File| matches!(file.state(), State::File | State::Unspecified) || file.recurse();
    let is_file = |task: &proto::Task| {
        matches!(task.module, Some(Task::Copy(_) | Task::Assemble(_))) || crate::registry::edit_target(task).is_some()
    };
    let same_content = match (&task.module, &pinned.module) {
        (Some(Task::Copy(copy)), Some(Task::Copy(theirs))) if theirs.remote_src() => {
            let forces = copy.force.unwrap_or(true) && theirs.force.unwrap_or(true);
            !forces || (copy.remote_src() && copy.src == theirs.src)
        }
        (Some(Task::Copy(copy)), Some(Task::Copy(theirs))) => {
            let hashes = |copy: &proto::Copy| -> Vec<Vec<u8>> {
                let kinds = copy.entries.iter().filter_map(|entry| entry.kind.as_ref());
                kinds
                    .filter_map(|kind| {
                        if let proto::source_entry::Kind::File(blob) = kind { Some(blob.sha256.clone()) } else { None }
                    })
                    .collect()
            };
            let forces = copy.force.unwrap_or(true) && theirs.force.unwrap_or(true);
            !forces || hashes(theirs).iter().all(|hash| hashes(copy).contains(hash))
        }
        (Some(Task::Copy(tree)), Some(Task::File(folder))) if folder.state() == State::Directory => {
            return tree.source_is_directory();
        }
        (Some(Task::File(file)), Some(Task::File(theirs))) => {
            let same_kind = (file.state(), file.src()) == (theirs.state(), theirs.src());
            let both_exist = file.state() != State::Absent && theirs.state() != State::Absent;
            same_kind || (both_exist && (only_attributes(file) || only_attributes(theirs)))
        }
        (Some(Task::File(file)), _) => only_attributes(file) && is_file(pinned),
        (_, Some(Task::File(file))) => only_attributes(file) && is_file(task),
        _ => return task == pinned || unit(task).is_some_and(|wanted| Some(wanted) == unit(pinned)),
    };
    same_content && attributes_of(task).zip(attributes_of(pinned)).is_none_or(|(ours, theirs)| fit(ours, theirs))
}

/// Whether an edit would still hold after the pinned edits of the same file were made again.
pub fn survives<'t>(edit: &proto::Task, pinned: impl IntoIterator<Item = &'t proto::Task>, path: &str) -> bool {
    let replayed = |content: Option<Vec<u8>>, task| crate::registry::replay(task, content.as_deref())?.ok();
    let Ok(now) = links::read(&hostwright_ostext::to_path(path), text::LIMIT) else { return false };
    let Some(repaired) = pinned.into_iter().try_fold(now, replayed) else { return false };
    crate::registry::replay(edit, repaired.as_deref())
        .is_some_and(|edited| edited.is_ok_and(|edited| edited == repaired))
}

/// `service` and `systemd` say the same in two ways.
fn unit(task: &proto::Task) -> Option<(Option<i32>, Option<bool>, Option<bool>)> {
    let unit = match &task.module {
        Some(Task::Systemd(unit)) => unit,
        Some(Task::Service(service)) => service.systemd.as_ref()?,
        _ => return None,
    };
    Some((unit.state, unit.enabled, unit.masked))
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
