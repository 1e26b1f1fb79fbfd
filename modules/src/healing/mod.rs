//! What the resident agent needs to know of a module. `pinned_form` gives a task its pinned form, `fold` joins the tasks on
//! one path, `agree` compares two, and `wishes` reads what a task or a command line asks for.

mod agree;
mod fold;
mod pinned_form;
#[cfg(test)]
mod tests;
mod wishes;

pub use agree::{agree, survives};
pub use fold::{Folding, edits_from_nothing, folding, idle_among, inherits_from, reconcile_together};
pub use pinned_form::{Source, pinned_form, source};
pub use wishes::{command_words, named_by_command, unit_wishes};
