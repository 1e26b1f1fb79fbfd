//! Prepares the handlers that a repair would owe.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap};

use hostwright_engine::{EndedBatch, Status, TaskResult};
use hostwright_inventory::Name;
use hostwright_proto::{Class, Entry, Handler};
use hostwright_transport::Offer;

use crate::draft::{Draft, PreparedHandler};
use crate::note::{Note, Route};

/// Gives each of the batch's tasks the handlers that it notifies, and those that they notify in turn.
pub(crate) async fn attach(batch: &mut dyn EndedBatch, host: &Name, draft: &mut Draft) {
    let mut known = HashMap::new();
    for mut notifications in draft.notifications() {
        let mut owed = BTreeMap::new();
        while let Some(name) = notifications.pop() {
            for index in batch.handlers().answering(&name) {
                if let Slot::Vacant(slot) = known.entry(index) {
                    let result = batch.prepare_handler(host, index).await;
                    slot.insert(from_result(batch.handlers().title(index), index, result, draft.is_remote()));
                }
                if owed.insert(index, known[&index].clone()).is_none() {
                    notifications.extend(known[&index].notify.iter().cloned());
                }
            }
        }
        draft.attach(owed.into_values());
    }
}

fn from_result(title: String, order: usize, result: TaskResult, is_remote: bool) -> PreparedHandler {
    let notes = Note::recover(result.notes);
    let bar = |note: &Note| match &note.entry {
        entry if !entry.depends_on.is_empty() => Some(format!("depends on {}", entry.depends_on)),
        Entry { task: None, .. } => None,
        entry if entry.class() == Class::Uncovered => Some(format!("is not for the agent ({})", entry.reason)),
        _ => (is_remote && note.route.as_ref().is_some_and(Route::is_local)).then(|| "runs on the controller".into()),
    };
    let barred = match result.status {
        Status::Failed | Status::Unreachable => Some("needs the controller".into()),
        _ => notes.iter().find_map(bar),
    };
    let at_once = notes.iter().map(|note| note.entry.at_once).max().unwrap_or(0);
    let handler = Handler { title, order: order as u32, entries: Vec::new(), barred, at_once };
    let mut prepared = PreparedHandler {
        handler,
        offer: Offer::new(),
        notify: result.notify.iter().map(ToString::to_string).collect(),
    };
    if prepared.handler.barred.is_none() {
        for note in notes.into_iter().filter(|note| note.entry.task.is_some()) {
            prepared.handler.entries.push(note.entry);
            prepared.offer.extend(note.offer);
        }
    }
    prepared
}
