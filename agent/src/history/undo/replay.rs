//! Makes an undo's moves. Each stage is recorded as a task is, and the journal says how far they have got.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hostwright_host::acting::Actor;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::node::{self, Kind};
use hostwright_host::files::state;
use hostwright_host::locks::{Lock, RUN_PATIENCE};
use hostwright_host::stake::{Reach, Stake, Witness};
use hostwright_host::{Intent, Link, Stream};
use hostwright_modules::live;
use hostwright_proto::{Blob, Doing, Effect, JournalEntry, PathState, Reading, Recording, Task};

use super::Undo;
use super::plan::{Move, Stage};
use super::survey::{Goal, Survey};
use crate::heal::fault;
use crate::history::keeper::{Direct, Keeper};
use crate::history::readings::{self, Deputy, Key};
use crate::history::recorded::OVERVIEW;
use crate::history::recorder::{Ending, Recorder};
use crate::history::task::open_keeper;

pub(super) struct Replay<'a> {
    undo: &'a Undo<'a>,
    survey: &'a Survey,
    paths: Vec<PathBuf>,
    /// Those that have gone back since their readers were last told.
    stale: Vec<PathBuf>,
    pub(super) warnings: Vec<String>,
    pub(super) failures: Vec<String>,
}

fn stake_of(reading: &Reading, key: &Key) -> Stake {
    match key.path() {
        Some(path) => {
            Stake::path(path, if readings::is_unread_file(reading) { Reach::Attributes } else { Reach::Content })
        }
        None => Stake::Live(Box::new(reading.subject.clone().unwrap_or_default())),
    }
}

impl<'a> Replay<'a> {
    pub(super) fn new(undo: &'a Undo<'a>, survey: &'a Survey) -> Self {
        let done = undo.attempt.iter().flat_map(|attempt| attempt.subjects.keys()).filter_map(Key::path);
        let stale = done.map(Into::into).collect();
        Self { undo, survey, paths: survey.paths(), stale, warnings: Vec::new(), failures: Vec::new() }
    }

    fn recorder(&self, doing: Doing, actor: Actor) -> Recorder {
        let (operation, doing) = (Some(self.undo.operation.clone()), Some(doing));
        Recorder::new(Recording { operation, doing, keeps_own: true, ..Recording::default() }, actor, open_keeper)
    }

    fn overview(&self, actor: Actor) -> Recorder {
        let undoes = &self.undo.operation.undoes;
        let title = if undoes.is_empty() { "Prune".into() } else { format!("Undo {undoes:.8}") };
        self.recorder(
            Doing { title, key: OVERVIEW.into(), at_once: self.undo.target.at_once(), ..Doing::default() },
            actor,
        )
    }

    /// An error has stopped it half way. `first` is the number of the first of the stages.
    pub(super) fn run(&mut self, stages: &[Stage], first: usize, journal: &mut Direct) -> Result<()> {
        // All is noted at the start too, since one move may take along what a later one is for, as a purge does.
        let (mut overviews, mut users) = (Vec::new(), self.survey.users());
        users.insert(Actor::own().uid);
        for uid in users {
            let deputy = Deputy::of(uid)?;
            let is_theirs = |key: &Key| if let Key::Live(own, _) = key { *own == uid } else { uid == Actor::own().uid };
            let goals = self.survey.goals.iter().filter(|(key, _)| is_theirs(key));
            let recorder = self.overview(deputy.actor.clone());
            let stakes = Vec::from_iter(goals.map(|(key, goal)| stake_of(&goal.now, key)));
            recorder.before(&stakes, &deputy.context(Intent::Apply))?;
            overviews.push((recorder, deputy));
        }
        let made = self.make_all(stages, first, journal);
        for (recorder, deputy) in overviews {
            self.warnings.extend(recorder.end(Ending::default(), &deputy.context(Intent::Apply)));
        }
        made
    }

