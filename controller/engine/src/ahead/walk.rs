//! Goes through a host's coming tasks on a copy of its cursor, as if none failed or changed anything.
//!
//! It follows what the controller alone decides: conditions, loops, variables and includes. What becomes of a request is
//! up to its [`Visitor`].

use std::sync::Arc;

use hostwright_common::guessing;
use hostwright_lang::{Error, Map, Value};
use hostwright_playbook::vars::{HostVars, Update};
use hostwright_playbook::{Handlers, Inclusion, Task};
use hostwright_proto::Become;
use hostwright_proto::module_spec::{Defines, Flow};
use hostwright_transport::{Link, Target};

use crate::action::Forecast;
use crate::connection::Connection;
use crate::context::Context;
use crate::cursor::{Cursor, Place};
use crate::iteration::LoopItems;
use crate::job::Job;
use crate::request::Request;
use crate::result::{Directive, Status};
use crate::step::{self, Prepared};

/// The error says why the way ahead is unknown.
pub(super) type Onward<T = ()> = Result<T, &'static str>;

const HAS_EFFECT: &str = "it needs a lookup that has an effect, or an encrypted file";
const OTHER_WAY: &str = "it goes another way, or as another user";

/// Why the walk cannot go through a task.
enum Obstacle {
    /// It needs a result that is still to come, or has a mistake. The walk may be able to pass it.
    Unrendered,
    Final(&'static str),
}

impl From<&'static str> for Obstacle {
    fn from(why: &'static str) -> Self {
        Self::Final(why)
    }
}

pub(super) trait Visitor {
    /// Whether a task is worth rendering. Nothing but its result is missed if it is not.
    fn renders(&self, task: &Task) -> Onward<bool>;
    /// Comes before each step that is rendered.
    fn count_step(&mut self) -> Onward;
    /// Sees each step whose conditions hold, with the request that it would send.
    fn visit(&mut self, context: &Context, request: Option<Request>) -> Onward;
    /// The walk would go past a task of which it cannot say whether or how it runs.
    fn pass_over(&mut self, task: &Task) -> Onward;
}

/// How the real request goes. Those that are asked early go no other way.
pub(super) struct Way<'a> {
    pub(super) target: &'a Target,
    pub(super) link: &'a Link,
    /// Becoming anyone else could fail, and count as a wrong password.
    pub(super) identity: Option<Become>,
}

impl Way<'_> {
    /// Whom a step becomes, if it goes this way.
    pub(super) fn identity_of(&self, context: &Context) -> Onward<Option<Become>> {
        let connection = Connection::of(context).or(Err(OTHER_WAY))?;
        let identity = connection.identity(self.link).or(Err(OTHER_WAY))?;
        let is_same = connection.target().is_ok_and(|target| target == *self.target)
            && (identity.is_none() || identity == self.identity);
        if is_same && !guessing::is_halted() { Ok(identity) } else { Err(OTHER_WAY) }
    }
}

/// Whether a task has a say in which tasks come next, or with which variables.
pub(super) fn steers(task: &Task) -> bool {
    let spec = task.spec();
    spec.gate || spec.flow() != Flow::Unspecified || spec.defines() != Defines::Unspecified
}

struct Walk {
    cursor: Cursor,
    job: Job,
    learnt: HostVars,
}

/// Walks on from the step of `context`. Returns where it stopped, unless the host is among its handlers.
pub(super) fn walk(context: &Context, visitor: &mut dyn Visitor) -> Option<Place> {
    let route = context.job.route.as_ref()?;
    let cursor = route.without_handlers()?;
    let mut walk = Walk { cursor, job: context.job.clone(), learnt: context.learnt.clone() };
    if let Err(why) = super::quiet_guess(|| walk.tasks(context.item + 1, visitor)) {
        tracing::debug!(at = %walk.job.task.pos, "look-ahead stops: {why}");
    }
    route.place_of(&walk.cursor)
}

impl Walk {
    fn tasks(&mut self, mut first_item: usize, visitor: &mut dyn Visitor) -> Onward {
        loop {
            let is_rendered = visitor.renders(&self.job.task)?;
            let inclusions = match is_rendered.then(|| self.items(first_item, visitor)) {
                None => Vec::new(),
                Some(Ok(inclusions)) => inclusions,
                Some(Err(Obstacle::Final(why))) => return Err(why),
                Some(Err(Obstacle::Unrendered)) if guessing::is_halted() => return Err(HAS_EFFECT),
                Some(Err(Obstacle::Unrendered)) => self.pass_over(visitor).map(|()| Vec::new())?,
            };
            self.withhold_result();
            self.cursor.note_work();
            if inclusions.is_empty() {
                self.cursor.pass();
            } else {
                self.include(inclusions)?;
            }
            let Some(task) = self.cursor.advance(&Handlers::default()) else { return Ok(()) };
            (self.job.task, first_item) = (task, 0);
        }
    }

