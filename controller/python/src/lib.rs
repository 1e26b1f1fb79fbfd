//! The bridge to Ansible's Python plugins. It starts nothing until one is needed.
//!
//! `folders` knows where the project keeps plugins, and `installation` which Ansible there is. Neither runs Python.
//! `private` makes the copy that `hostwright python install` gives.
//!
//! The `helper` is one process, whose source is in `../helper`. It forks a worker for each [`Conversation`]. Values
//! cross as `wire` has them, and a worker asks for `variables` as its plugin reads them. A [`Bridge`] owns all that.
//!
//! The kinds of plugin are in `templates`, `inventory`, and `modules` with their `documentation`. An action needs the
//! engine, so whoever runs one holds its conversation.

mod bridge;
mod conversation;
mod documentation;
mod folders;
mod helper;
mod installation;
mod inventory;
mod modules;
pub mod private;
mod templates;
mod variables;
mod wire;

pub use bridge::{Bridge, as_one_job};
pub use conversation::{Conversation, Failure, Turn};
pub use documentation::{Documented, choices_of, is_among_choices, option_named};
pub use folders::{Folders, Kind};
pub use installation::{Installation, Origin};
pub use modules::{HostSettings, Packed, Packing, Resolved};
pub use templates::{Fallback, ProjectsOwn};
pub use variables::{InScope, Reading};