    fn make_all(&mut self, stages: &[Stage], first: usize, journal: &mut Direct) -> Result<()> {
        for (index, stage) in stages.iter().enumerate() {
            let moves = Vec::from_iter(stage.moves.iter().filter(|one| self.survey.goals.contains_key(&one.note.key)));
            if moves.is_empty() {
                continue;
            }
            fault::point("before a stage of an undo");
            let deputy = Deputy::of(stage.step.uid)?;
            let recorder = self.recorder(stage.step.doing.clone(), deputy.actor.clone());
            let made = match stage.is_of_paths() {
                true => self.set_paths(&moves, &deputy, &recorder),
                false => self.set_live(&moves, &deputy, &recorder),
            };
            let ending = Ending { effects: Some(Vec::new()), failed: made.is_err(), ..Ending::default() };
            recorder.end(ending, &deputy.context(Intent::Apply));
            made?;
            let progress = (first + index + 1) as u64;
            journal.append(JournalEntry { progress, ..JournalEntry::default() }).map_err(|error| error.to_string())?;
        }
        self.refresh()?;
        for uid in self.survey.users() {
            if let Err(failure) = self.set_last(&Deputy::of(uid)?) {
                self.failures.push(failure.msg);
            }
        }
        Ok(())
    }

    /// What is in the way goes first, from the inside out. The rest comes back from the outside in.
    fn set_paths(&mut self, moves: &[&Move], deputy: &Deputy, recorder: &Recorder) -> Result<()> {
        let context = deputy.context(Intent::Apply);
        let (mut due, mut stakes) = (Vec::new(), Vec::new());
        for Move { note, is_final } in moves {
            let Some(path) = note.key.path() else { continue };
            let now = readings::look(path, !readings::is_unread_file(&note.before))?;
            let is_moot = readings::is_unread_file(&note.before) && readings::kind(&now) != Some(Kind::File);
            if !is_moot && !readings::is_same(&now, &note.before) {
                stakes.push(stake_of(&now, &note.key));
                due.push((path, now, note.before.path.as_ref(), *is_final));
            }
        }
        recorder.before(&stakes, &context)?;
        due.sort_by_key(|(path, ..)| *path);
        let open_door = |path: &Path| Door::open(&Lock::on_path(path), RUN_PATIENCE, &context);
        for (path, now, wanted, _) in due.iter().rev() {
            let was_folder = readings::kind(now) == Some(Kind::Folder);
            if wanted.is_none_or(|wanted| was_folder && state::kind(wanted) != Kind::Folder) {
                fault::point("before an undo removes a path");
                deputy.actor.does(|| open_door(path)?.remove_unless_filled(path))?;
            }
        }
        let mut closed = Vec::new();
        for (path, now, wanted, is_final) in &due {
            // A state on the way is passed over where its folder was not kept.
            let Some(wanted) = wanted.filter(|_| *is_final || node::parent(path).is_dir()) else { continue };
            let is_there = now.path.as_ref().is_some_and(|now| state::has_same_content(now, wanted));
            let content = Some(&wanted.sha256).filter(|sha256| !sha256.is_empty() && !is_there);
            let content = content.map(|sha256| self.undo.store.open_content(sha256)).transpose();
            let content = content.cannot("read the old content of", path)?;
            // A folder stays open until all that belongs in it is there.
            let for_now = match state::kind(wanted) {
                Kind::Folder => PathState { mode: wanted.mode | 0o700, flags: 0, ..wanted.clone() },
                _ => wanted.clone(),
            };
            fault::point("before an undo puts a path back");
            deputy.actor.does(|| open_door(path)?.set_state(path, &for_now, content.as_ref()))?;
            if for_now != *wanted {
                closed.push((path, wanted));
            }
        }
        for (path, wanted) in closed.into_iter().rev() {
            deputy.actor.does(|| open_door(path)?.set_state(path, wanted, None))?;
        }
        fault::point("after an undo has put paths back");
        self.stale.extend(due.into_iter().map(|(path, ..)| path.to_owned()));
        Ok(())
    }

    fn refresh(&mut self) -> Result<()> {
        if !self.stale.is_empty() {
            live::refresh(&std::mem::take(&mut self.stale), &Deputy::of(Actor::own().uid)?.context(Intent::Apply))?;
        }
        Ok(())
    }

