//! One host's place in a play. Stepping does no I/O, and a clone can run ahead without disturbing the original.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostwright_playbook::vars::{Dependence, Unforeseen};
use hostwright_playbook::{Block, Handlers, Item, Items, Role, RoleIdentity, Task};
use rpds::{HashTrieSetSync, ListSync, RedBlackTreeMapSync, RedBlackTreeSetSync};

use crate::result::Reach;

/// It is cloned at each step, so what grows with the playbook is in collections that share their structure.
#[derive(Clone, Default)]
pub(crate) struct Cursor {
    frames: Vec<Frame>,
    /// Names that have been notified. They are looked up at the flush, when every handler has been loaded.
    notified: RedBlackTreeSetSync<String>,
    due: RedBlackTreeSetSync<usize>,
    /// In a preview: the names that the real run may notify, each with the task that would. The latest is first.
    doubted_names: ListSync<(String, Arc<str>)>,
    /// The handlers that are due for no other reason.
    doubted: RedBlackTreeMapSync<usize, Arc<str>>,
    /// Handlers that were begun and did not succeed.
    unfinished: BTreeSet<usize>,
    /// Names that wait for the play's last flush, unless a task has them notified sooner.
    carried: Vec<String>,
    finished_roles: HashTrieSetSync<RoleIdentity>,
    failed: bool,
}

#[derive(Clone)]
struct Frame {
    items: Items,
    /// The item in progress, or the next to begin.
    index: usize,
    /// Orders the different lists that hosts can be in at one item of the frame outside.
    rank: usize,
    kind: Kind,
    /// Each holds up to the item at this index.
    guards: Vec<(usize, Arc<Dependence>)>,
    /// In a preview: the task that may fail in this block's body, or by which alone its `rescue` is entered.
    doubted_by: Option<Arc<str>>,
}

#[derive(Clone)]
enum Kind {
    /// The play, or an include. After a loop, more lists wait their turn, from this index on.
    List(Arc<[(usize, Items)]>, usize),
    Block(Arc<Block>, Part),
    Role {
        role: Arc<Role>,
        ran: bool,
    },
    Handlers,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Body,
    Rescue,
    Always { after_failure: bool },
}

/// Where a copy of a cursor has got to.
pub(crate) struct Place {
    play: Items,
    /// `None` at the play's end.
    position: Option<Vec<(usize, usize)>>,
}

impl Frame {
    fn new(items: Items, kind: Kind) -> Self {
        Self { items, index: 0, rank: 0, kind, guards: Vec::new(), doubted_by: None }
    }

    fn of_block(block: Arc<Block>, part: Part) -> Self {
        let (rank, items) = match part {
            Part::Body => (0, &block.body),
            Part::Rescue => (1, &block.rescue),
            Part::Always { .. } => (2, &block.always),
        };
        Self { rank, ..Self::new(items.clone(), Kind::Block(block.clone(), part)) }
    }

    fn rescues(&self) -> bool {
        matches!(&self.kind, Kind::Block(block, Part::Body) if !block.rescue.is_empty())
    }
}

impl Cursor {
    pub(crate) fn new(items: Items) -> Self {
        Self { frames: vec![Frame::new(items, Kind::List(Arc::default(), 0))], ..Self::default() }
    }

    /// Moves to the next task, and returns it. It stays there until it is told how the task ended.
    pub(crate) fn advance(&mut self, handlers: &Handlers) -> Option<Arc<Task>> {
        loop {
            let frame = self.frames.last_mut()?;
            if matches!(frame.kind, Kind::Handlers) {
                for index in std::mem::take(&mut self.notified).iter().flat_map(|name| handlers.answering(name)) {
                    self.due.insert_mut(index);
                    self.doubted.remove_mut(&index);
                }
                for (name, title) in &std::mem::take(&mut self.doubted_names).reverse() {
                    for index in handlers.answering(name) {
                        if !self.due.contains(&index) {
                            self.due.insert_mut(index);
                            self.doubted.insert_mut(index, title.clone());
                        }
                    }
                }
                match self.due.range(frame.index..).next() {
                    Some(&index) => {
                        frame.index = index;
                        return Some(handlers.get(index).clone());
                    }
                    None => self.leave(),
                }
                continue;
            }
            match frame.items.get(frame.index).cloned() {
                Some(Item::Task(task)) => return Some(task),
                Some(Item::Block(block)) => self.frames.push(Frame::of_block(block, Part::Body)),
                Some(Item::Role(role, _)) if !role.repeats && self.finished_roles.contains(&role.identity) => {
                    self.pass()
                }
                Some(Item::Role(role, items)) => self.frames.push(Frame::new(items, Kind::Role { role, ran: false })),
                Some(Item::Flush) => {
                    if frame.index + 1 == frame.items.len() && self.frames.len() == 1 {
                        self.carried.drain(..).for_each(|name| self.notified.insert_mut(name));
                    }
                    self.flush();
                }
                None => self.leave(),
            }
        }
    }

