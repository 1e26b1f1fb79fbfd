//! `heal now` on many hosts. All are checked at once; the restarts under `serial` or `throttle` then take turns.

use hostwright_engine::{Fleet, Stop};
use hostwright_inventory::Name;
use hostwright_proto::finding::Kind;
use hostwright_proto::{Finding, Steered, steer};

use super::fleet::Results;
use super::heal::steer;

async fn check(fleet: &Fleet, hosts: &[Name], out_of_turn: bool) -> Results<Steered> {
    fleet.each(hosts, async |host| steer(host, &steer::Verb::Now(steer::Now { out_of_turn })).await).await
}

pub(super) async fn in_turns(fleet: &Fleet, hosts: &[Name]) -> Results<Steered> {
    let mut results = check(fleet, hosts, true).await;
    let mut waiting = Vec::from_iter((0..results.len()).filter(|index| turns(&results[*index].1).next().is_some()));
    let limit = results.iter().flat_map(|(_, result)| turns(result)).map(|finding| finding.at_once as usize).min();
    loop {
        waiting.retain(|index| {
            let Some(blocker) = blocker(&results, *index) else { return true };
            if let Ok(steered) = &mut results[*index].1 {
                steered.failures.push(format!(
                    "its restart was not made, since {blocker} is in trouble and may not be serving: \
                     mend that host, or leave it out of the pattern"
                ));
            }
            false
        });
        let batch = Vec::from_iter(waiting.drain(..limit.unwrap_or(0).min(waiting.len())));
        if batch.is_empty() {
            return results;
        }
        let names = Vec::from_iter(batch.iter().map(|index| hosts[*index].clone()));
        for (index, (_, mut second)) in batch.into_iter().zip(check(fleet, &names, false).await) {
            if let (Ok(first), Ok(second)) = (&mut results[index].1, &mut second) {
                second.lines.splice(..0, std::mem::take(&mut first.lines));
                second.failures.retain(|failure| !first.failures.contains(failure));
                second.failures.splice(..0, std::mem::take(&mut first.failures));
            }
            results[index].1 = second;
        }
    }
}

/// The repairs that wait for the host's turn.
fn turns(result: &Result<Steered, Stop>) -> impl Iterator<Item = &Finding> {
    let findings = result.iter().flat_map(|steered| &steered.status).flat_map(|status| &status.drift);
    findings.filter(|finding| finding.at_once > 0)
}

/// Another host that cannot be asked, or where a repair of the same baseline has failed or been taken back.
fn blocker(results: &Results<Steered>, waiting: usize) -> Option<Name> {
    let is_shared = |baseline: &String| turns(&results[waiting].1).any(|finding| finding.baseline == *baseline);
    let is_in_trouble = |result: &Result<Steered, Stop>| match result.as_ref().map(|steered| &steered.status) {
        Ok(Some(status)) => {
            status.drift.iter().any(|finding| finding.kind() == Kind::Failed && is_shared(&finding.baseline))
                || status.suspended.iter().any(|one| !one.taken_back.is_empty() && is_shared(&one.baseline))
        }
        Ok(None) => false,
        Err(Stop::Unreachable(_)) => true,
        Err(Stop::Failed(error)) => error.message() != super::heal::NOT_ENROLLED,
    };
    let others = results.iter().enumerate().filter(|(index, _)| *index != waiting);
    others.map(|(_, other)| other).find(|(_, result)| is_in_trouble(result)).map(|(host, _)| host.clone())
}
