//! The includes that scouts have loaded. Every host's scout comes to the same ones.
//!
//! The engine loads each anew when it gets there, so one that is out of date only makes for a wrong guess.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_common::guessing;
use hostwright_playbook::vars::PlayVars;
use hostwright_playbook::{Inclusion, Items, Loader, Task};

use crate::job::Job;

/// About as many as one scout can pass.
const KEPT: usize = 128;

#[derive(Clone)]
pub(super) struct Included {
    pub(super) items: Items,
    /// With those of any role that is now public.
    pub(super) play: Arc<PlayVars>,
    pub(super) has_handlers: bool,
}

#[derive(Default)]
pub(super) struct Includes(Mutex<VecDeque<(Arc<Task>, Inclusion, Included)>>);

impl Includes {
    /// `None` if it has a mistake, or if loading it would leave a trace.
    pub(super) fn load(&self, job: &Job, inclusion: Inclusion) -> Option<Included> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept.iter().rfind(|(task, own, _)| Arc::ptr_eq(task, &job.task) && *own == inclusion);
        if let Some((.., included)) = known {
            return Some(included.clone());
        }
        let loaded = Loader::new(&job.world.project, PlayVars::clone(&job.play)).include(&job.task, &inclusion);
        if !loaded.faults.is_empty() || guessing::is_halted() {
            return None;
        }
        let has_handlers = loaded.handlers.iter().any(|group| !group.is_empty());
        let included = Included { items: loaded.items, play: Arc::new(loaded.vars), has_handlers };
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back((job.task.clone(), inclusion, included.clone()));
        Some(included)
    }
}
