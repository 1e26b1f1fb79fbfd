//! One face for a task of any kind, and the macro by which a crate lists its modules.

use std::marker::PhantomData;

use hostwright_host::claim::Claim;
use hostwright_host::failure::Result;
use hostwright_host::{Context, Environment};
use hostwright_proto::detail::Module as Detail;
use hostwright_proto::{Outcome, Systemd, Task};

use super::healing::{CommandLine, Healing, Health, PathWish, Pinnable, Purpose, Source};
use super::kinds::{ActModule, Healable, Prefetch, QueryModule};
use super::recipe::{self, Recipe, Runner};
use super::{act, state};

/// A task's message, with the code for it. The traits of the kinds explain each method.
pub trait AnyModule<'task> {
    /// `run_part` serves a recipe.
    fn run(&self, context: &Context, run_part: Runner) -> Outcome;

    fn healing(&self) -> Healing;

    fn reconcile(&self, _context: &Context) -> Result<Health> {
        Err("this agent cannot heal the task's module".into())
    }

    fn claims(&self, _environment: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn may_be_look(&self, _is_preview: bool) -> bool {
        false
    }

    fn as_prefetch(&self) -> Option<&'task dyn Prefetch> {
        None
    }

    fn parts(&self) -> Vec<Task> {
        Vec::new()
    }

    /// `None` unless it is a recipe.
    fn recipe_parts(&self, _context: &Context) -> Option<Result<Vec<Task>>> {
        None
    }

    fn restarts(&self) -> Option<&'static str> {
        None
    }

    fn replay(&self, _content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        None
    }

    fn path_wish(&self) -> Option<PathWish<'task>> {
        None
    }

    fn rewrite(&self, _content: Option<&[u8]>, _context: &Context) -> Option<Result<Option<Vec<u8>>>> {
        None
    }

    fn source(&self, _environment: &Environment) -> Option<Source> {
        None
    }

    fn pinned_form(&self, _context: &Context) -> Option<Result<Vec<Pinnable>>> {
        None
    }

    fn unit_wish(&self) -> Option<&'task Systemd> {
        None
    }

    fn command_line(&self) -> Option<CommandLine<'task>> {
        None
    }

    /// `None` unless it is a query.
    fn purpose(&self) -> Option<Purpose<'task>> {
        None
    }

    fn unpinned(&self) -> Option<&'static str> {
        None
    }
}

pub type Found<'task> = Box<dyn AnyModule<'task> + 'task>;

/// Defines `find`, which gives the code for a task if this crate has it.
#[macro_export]
macro_rules! register {
    (states: [$($state:ident,)*] acts: [$($act:ident,)*] queries: [$($query:ident,)*] recipes: [$($recipe:ident,)*]) => {
        /// The code for a task, if it is one of this crate's.
        pub fn find(task: &hostwright_proto::Task) -> Option<$crate::driver::any::Found<'_>> {
            use hostwright_proto::{self as proto, detail::Module as Detail, task::Module as Task};
            use $crate::driver::any;
            match task.module.as_ref()? {
                $(Task::$state(module) => Some(any::of_state(module, Detail::$state, proto::$state::into_task)),)*
                $(Task::$act(module) => Some(any::of_act(module, Detail::$act)),)*
                $(Task::$query(module) => Some(any::of_query(module, Detail::$query)),)*
                $(Task::$recipe(module) => Some(any::of_recipe(module, Detail::$recipe)),)*
                _ => None,
            }
        }
    };
}

struct State<'task, C, M: Healable<C>> {
    module: &'task M,
    wrap: fn(M::Returns) -> Detail,
    into_task: fn(M) -> Task,
    of_crate: PhantomData<C>,
}

pub fn of_state<C: 'static, M: Healable<C>>(
    module: &M,
    wrap: fn(M::Returns) -> Detail,
    into_task: fn(M) -> Task,
) -> Found<'_> {
    Box::new(State { module, wrap, into_task, of_crate: PhantomData })
}

