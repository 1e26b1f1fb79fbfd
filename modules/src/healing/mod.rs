//! What follows for the resident agent from what modules declare. `fold` joins the tasks on one path, `agree` compares
//! two, and `wishes` reads what a task or a command line asks for.

mod agree;
mod fold;
#[cfg(test)]
mod tests;
mod wishes;

pub use agree::{agree, survives};
pub use fold::{
    Folding, edits_from_nothing, folding, idle_among, inherits_from, reconcile_together, writes_whole_file,
};
pub use wishes::{command_words, named_by_command, paths_in_command, unit_wishes};
