//! Several tasks on one path as one: their edits are replayed in memory, and only the end state is compared.

use hostwright_core_modules::driver;
use hostwright_core_modules::driver::healing::{Healing, Health, Origin, Want};
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::files::links;
use hostwright_host::files::mode::Mode;
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, Intent, text};
use hostwright_ostext::to_path;
use hostwright_proto as proto;
use proto::file::State;
use proto::mode::Kind as ModeKind;

use super::agree::fit;
use crate::registry::{self, path_wish};

/// How a pinned task relates to the earlier ones on its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    /// Only the attributes that they set still matter. Later ones may build on it.
    Starts,
    /// It builds on what they left.
    Continues,
    /// It cannot be joined with others.
    Apart,
}

pub fn folding(task: &proto::Task) -> Folding {
    match path_wish(task).map(|wish| wish.want) {
        Some(Want::Copied { origin: Origin::Host(source), .. }) if to_path(source).is_dir() => Folding::Apart,
        Some(Want::Made | Want::Copied { overwrites: true, .. }) => Folding::Starts,
        Some(Want::Copied { .. }) => Folding::Continues,
        Some(Want::Node(file)) => match file.state() {
            State::Absent => Folding::Starts,
            State::Directory | State::File | State::Unspecified if !file.recurse() => Folding::Continues,
            _ => Folding::Apart,
        },
        _ if registry::replay(task, Some(b"")).is_some() => Folding::Continues,
        _ => Folding::Apart,
    }
}

/// Whether it gives its file all of its content.
pub fn writes_whole_file(task: &proto::Task) -> bool {
    path_wish(task).is_some_and(|wish| matches!(wish.want, Want::Copied { .. } | Want::Made))
}

/// Whether a task that starts a file anew leaves an attribute as an earlier one has set it.
pub fn inherits_from(task: &proto::Task, earlier: &proto::Task) -> bool {
    let own = attributes_of(task).cloned().unwrap_or_default();
    as_file(task).is_none() && attributes(&[earlier.clone(), task.clone()], false) != own
}

/// Whether it is an edit that makes its file where there is none.
pub fn edits_from_nothing(task: &proto::Task) -> bool {
    matches!(registry::replay(task, None), Some(Ok(Some(_))))
}

/// As [`crate::reconcile`], for the end state of tasks that fold on `path`.
pub fn reconcile_together(path: &str, tasks: &[proto::Task], context: &Context) -> std::result::Result<Health, String> {
    let files: Option<Vec<&proto::File>> = tasks.iter().map(as_file).collect();
    let health = match files.as_deref() {
        Some(files @ [.., last]) => {
            let state = files.iter().rev().find_map(|file| file.state);
            let file_attributes = Some(attributes(tasks, state == Some(State::Directory.into())));
            driver::state::reconcile(&proto::File { state, file_attributes, ..(*last).clone() }, context)
        }
        _ => driver::state::reconcile(&Replay { path, tasks }, context),
    };
    health.map_err(|failure| failure.msg)
}

/// The places of those tasks on `path` that a run would report as unchanged, and so would not notify for.
pub fn idle_among(path: &str, tasks: &[proto::Task], context: &Context) -> Vec<usize> {
    let context = &Context { intent: Intent::Preview, ..*context };
    let (place, mut idle) = (to_path(path), Vec::new());
    let Ok(mut content) = links::read(&place, text::LIMIT) else { return idle };
    for (index, task) in tasks.iter().enumerate() {
        let Ok(next) = replay(task, content.clone(), context) else { return idle };
        let only_attributes = match as_file(task) {
            Some(file) => file.clone(),
            None => proto::File {
                path: Some(path.into()),
                file_attributes: attributes_of(task).cloned(),
                ..Default::default()
            },
        };
        let is_undone = |earlier| attributes_of(earlier).zip(attributes_of(task)).is_some_and(|(a, b)| !fit(a, b));
        let has_attributes = || driver::state::reconcile(&only_attributes, context) == Ok(Health::Right);
        if next == content && !tasks[..index].iter().any(is_undone) && has_attributes() {
            idle.push(index);
        }
        content = next;
    }
    idle
}

/// What a task makes of a file's content, where `None` is no file.
fn replay(task: &proto::Task, content: Option<Vec<u8>>, context: &Context) -> Result<Option<Vec<u8>>> {
    let rewritten = registry::rewrite(task, content.as_deref(), context);
    rewritten.or_else(|| registry::replay(task, content.as_deref())).unwrap_or(Ok(content))
}

fn as_file(task: &proto::Task) -> Option<&proto::File> {
    if let Want::Node(file) = path_wish(task)?.want { Some(file) } else { None }
}

fn attributes_of(task: &proto::Task) -> Option<&proto::FileAttributes> {
    path_wish(task)?.attributes
}

/// For each attribute, the last task that sets it has its way.
fn attributes(tasks: &[proto::Task], is_folder: bool) -> proto::FileAttributes {
    let mut all = proto::FileAttributes::default();
    for given in tasks.iter().filter_map(attributes_of) {
        let earlier = all.mode.take();
        // Protobuf's merge replaces exactly the fields that are set.
        let _ = prost::Message::merge(&mut all, prost::Message::encode_to_vec(given).as_slice());
        let kind = match (earlier.and_then(|mode| mode.kind), given.mode.as_ref().and_then(|mode| mode.kind.clone())) {
            (Some(ModeKind::Symbolic(first)), Some(ModeKind::Symbolic(then))) => {
                Some(ModeKind::Symbolic(format!("{first},{then}")))
            }
            (Some(ModeKind::Bits(bits)), then @ Some(ModeKind::Symbolic(_))) => {
                let parsed = Mode::given(given.mode.as_ref()).ok().flatten();
                parsed.map(|mode| ModeKind::Bits(mode.on(bits, is_folder))).or(then)
            }
            // The source's mode, which a file that is there has kept.
            (_, Some(ModeKind::Preserve(_))) => None,
            (first, then) => then.or(first),
        };
        all.mode = kind.map(|kind| proto::Mode { kind: Some(kind) });
    }
    all
}

struct Replay<'a> {
    path: &'a str,
    tasks: &'a [proto::Task],
}

impl StateModule for Replay<'_> {
    /// The file, and the content that the tasks make of it.
    type Observed = (TextFile, Option<Vec<u8>>);
    type Change = Change;
    type Returns = ();

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let file =
            TextFile::observe(self.path, false, Wanted::look_up(Some(&attributes(self.tasks, false)))?, context)?;
        let mut content = file.content.clone();
        for task in self.tasks {
            content = replay(task, content, context)?;
        }
        Ok((file, content))
    }

    fn decide(&self, (file, content): &Self::Observed, report: &mut Report<()>) -> Result<Vec<Change>> {
        let Some(content) = content else {
            let wants_none = file.content.is_none() && self.tasks.last().and_then(as_file).is_none();
            return if wants_none {
                Ok(Vec::new())
            } else {
                Err(Failure::missing(format!("{} is not as pinned", self.path)))
            };
        };
        file.check_names(&mut report.unmet)?;
        let validate = self.tasks.iter().rev().find_map(|task| path_wish(task)?.validate);
        let changes = file.rewrite(content.clone(), false, validate)?;
        Ok(if changes.is_empty() { file.adjust().into_iter().collect() } else { changes })
    }

    fn effects(&self, change: &Change, _: &Self::Observed, _: &Context) -> Vec<Effect> {
        vec![change.effect_without_diff()]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<()>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::File(self.path.into())]
    }
}

impl Healable for Replay<'_> {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}