    /// A copy that goes on as if no handler were due. `None` among the handlers.
    pub(crate) fn without_handlers(&self) -> Option<Self> {
        let is_among_them = self.frames.iter().any(|frame| matches!(frame.kind, Kind::Handlers));
        (!is_among_them).then(|| Self {
            notified: Default::default(),
            doubted_names: Default::default(),
            due: Default::default(),
            ..self.clone()
        })
    }

    /// Hosts at equal positions are at the same task. The least position is the task that comes first.
    pub(crate) fn position(&self) -> Vec<(usize, usize)> {
        self.frames.iter().map(|frame| (frame.rank, frame.index)).collect()
    }

    /// The place of a copy of this cursor.
    pub(crate) fn place_of(&self, copy: &Self) -> Option<Place> {
        let position = (!copy.frames.is_empty()).then(|| copy.position());
        Some(Place { play: self.frames.first()?.items.clone(), position })
    }

    pub(crate) fn is_before(&self, place: &Place) -> bool {
        self.frames.first().is_some_and(|frame| Arc::ptr_eq(&frame.items, &place.play))
            && place.position.as_ref().is_none_or(|position| self.position() < *position)
    }

    /// Notes that the current task has been taken up: a handler is no longer due, whatever becomes of it.
    pub(crate) fn begin(&mut self) {
        if let Some(Frame { kind: Kind::Handlers, index, .. }) = self.frames.last() {
            self.due.remove_mut(index);
        }
    }

    /// Notes that the current task was not skipped, so that its role counts as having run.
    pub(crate) fn note_work(&mut self) {
        let role = self.frames.iter_mut().rev().find_map(|frame| match &mut frame.kind {
            Kind::Role { ran, .. } => Some(ran),
            _ => None,
        });
        if let Some(ran) = role {
            *ran = true;
        }
    }

    /// Goes past the current task.
    pub(crate) fn pass(&mut self) {
        if let Some(frame) = self.frames.last_mut() {
            frame.index += 1;
        }
    }

    /// Runs these lists in place of the current task.
    pub(crate) fn include(&mut self, lists: Vec<(usize, Items)>) {
        self.frames.push(Frame::new(Items::default(), Kind::List(lists.into(), 0)));
    }

    /// Runs the due handlers in place of the current task.
    pub(crate) fn flush(&mut self) {
        self.frames.push(Frame::new(Items::default(), Kind::Handlers));
    }

    /// Takes on a notification from an earlier run, or from a task that failed half way.
    pub(crate) fn carry(&mut self, name: &str) {
        self.carried.push(name.to_owned());
    }

    /// Of the handlers that answer to this name, notifies those that are carried.
    pub(crate) fn make_due(&mut self, name: &str, handlers: &Handlers) {
        let meant = handlers.answering(name);
        let is_meant = |carried: &mut String| handlers.answering(carried).iter().any(|index| meant.contains(index));
        self.carried.extract_if(.., is_meant).for_each(|name| self.notified.insert_mut(name));
    }

    /// Notes that the current task has not succeeded, in case it is a handler.
    pub(crate) fn note_loss(&mut self) {
        let handlers = self.frames.iter().filter(|frame| matches!(frame.kind, Kind::Handlers));
        self.unfinished.extend(handlers.map(|frame| frame.index));
    }

    pub(crate) fn guard(&mut self, reach: Reach, dependence: Arc<Dependence>) {
        let mut frames = self.frames.iter_mut();
        let frame = match reach {
            Reach::Included => frames.next_back(),
            Reach::Block => frames.rfind(|frame| frame.rescues()),
            Reach::Role => frames.rfind(|frame| matches!(frame.kind, Kind::Role { .. })),
            Reach::Play => frames.next(),
        };
        if let Some(frame) = frame {
            frame.guards.retain(|(last, _)| *last >= frame.index);
            frame.guards.push((if matches!(reach, Reach::Included) { frame.index } else { usize::MAX }, dependence));
        }
    }

    /// What the host has decided about getting to the current task.
    pub(crate) fn dependence(&self) -> Dependence {
        let mut all = Dependence::default();
        for frame in &self.frames {
            frame.guards.iter().filter(|(last, _)| *last >= frame.index).for_each(|(_, guard)| all.add(guard));
            if matches!(frame.kind, Kind::Block(_, Part::Rescue)) {
                all.add(&Dependence::on("a failure in its block".into()));
            }
        }
        if let Some(cause) = self.doubt() {
            Unforeseen::wholly(cause).add_to(&mut all.unforeseen);
        }
        all
    }

    /// Why the real run may get to the current task, if a preview does not.
    fn doubt(&self) -> Option<String> {
        self.frames.iter().find_map(|frame| match frame.kind {
            Kind::Handlers => Some(format!("whether '{}' notifies it", self.doubted.get(&frame.index)?)),
            Kind::Block(_, Part::Rescue) => Some(format!("whether '{}' fails", frame.doubted_by.as_ref()?)),
            _ => None,
        })
    }