impl<'task, C, M: Healable<C>> AnyModule<'task> for State<'task, C, M> {
    fn run(&self, context: &Context, _: Runner) -> Outcome {
        state::converge(self.module, context, self.wrap)
    }

    fn healing(&self) -> Healing {
        self.module.healing()
    }

    fn reconcile(&self, context: &Context) -> Result<Health> {
        state::reconcile(self.module, context)
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        self.module.claims(environment)
    }

    fn may_be_look(&self, _: bool) -> bool {
        self.module.may_be_look()
    }

    fn as_prefetch(&self) -> Option<&'task dyn Prefetch> {
        self.module.as_prefetch()
    }

    fn parts(&self) -> Vec<Task> {
        self.module.parts().into_iter().map(self.into_task).collect()
    }

    fn restarts(&self) -> Option<&'static str> {
        self.module.restarts()
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        self.module.replay(content)
    }

    fn path_wish(&self) -> Option<PathWish<'task>> {
        self.module.path_wish()
    }

    fn rewrite(&self, content: Option<&[u8]>, context: &Context) -> Option<Result<Option<Vec<u8>>>> {
        self.module.rewrite(content, context)
    }

    fn source(&self, environment: &Environment) -> Option<Source> {
        self.module.source(environment)
    }

    fn pinned_form(&self, context: &Context) -> Option<Result<Vec<Pinnable>>> {
        self.module.pinned_form(context)
    }

    fn unit_wish(&self) -> Option<&'task Systemd> {
        self.module.unit_wish()
    }
}

struct Act<'task, C, A: ActModule<C>>(&'task A, fn(A::Returns) -> Detail, PhantomData<C>);

pub fn of_act<C: 'static, A: ActModule<C>>(module: &A, wrap: fn(A::Returns) -> Detail) -> Found<'_> {
    Box::new(Act(module, wrap, PhantomData))
}

impl<'task, C, A: ActModule<C>> AnyModule<'task> for Act<'task, C, A> {
    fn run(&self, context: &Context, _: Runner) -> Outcome {
        act::perform(self.0, context, self.1)
    }

    fn healing(&self) -> Healing {
        self.0.healing()
    }

    fn reconcile(&self, context: &Context) -> Result<Health> {
        act::reconcile(self.0, context)
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        self.0.claims(environment)
    }

    fn may_be_look(&self, is_preview: bool) -> bool {
        self.0.may_be_look(is_preview)
    }

    fn command_line(&self) -> Option<CommandLine<'task>> {
        self.0.command_line()
    }
}

struct Query<'task, C, Q: QueryModule<C>>(&'task Q, fn(Q::Returns) -> Detail, PhantomData<C>);

pub fn of_query<C: 'static, Q: QueryModule<C>>(module: &Q, wrap: fn(Q::Returns) -> Detail) -> Found<'_> {
    Box::new(Query(module, wrap, PhantomData))
}

impl<'task, C, Q: QueryModule<C>> AnyModule<'task> for Query<'task, C, Q> {
    fn run(&self, context: &Context, _: Runner) -> Outcome {
        super::answer(self.0, context, self.1)
    }

    fn healing(&self) -> Healing {
        Healing::Reads
    }

    fn may_be_look(&self, _: bool) -> bool {
        self.0.may_be_look()
    }

    fn purpose(&self) -> Option<Purpose<'task>> {
        Some(self.0.purpose())
    }
}

struct OfParts<'task, C, R: Recipe<C>>(&'task R, fn(R::Returns) -> Detail, PhantomData<C>);

pub fn of_recipe<C: 'static, R: Recipe<C>>(module: &R, wrap: fn(R::Returns) -> Detail) -> Found<'_> {
    Box::new(OfParts(module, wrap, PhantomData))
}

impl<C, R: Recipe<C>> AnyModule<'_> for OfParts<'_, C, R> {
    fn run(&self, context: &Context, run_part: Runner) -> Outcome {
        recipe::converge(self.0, run_part, context, self.1)
    }

    /// This keeps it from being a handler that the agent runs. A pin holds its parts.
    fn healing(&self) -> Healing {
        Healing::Watched("a node module as a whole")
    }

    fn recipe_parts(&self, context: &Context) -> Option<Result<Vec<Task>>> {
        Some(self.0.parts(context))
    }

    fn unpinned(&self) -> Option<&'static str> {
        R::UNPINNED
    }
}
