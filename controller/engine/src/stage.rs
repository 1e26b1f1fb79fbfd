//! What an enrolled host is told of the play that a task is in.

use std::collections::HashMap;

use hostwright_inventory::Name;
use hostwright_playbook::{Play, Playbook};
use hostwright_proto::Notified;
use hostwright_screen::Screen;

use crate::checkout::name_in_project;

#[derive(Clone)]
pub struct Stage {
    /// The playbook on the command line.
    pub(crate) playbook: String,
    /// The one that holds the play.
    pub(crate) file: String,
    /// The play's name or its hosts, as they are written, and its place among the plays that share those.
    pub(crate) play: String,
    /// Its smallest batch, if it has `serial`.
    pub serial: Option<usize>,
    pub(crate) has_handlers: bool,
    /// The hosts of the batch after this one.
    pub(crate) next_batch: Vec<Name>,
}

impl Stage {
    /// One for each play.
    pub(crate) fn all_of(playbook: &Playbook) -> Vec<Self> {
        let mut namesakes = HashMap::<_, usize>::new();
        let stage = |play: &Play| {
            let written = play.name.as_ref().unwrap_or(&play.hosts).to_inert().to_string();
            let count = namesakes.entry((play.pos.path().to_owned(), written.clone())).or_default();
            *count += 1;
            Self {
                playbook: name_in_project(&playbook.path),
                file: name_in_project(play.pos.path()),
                play: format!("{written} ({count})"),
                serial: None,
                has_handlers: false,
                next_batch: Vec::new(),
            }
        };
        playbook.plays.iter().map(stage).collect()
    }

    pub fn playbooks(&self) -> Vec<String> {
        let mut names = vec![self.playbook.clone(), self.file.clone()];
        names.dedup();
        names
    }

    pub(crate) fn notified(&self, notification: &str, screen: &Screen) -> Notified {
        Notified {
            playbook: self.file.clone(),
            play: self.play.clone(),
            notification: notification.into(),
            title: screen.masker_for_keeping().text(notification),
            ..Notified::default()
        }
    }
}
