//! `shell`: without `executable`, it takes the connection's shell.

use hostwright_catalog::Bound;
use hostwright_engine::{Action, Connection, Context, Request};
use hostwright_lang::Result;
use hostwright_proto::{self as proto, task};
use hostwright_transport::Offer;

pub(crate) struct Shell;

impl Action for Shell {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        let mut shell: proto::Shell = bound.typed()?;
        if shell.executable.is_none() {
            shell.executable = Connection::of(context)?.shell()?;
        }
        Ok(Some(Request::new(task::Module::Shell(shell), Offer::new())))
    }
}