    pub(crate) fn is_unreached(&self) -> bool {
        self.doubt().is_some()
    }

    /// Has the handlers of this name shown at the next flush, even if nothing notifies them.
    pub(crate) fn doubt_handler(&mut self, name: &str, title: &Arc<str>) {
        self.doubted_names.push_front_mut((name.to_owned(), title.clone()));
    }

    /// Has the nearest `rescue` shown, even if nothing fails.
    pub(crate) fn doubt_rescue(&mut self, title: &Arc<str>) {
        if let Some(frame) = self.frames.iter_mut().rfind(|frame| frame.rescues()) {
            frame.doubted_by.get_or_insert_with(|| title.clone());
        }
    }

    pub(crate) fn notify(&mut self, name: &str) {
        self.notified.insert_mut(name.to_owned());
    }

    /// Unwinds to the nearest `rescue` or `always`, or out of the play.
    pub(crate) fn fail(&mut self) {
        while let Some(frame) = self.frames.pop() {
            let part = if frame.rescues() { Part::Rescue } else { Part::Always { after_failure: true } };
            if let Kind::Block(block, Part::Body | Part::Rescue) = frame.kind {
                return self.frames.push(Frame::of_block(block, part));
            }
        }
        self.failed = true;
    }

    /// Leaves the innermost role. Returns false if there is none.
    pub(crate) fn end_role(&mut self) -> bool {
        let Some(depth) = self.frames.iter().rposition(|frame| matches!(frame.kind, Kind::Role { .. })) else {
            return false;
        };
        self.frames.truncate(depth + 1);
        self.leave();
        true
    }

    /// Leaves the play at once, with no `always` and no handlers. A failure on its way out still counts.
    pub(crate) fn end(&mut self) {
        self.failed = self.is_doomed();
        self.frames.clear();
    }

    /// Leaves the play at once, as a failure.
    pub(crate) fn abort(&mut self) {
        self.frames.clear();
        self.failed = true;
    }

    pub(crate) fn forgive(&mut self) {
        self.failed = false;
    }

    /// The nearest that a failure would lead to.
    pub(crate) fn rescue(&self) -> Option<Items> {
        match &self.frames.iter().rfind(|frame| frame.rescues())?.kind {
            Kind::Block(block, _) => Some(block.rescue.clone()),
            _ => None,
        }
    }

    pub(crate) fn would_be_rescued(&self) -> bool {
        self.frames.iter().any(Frame::rescues)
    }

    /// Whether the host has failed, or is running `always` tasks on its way to failing.
    pub(crate) fn is_doomed(&self) -> bool {
        let mut unguarded = self.frames.iter().take_while(|frame| !frame.rescues());
        self.failed || unguarded.any(|frame| matches!(frame.kind, Kind::Block(_, Part::Always { after_failure: true })))
    }

    pub(crate) fn depth(&self) -> usize {
        self.frames.iter().filter(|frame| matches!(frame.kind, Kind::List(..))).count()
    }

    /// The handlers that were notified and have not run.
    pub(crate) fn owed(&self, handlers: &Handlers) -> BTreeSet<usize> {
        let due = self.due.iter().copied().filter(|index| !self.doubted.contains_key(index));
        due.chain(self.notified.iter().flat_map(|name| handlers.answering(name))).collect()
    }

    /// The handlers that the next run has to make up for. At a play's own end, those that are still due have been
    /// notified by handlers, perhaps in a circle.
    pub(crate) fn debts(&self, handlers: &Handlers, has_left_early: bool) -> BTreeSet<usize> {
        let owed = if has_left_early || self.is_doomed() { self.owed(handlers) } else { BTreeSet::new() };
        let carried = self.carried.iter().flat_map(|name| handlers.answering(name));
        owed.into_iter().chain(self.unfinished.iter().copied()).chain(carried).collect()
    }

    /// The top frame has run out of items.
    fn leave(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        match frame.kind {
            Kind::List(lists, next) => match lists.get(next).cloned() {
                Some((rank, items)) => {
                    self.frames.push(Frame { rank, ..Frame::new(items, Kind::List(lists, next + 1)) })
                }
                None => self.pass(),
            },
            Kind::Block(block, Part::Body) if frame.doubted_by.is_some() => {
                self.frames.push(Frame { doubted_by: frame.doubted_by, ..Frame::of_block(block, Part::Rescue) });
            }
            Kind::Block(block, Part::Body | Part::Rescue) => {
                self.frames.push(Frame::of_block(block, Part::Always { after_failure: false }));
            }
            Kind::Block(_, Part::Always { after_failure: true }) => self.fail(),
            Kind::Role { role, ran: true } => {
                self.finished_roles.insert_mut(role.identity.clone());
                self.pass();
            }
            Kind::Block(..) | Kind::Role { .. } | Kind::Handlers => self.pass(),
        }
    }
}
