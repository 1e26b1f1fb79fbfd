//! The slowest tasks, at the end of a verbose run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hostwright_engine::{Event, Reporter};
use hostwright_inventory::Name;
use hostwright_screen::{Paragraph, Screen, Tone};
use indexmap::IndexMap;

const SHOWN: usize = 10;

pub(crate) struct Slowest {
    screen: Arc<Screen>,
    times: Mutex<Times>,
}

#[derive(Default)]
struct Times {
    started: HashMap<Name, Instant>,
    /// By title and place, each task's longest time on one host.
    longest: IndexMap<String, (Duration, Name)>,
}

impl Slowest {
    pub(crate) fn new(screen: Arc<Screen>) -> Self {
        Self { screen, times: Mutex::default() }
    }
}

impl Reporter for Slowest {
    fn report(&self, event: &Event) {
        let mut times = self.times.lock().unwrap_or_else(PoisonError::into_inner);
        match *event {
            Event::Working { host, .. } => {
                times.started.insert(host.clone(), Instant::now());
            }
            Event::Finished { heading, host, .. } => {
                let Some(taken) = times.started.remove(host).map(|start| (start.elapsed(), host.clone())) else {
                    return;
                };
                let task = format!("{} ({})", heading.title.trim(), heading.task.pos);
                let longest = times.longest.entry(task).or_insert_with(|| taken.clone());
                *longest = taken.max(longest.clone());
            }
            Event::Recap { .. } if !times.longest.is_empty() => {
                let slowest = std::mem::take(&mut times.longest).sorted_by(|_, a, _, b| b.cmp(a)).take(SHOWN);
                let masker = self.screen.masker();
                let lines = slowest.map(|(task, (time, host))| {
                    format!("\n{:9.3} s  {} on {host}", time.as_secs_f64(), masker.text(&task))
                });
                let text = format!("Slowest tasks:{}", String::from_iter(lines));
                self.screen.print_parts(&[Paragraph::masked(Tone::Faint, text)]);
            }
            _ => {}
        }
    }
}
