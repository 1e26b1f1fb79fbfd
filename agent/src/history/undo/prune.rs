//! Takes back what tasks that have left the playbook had done. Their footprints are made into one operation to undo.
//!
//! Unlike an undo, it passes over what has been edited since, and goes on with the other tasks.

use std::collections::BTreeSet;
use std::io;

use hostwright_host::Intent;
use hostwright_host::failure::Result;
use hostwright_host::files::node::Kind;
use hostwright_host::files::state::{self, Found};
use hostwright_modules::live;
use hostwright_proto::footprints::Print;
use hostwright_proto::{JournalEntry, Operation, PathState, Reading};
use ring::digest::{SHA256, digest};

use super::answer::describe_filled;
use super::replay::Replay;
use super::{Undo, plan};
use crate::history::footprints::{EDIT_LIMIT, Gathered, is_edit};
use crate::history::hunks;
use crate::history::keeper::{Direct, Keeper};
use crate::history::readings::{self, Deputy, Key};
use crate::history::recorded::Recorded;
use crate::history::shown::Censor;

/// More subjects of one task than this share a line.
const NAMED: usize = 5;

/// What the playbook has now.
pub(crate) trait Remaining {
    /// Whether the print's task has left, and nothing else owns what it did.
    fn has_dropped(&self, key: &Key, print: &Print) -> bool;
    /// Whether a task that owns part of this file would change this content of it.
    fn needs_more_of(&self, key: &Key, content: Option<&[u8]>) -> bool;
}

struct Leftover {
    key: Key,
    /// Its place among the subject's prints, of each that goes.
    places: Vec<usize>,
    /// The first of those.
    print: Print,
    wanted: Reading,
    now: Reading,
    /// For a shared file: what is left of it.
    content: Option<Vec<u8>>,
    obstacle: Option<String>,
}