    fn set_live(&mut self, moves: &[&Move], deputy: &Deputy, recorder: &Recorder) -> Result<()> {
        self.refresh()?;
        let wanted = Vec::from_iter(moves.iter().map(|one| &one.note.before));
        self.set(&wanted, false, deputy, recorder)
    }

    /// The moves that have waited for all files to be back.
    fn set_last(&mut self, deputy: &Deputy) -> Result<()> {
        let doing = Doing { title: "Start again".into(), ..Doing::default() };
        let recorder = self.recorder(doing, deputy.actor.clone());
        let wanted = Vec::from_iter(self.survey.live_goals(deputy.actor.uid).map(|(_, goal)| &goal.original));
        let set = self.set(&wanted, true, deputy, &recorder);
        let ending = Ending { effects: Some(Vec::new()), failed: set.is_err(), ..Ending::default() };
        recorder.end(ending, &deputy.context(Intent::Apply));
        set
    }

    fn set(&self, wanted: &[&Reading], is_last: bool, deputy: &Deputy, recorder: &Recorder) -> Result<()> {
        let read = deputy.look_live(wanted)?.into_iter().zip(wanted);
        let mut goals =
            Vec::from_iter(read.filter_map(|(now, wanted)| Some(Goal { now: now?, original: (*wanted).clone() })));
        goals.retain(|goal| !readings::is_same(&goal.now, &goal.original));
        let mut moves = Vec::from_iter(goals.iter().filter_map(Goal::as_move));
        // What has gone with its package or its file cannot be started.
        moves.retain(|one| live::comes_last(*one) == is_last && !(is_last && one.now.is_empty()));
        if moves.is_empty() {
            return Ok(());
        }
        let stakes = Vec::from_iter(moves.iter().map(|one| Stake::Live(Box::new(one.subject.clone()))));
        let mut context = deputy.context(Intent::Apply);
        recorder.before(&stakes, &context)?;
        // Another user cannot write to the store.
        let link = Witnessed(recorder);
        if deputy.actor.uid == Actor::own().uid {
            context.link = &link;
        }
        fault::point("before an undo sets what is live");
        deputy.actor.does(|| live::set(&moves, &self.undo.undoing(&self.paths), &context))
    }

    /// Restarts and reloads as the operation did. The undo remembers them all, even those that it passes over.
    pub(super) fn repeat(&mut self, intent: Intent) -> Result<Vec<Effect>> {
        let has_work = self.undo.attempt.is_some()
            || self.survey.goals.values().any(|goal| !readings::is_same(&goal.now, &goal.original));
        let (mut seen, mut all) = (Vec::<(u32, &Task)>::new(), Vec::new());
        for step in self.undo.target.steps.iter().filter(|step| has_work && !step.repeats.is_empty()) {
            let deputy = Deputy::of(step.uid)?;
            let moves = Vec::from_iter(self.survey.live_goals(step.uid).filter_map(|(_, goal)| goal.as_move()));
            let (context, mut ending) = (deputy.context(intent), Ending::default());
            let effects = ending.effects.insert(Vec::new());
            for task in &step.repeats {
                if seen.contains(&(step.uid, task)) {
                    continue;
                }
                seen.push((step.uid, task));
                ending.repeats.push(task.clone());
                if intent == Intent::Apply {
                    fault::point("before an undo restarts a unit");
                }
                match deputy.actor.does(|| live::repeat(task, &moves, &self.undo.undoing(&self.paths), &context)) {
                    Ok(own) => effects.extend(own),
                    Err(failure) if intent == Intent::Apply => self.failures.push(failure.msg),
                    Err(_) => {}
                }
            }
            all.extend(effects.iter().cloned());
            if intent == Intent::Apply {
                self.warnings.extend(self.overview(deputy.actor.clone()).end(ending, &context));
            }
        }
        Ok(all)
    }
}

/// Has a recorder told of what modules change outside any task.
struct Witnessed<'a>(&'a Recorder);

impl Link for Witnessed<'_> {
    fn fetch(&self, _: &Blob, _: &mut dyn Write) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn output(&self, _: Stream, _: &[u8]) {}

    fn cancelled(&self) -> bool {
        false
    }

    fn witness(&self) -> Option<&dyn Witness> {
        Some(self.0)
    }
}
