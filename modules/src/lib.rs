//! What hostwright runs on a host. It knows no playbook, template or transport.
//!
//! [`run`] and [`claims`] look a task up in the list below and hand it to `driver`, which holds the shape that every
//! module has: observe, decide, apply, claims. `host` is how modules reach the system (programs, accounts by name,
//! downloads), and `files` also holds the changes to files that other subjects share. The other folders are subjects.

mod accounts;
mod commands;
mod context;
mod driver;
mod edits;
mod facts;
mod failure;
mod files;
mod host;
mod packages;
mod system;
#[cfg(test)]
mod testing;

use hostwright_proto as proto;

pub use context::{Context, Intent, Link, Stream};
use driver::Module as _;

/// Ties each variant of `Task` and `Detail` to the code for its message.
macro_rules! register {
    (modules: [$($module:ident,)*] queries: [$($query:ident,)*]) => {
        /// Runs one task to its end. It may be called from several threads at once.
        pub fn run(task: &proto::Task, context: &Context) -> proto::Outcome {
            use proto::{detail::Module as Detail, task::Module as Task};
            match &task.module {
                $(Some(Task::$module(module)) => driver::converge(module, context, Detail::$module),)*
                $(Some(Task::$query(query)) => driver::answer(query, context, Detail::$query),)*
                None => proto::Outcome {
                    failed: true,
                    msg: Some("this agent does not know the task's module".into()),
                    ..Default::default()
                },
            }
        }

        /// What the task owns on its host. Commands and reads own nothing.
        pub fn claims(task: &proto::Task) -> Vec<proto::Claim> {
            let kinds = match &task.module {
                $(Some(proto::task::Module::$module(module)) => module.claims(),)*
                $(Some(proto::task::Module::$query(_)) => Vec::new(),)*
                None => Vec::new(),
            };
            kinds.into_iter().map(|kind| proto::Claim { kind: Some(kind) }).collect()
        }
    };
}

register! {
    modules: [
        Apt,
        BlockInFile,
        Command,
        Copy,
        File,
        Group,
        IniFile,
        LineInFile,
        Replace,
        Service,
        Shell,
        Sysctl,
        Systemd,
        User,
    ]
    queries: [
        Find,
        Ping,
        Setup,
        Slurp,
        Stat,
    ]
}