#[derive(Default)]
pub(crate) struct Pruned {
    pub(crate) taken_back: Vec<String>,
    pub(crate) left: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

/// Without a `run` to record it in, nothing is changed.
pub(crate) fn prune(
    gathered: &mut Gathered,
    remaining: &dyn Remaining,
    is_wanted: bool,
    run: Option<&Operation>,
) -> io::Result<Pruned> {
    let mut leftovers = Vec::new();
    for (key, prints) in &gathered.subjects {
        leftovers.extend(find(key, prints, remaining).unwrap_or_default());
    }
    if leftovers.is_empty() {
        return Ok(Pruned::default());
    }
    leftovers.sort_by_key(|leftover| (leftover.print.time, leftover.print.place));
    keep_together(&mut leftovers);
    let mut pruned = Pruned::default();
    if let Some(run) = run.filter(|_| is_wanted && leftovers.iter().any(|one| one.obstacle.is_none())) {
        pruned.warnings = take_back(gathered, &mut leftovers, run)?;
    }
    let censor = Censor::new(&gathered.store, false);
    let (gone, left): (Vec<&Leftover>, Vec<&Leftover>) =
        leftovers.iter().partition(|one| is_wanted && one.obstacle.is_none());
    (pruned.taken_back, pruned.left) = (describe(&gone), describe(&left));
    for line in pruned.taken_back.iter_mut().chain(&mut pruned.left).chain(&mut pruned.warnings) {
        *line = censor.text(line);
    }
    Ok(pruned)
}

/// None if there is nothing to take back of this subject.
fn find(key: &Key, prints: &[Print], remaining: &dyn Remaining) -> Result<Option<Leftover>> {
    let standing = Vec::from_iter((0..prints.len()).filter(|place| prints[*place].pruned_by.is_empty()));
    let mut places = standing.clone();
    places.retain(|place| remaining.has_dropped(key, &prints[*place]));
    let whole = places.iter().copied().find(|place| !is_edit(&prints[*place]));
    // All of it goes back only if no task that is still there has had a hand in it.
    let whole = whole.filter(|_| places == standing);
    if whole.is_none() {
        places.retain(|place| is_edit(&prints[*place]));
    }
    let Some(print) = whole.or(places.first().copied()).map(|place| prints[place].clone()) else { return Ok(None) };
    let mut wanted = print.before.clone().unwrap_or_default();
    let now = match key.path() {
        Some(path) => readings::look(path, !readings::is_unread_file(&wanted))?,
        None => Deputy::of(print.uid)?.look_live(&[&wanted])?.pop().flatten().unwrap_or_default(),
    };
    let (mut content, mut obstacle) = (None, None);
    if now.path.is_none() && now.properties.is_empty() {
        return Ok(None);
    } else if whole.is_some() {
        let is_like = |after: &Reading| match &now.subject {
            Some(subject) if key.path().is_none() => !live::is_edited(subject, &after.properties, &now.properties),
            _ => state::is_unedited(after.path.as_ref(), now.path.as_ref()),
        };
        let is_untouched = prints.iter().flat_map(|print| &print.afters).any(is_like);
        obstacle = (!is_untouched).then(|| "it has been edited since".to_owned());
    } else {
        let Some(text) = read_text(key, &now) else { return Ok(None) };
        let hunks = Vec::from_iter(places.iter().flat_map(|place| &prints[*place].hunks));
        let rest = hunks::revert(&text, hunks.into_iter());
        let was_made = prints.iter().any(|print| print.before.as_ref().is_some_and(|before| before.path.is_none()));
        let is_to_go = was_made && rest.trim_ascii().is_empty() && !remaining.needs_more_of(key, None);
        if rest == text || (!is_to_go && remaining.needs_more_of(key, Some(&rest))) {
            return Ok(None);
        }
        let (sha256, size) = (digest(&SHA256, &rest).as_ref().to_vec(), rest.len() as u64);
        let path = now.path.clone().filter(|_| !is_to_go).map(|state| PathState { sha256, size, ..state });
        (wanted, content) = (Reading { path, ..now.clone() }, Some(rest));
    }
    if places.iter().any(|place| !prints[*place].heirs.is_empty()) {
        obstacle = Some("a new task that has not run here may be the same one".into());
    }
    let leftover = Leftover { key: key.clone(), places, print, wanted, now, content, obstacle };
    Ok(Some(leftover).filter(|one| !readings::is_same(&one.now, &one.wanted)))
}

/// A mount that stays keeps its line in fstab, and an account its home: half of a task's work is worse than all of it.
fn keep_together(leftovers: &mut [Leftover]) {
    let staying = leftovers.iter().filter(|one| one.obstacle.is_some() && one.key.path().is_none());
    let staying = Vec::from_iter(staying.map(|one| (one.print.clone(), readings::word(&one.wanted))));
    for leftover in leftovers.iter_mut().filter(|one| one.obstacle.is_none()) {
        let is_same_work =
            |print: &Print| (&print.doing, &print.claims) == (&leftover.print.doing, &leftover.print.claims);
        let with = staying.iter().find(|(print, _)| is_same_work(print));
        leftover.obstacle = with.map(|(_, word)| format!("it stays with {word}"));
    }
}

fn read_text(key: &Key, now: &Reading) -> Option<Vec<u8>> {
    let found = Found::at(key.path()?).ok()??;
    let is_text = readings::kind(now) == Some(Kind::File) && found.state.stamp == now.path.as_ref()?.stamp;
    let (mut file, mut text) =
        (Some(found).filter(|found| is_text && found.state.size <= EDIT_LIMIT)?.open().ok()?, Vec::new());
    io::Read::read_to_end(&mut file, &mut text).ok().map(|_| text)
}

fn key_of(leftover: &Leftover) -> &str {
    leftover.print.doing.as_ref().map_or("", |doing| &doing.key)
}

/// As if one operation had made all these. A task's paths come before its other subjects, as in a journal.
fn as_operation(leftovers: &[Leftover]) -> Recorded {
    let mut entries = Vec::<JournalEntry>::new();
    let time = leftovers.first().map_or(0, |oldest| oldest.print.time);
    for Leftover { print, wanted, now, .. } in leftovers.iter().filter(|one| one.obstacle.is_none()) {
        let place = entries.iter().position(|entry| (&entry.doing, entry.uid) == (&print.doing, print.uid));
        let entry = match place {
            Some(place) => &mut entries[place],
            None => {
                let (step, doing, repeats) = (entries.len() as u64 + 1, print.doing.clone(), print.repeats.clone());
                entries.push_mut(JournalEntry {
                    time,
                    uid: print.uid,
                    step,
                    doing,
                    repeats,
                    ends: true,
                    ..JournalEntry::default()
                })
            }
        };
        entry.before.push(wanted.clone());
        entry.after.push(now.clone());
    }
    Recorded::of(entries)
}

/// Returns the warnings.
fn take_back(gathered: &mut Gathered, leftovers: &mut [Leftover], run: &Operation) -> io::Result<Vec<String>> {
    let store = gathered.store.clone();
    let mut journal = Direct::open(&store, run)?;
    for content in leftovers.iter().flat_map(|leftover| &leftover.content) {
        journal.keep(&mut &content[..], u64::MAX)?;
    }
    let mut warnings = Vec::new();
    loop {
        let target = as_operation(leftovers);
        let (undo, stages) =
            (Undo { store: &store, operation: run.clone(), target: &target, attempt: None }, plan::stages(&target));
        let survey = undo.survey(&stages)?;
        let edited = survey.edited.iter().map(|(key, what)| (Some(key.clone()), format!("{what} since")));
        if let Some((key, why)) = edited.chain(survey.refusals.iter().cloned()).next() {
            let refused = leftovers.iter_mut().find(|one| Some(&one.key) == key.as_ref() && one.obstacle.is_none());
            refused.ok_or_else(|| io::Error::other(format!("cannot prune: {why}")))?.obstacle = Some(why.clone());
            keep_together(leftovers);
            continue;
        }
        let is_spared = |one: &&mut Leftover| {
            one.obstacle.is_none() && one.key.path().is_none() && !survey.goals.contains_key(&one.key)
        };
        if let Some(spared) = leftovers.iter_mut().find(is_spared) {
            spared.obstacle = Some("it stays".into());
            warnings.extend(survey.staying);
            keep_together(leftovers);
            continue;
        }
        let mut replay = Replay::new(&undo, &survey);
        let made = replay.run(&stages, 0, &mut journal).and_then(|()| replay.repeat(Intent::Apply));
        journal.close(true)?;
        if let Some(why) = made.err().map(|failure| failure.msg).or(replay.failures.pop()) {
            return Err(io::Error::other(format!("cannot prune: {why}")));
        }
        for leftover in leftovers.iter_mut().filter(|one| one.obstacle.is_none()) {
            let is_filled = leftover.key.path().is_some_and(|path| survey.filled.contains_key(path) && path.exists());
            if is_filled || !survey.goals.contains_key(&leftover.key) {
                leftover.obstacle = Some("it stays".into());
            }
            let prints = gathered.subjects.entry(leftover.key.clone()).or_default();
            leftover.places.iter().for_each(|place| prints[*place].pruned_by.clone_from(&run.id));
        }
        warnings.extend([replay.warnings, survey.staying.clone(), describe_filled(&survey, false)].concat());
        let mut seen = BTreeSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        return Ok(warnings);
    }
}

/// A line for each, or for a task with many.
fn describe(leftovers: &[&Leftover]) -> Vec<String> {
    let (mut lines, mut tasks) = (Vec::new(), BTreeSet::new());
    for first in leftovers.iter().filter(|one| tasks.insert(key_of(one))) {
        let title = first.print.doing.as_ref().map_or("", |doing| &doing.title);
        let own = Vec::from_iter(leftovers.iter().filter(|one| key_of(one) == key_of(first)));
        for Leftover { wanted, content, obstacle, .. } in own.iter().take(NAMED).copied() {
            let what = match (readings::word(wanted), content, wanted.path.is_some() || !wanted.properties.is_empty()) {
                (word, Some(_), true) => format!("lines of {word}, set"),
                (word, None, true) => format!("{word}, changed"),
                (word, _, false) => format!("{word}, made"),
            };
            lines.push(format!(
                "{what} by '{title}'{}",
                obstacle.as_ref().map(|why| format!(": {why}")).unwrap_or_default()
            ));
        }
        lines.extend((own.len() > NAMED).then(|| format!("and {} more by '{title}'", own.len() - NAMED)));
    }
    lines
}
