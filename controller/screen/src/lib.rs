//! The controller's one exit for text.
//!
//! The [`Screen`] learns the run's secrets, and prints through a [`Masker`] that hides them. `cluster_secrets` finds
//! those of Kubernetes in data. `progress` is the line that names the hosts still at work, and `sections` folds
//! GitLab's log.

mod cluster_secrets;
mod masker;
mod progress;
mod screen;
mod sections;

pub use masker::{Masker, Pieces, masked};
pub use screen::{Paragraph, Screen, Tone, Weight, disarm, without_warnings};