    /// Returns what they include.
    fn items(&mut self, first_item: usize, visitor: &mut dyn Visitor) -> Result<Vec<Inclusion>, Obstacle> {
        let task = self.job.task.clone();
        let items = match &task.repeat {
            Some(repeat) if repeat.control.contains_key("break_when") => return Err("its loop may break".into()),
            Some(repeat) => {
                let context = Context::new(&self.job, &self.learnt, Map::new()).or(Err(Obstacle::Unrendered))?;
                match LoopItems::new(&context, repeat) {
                    Ok(items) => Some(items),
                    // `when: list is defined` is the usual guard for a list that may not be.
                    Err(_) if matches!(step::skipped(&context), Ok(Some(_))) => return Ok(Vec::new()),
                    Err(_) => return Err(Obstacle::Unrendered),
                }
            }
            None => None,
        };
        let mut inclusions = Vec::new();
        for item in first_item..items.as_ref().map_or(1, LoopItems::len) {
            if item > 0 {
                self.withhold_result();
            }
            visitor.count_step()?;
            let loop_vars = items.as_ref().map(|items| items.vars(item)).unwrap_or_default();
            let context = Context::new(&self.job, &self.learnt, loop_vars).or(Err(Obstacle::Unrendered))?;
            for directive in directives_of(context, visitor)? {
                match directive {
                    Directive::Learn(None, update) => self.learnt.apply(&update, &self.job.world.project),
                    Directive::Include(inclusion) => inclusions.push(inclusion),
                    _ => return Err("it steers the run".into()),
                }
            }
        }
        Ok(inclusions)
    }

    fn include(&mut self, inclusions: Vec<Inclusion>) -> Onward {
        let mut lists = Vec::new();
        for (rank, inclusion) in inclusions.into_iter().enumerate() {
            let included = self.job.shared.ahead.includes.load(&self.job, inclusion);
            let included = included.ok_or("what it includes is encrypted, brings plugins or has a mistake")?;
            if included.has_handlers && !self.job.stage.has_handlers {
                Arc::make_mut(&mut self.job.stage).has_handlers = true;
            }
            self.job.play = included.play;
            lists.push((rank, included.items));
        }
        self.cursor.include(lists);
        Ok(())
    }

    /// Goes past a task that cannot be rendered yet, unless it decides what comes next.
    fn pass_over(&mut self, visitor: &mut dyn Visitor) -> Onward {
        let task = self.job.task.clone();
        let arguments = &task.arguments;
        let sets_known_names = task.spec().defines() == Defines::Arguments
            && arguments.mappings.is_empty()
            && !arguments.named.keys().any(Value::has_template);
        if steers(&task) && !sets_known_names {
            return Err("it needs a result that is still to come, or has a mistake");
        }
        visitor.pass_over(&task)?;
        if sets_known_names {
            self.withhold(arguments.named.keys().map(Value::to_string).collect());
        }
        Ok(())
    }

    fn withhold_result(&mut self) {
        if self.job.task.register.is_some() {
            self.withhold(self.job.task.registered_names());
        }
    }

    /// Whatever reads one of these variables fails, even with `default`.
    fn withhold(&mut self, names: Vec<String>) {
        let unknown = names.into_iter().map(|name| (name, Value::Undefined(Error::new("not known yet"))));
        self.learnt.apply(&Update::Set(Arc::new(unknown.collect())), &self.job.world.project);
    }
}

/// The directives that a step is sure to give.
fn directives_of(mut context: Context, visitor: &mut dyn Visitor) -> Result<Vec<Directive>, Obstacle> {
    let forecast = match step::prepare(&mut context).or(Err(Obstacle::Unrendered))? {
        Prepared::Ready(step) => Some(step.foresee(&context).ok_or("its work cannot be foreseen")?),
        Prepared::Skipped(_) => None,
    };
    if guessing::is_halted() {
        return Err(HAS_EFFECT.into());
    }
    match forecast {
        None => Ok(Vec::new()),
        Some(Forecast::Request(request)) => {
            visitor.visit(&context, Some(*request))?;
            Ok(Vec::new())
        }
        Some(Forecast::Result(result)) if result.status == Status::Ok => {
            visitor.visit(&context, None)?;
            Ok(result.directives)
        }
        Some(Forecast::Result(result)) if result.is_skipped() => Ok(Vec::new()),
        Some(Forecast::Result(_)) => Err("it fails".into()),
    }
}
