//! What hostwright runs on a host.

mod context;

use hostwright_proto as proto;

pub use context::{Context, Intent, Link, Stream};

/// Runs one task to its end. It may be called from several threads at once.
pub fn run(task: &proto::Task, _context: &Context) -> proto::Outcome {
    match &task.module {
        Some(proto::task::Module::Ping(ping)) if ping.data() != "crash" => {
            let module = Some(proto::detail::Module::Ping(proto::PingResult { ping: ping.data.clone() }));
            proto::Outcome { detail: Some(proto::Detail { module }), ..Default::default() }
        }
        _ => proto::Outcome { failed: true, msg: Some("this agent cannot run the task".into()), ..Default::default() },
    }
}

/// What the task owns on its host.
pub fn claims(_task: &proto::Task) -> Vec<proto::Claim> {
    Vec::new()
}
