//! What the resident agent needs to know of a module. `fold` joins the tasks on one path, and `agree` compares two.

mod agree;
mod fold;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use agree::agree;
pub use fold::{Folding, edits_from_nothing, folding, tend_together};
use hostwright_proto as proto;

use crate::Context;

/// What may be done about a task's drift. Each text says why, for the list that pinning prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Healing {
    /// Put right.
    Repaired,
    /// Reported; put right only if the task is tagged `heal`.
    Guarded(&'static str),
    /// Reported, whatever the tags say.
    Watched(&'static str),
    /// A deed and not a state, such as a restart. It is not pinned, but the agent may run it as a handler.
    Deed(&'static str),
    /// A playbook's own program. It is pinned, or run as a handler, only if it is tagged `heal`.
    Command,
    /// Never pinned, and never run as a handler.
    Uncovered(&'static str),
    /// It changes nothing, and so takes no lock either.
    Reads,
}

/// How a pinned task was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Right,
    /// `withheld` says why the healer must not repair it.
    Drifted {
        what: String,
        withheld: Option<String>,
    },
}

/// A task in the form that is pinned.
pub struct Settled {
    pub task: proto::Task,
    /// The content that it writes, and a file on the host that holds it now, if one does.
    pub content: Option<(proto::Blob, Option<PathBuf>)>,
}

/// Turns a `copy` into one task for each path, with nothing left that depends on the source. A file that was
/// downloaded or assembled is pinned as a copy of what it now holds, and a recipe as its parts. Other tasks stay
/// as they are.
pub fn settle(task: &proto::Task, context: &Context) -> Result<Vec<Settled>, String> {
    use proto::task::Module;
    if let Some(parts) = crate::recipe_parts(task, context) {
        let parts = parts.map_err(|failure| failure.msg)?;
        let states = parts.iter().filter(|part| !matches!(crate::healing(part), Healing::Reads | Healing::Deed(_)));
        let settled: Result<Vec<_>, _> = states.map(|part| settle(part, context)).collect();
        return Ok(settled?.into_iter().flatten().collect());
    }
    let as_it_is = |file_attributes: &Option<proto::FileAttributes>, validate: Option<String>| {
        let path = crate::claims(task).into_iter().find_map(|claim| match claim.kind? {
            proto::claim::Kind::File(path) => Some(path),
            _ => None,
        });
        let (src, file_attributes) = (path.clone(), file_attributes.clone());
        proto::Copy { src, dest: path, remote_src: Some(true), file_attributes, validate, ..Default::default() }
    };
    let copy = match &task.module {
        Some(Module::Copy(copy)) => copy,
        Some(Module::GetUrl(download)) => &as_it_is(&download.file_attributes, None),
        Some(Module::Assemble(joined)) => &as_it_is(&joined.file_attributes, joined.validate.clone()),
        _ => return Ok(vec![Settled { task: task.clone(), content: None }]),
    };
    crate::files::settle::copy(copy, context).map_err(|failure| failure.msg)
}
