//! What the resident agent needs to know of a module. `settle` gives a task its pinned form, `fold` joins the tasks on
//! one path, `agree` compares two, and `wishes` reads what a task or a command line asks for.

mod agree;
mod fold;
mod settle;
#[cfg(test)]
mod tests;
mod wishes;

pub use agree::{agree, survives};
pub use fold::{Folding, edits_from_nothing, folding, idle_among, inherits_from, tend_together};
pub use settle::{Settled, Source, settle, source};
pub use wishes::{command_words, named_by_command, unit_wishes};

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
    Drifted {
        what: String,
        /// Why the healer must not repair it.
        withheld: Option<String>,
        /// What a repair changes inside a claimed tree.
        paths: Vec<String>,
    },
}
