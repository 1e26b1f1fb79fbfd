//! How modules read a host, and the one door by which they change it. It knows no module.
//!
//! - [`door`] is the way of every change. It holds the task's [`locks`], and notes in a [`journal`] what was there.
//!   If the host keeps a history, the door also tells that what is at [`stake`].
//! - An [`effect`] is a change as data, and a [`claim`] names what it touches.
//! - [`files`] observes paths, and has the changes to them. [`text_file`] and [`config_file`] plan those for a text.
//! - [`program`] starts programs, and a [`step`] is one such start as a value. A [`terminal`] is for one that prompts.
//! - [`prefetch`] keeps what is downloaded before its task's turn.
//! - [`acting`] lets one thread of root's do something as another user.
//! - [`rehearsal`] tells whether this is only a copy of the host.
//! - [`Context`] is what the agent tells a module, and [`failure`] why a task failed.
//! - [`foresight`] is what a preview learns of earlier tasks, and tells of itself.
//! - [`expand`], [`mask`], [`names`], [`text`], [`unit`](mod@unit), [`wait`] and [`words`] are small tools that their names explain.

pub mod acting;
pub mod claim;
pub mod config_file;
mod context;
pub mod door;
pub mod effect;
pub mod expand;
pub mod failure;
pub mod files;
pub mod foresight;
pub mod journal;
pub mod locks;
pub mod mask;
pub mod names;
pub mod prefetch;
pub mod program;
pub mod rehearsal;
pub mod resolver;
pub mod stake;
pub mod step;
pub mod terminal;
pub mod text;
pub mod text_file;
pub mod unit;
pub mod wait;
pub mod words;

pub use context::{Context, Environment, Intent, Link, Reserved, Stream, refuse_if_looking};

pub fn random<const N: usize>() -> failure::Result<[u8; N]> {
    Ok(ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(|_| "the host has no random numbers")?.expose())
}
