//! What a module that removes whatever it does not list must leave to the resident agent.

use std::io;

use hostwright_host::Reserved;
use hostwright_proto::Intention;

use super::store;
use crate::resident::settings::Settings;

/// `intention` is that of a run which pins: the baselines that it replaces or takes from reserve nothing.
pub(crate) fn reserved(intention: Option<&Intention>) -> Result<Reserved, String> {
    let is_replaced =
        |name: &String| intention.is_some_and(|run| run.baseline == *name || run.take_over.contains(name));
    let read = || {
        let Some(settings) = Settings::load()? else { return io::Result::Ok(Reserved::default()) };
        let mut claims = Vec::new();
        for current in store::ledger()?.baselines.iter().filter(|current| !is_replaced(&current.name)) {
            match store::baseline(current) {
                // The healer applies none of it, and it owns nothing.
                Err(error) if store::is_lost(&error) => {}
                baseline => claims.extend(baseline?.entries.into_iter().flat_map(|entry| entry.claims)),
            }
        }
        Ok(Reserved { agent_port: settings.listen, claims })
    };
    read().map_err(|error| format!("cannot tell what the baselines have pinned: {error}"))
}
