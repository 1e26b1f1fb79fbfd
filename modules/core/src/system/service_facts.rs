//! `service_facts`.

use std::collections::BTreeMap;

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::failure::Result;
use hostwright_host::foresight;
use hostwright_host::program::{self, Program};
use hostwright_proto as proto;
use serde_json::{Value, json};

use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::value::to_map;

/// A unit in one of these states has it as its status, whether or not it is enabled.
const TROUBLES: [&str; 3] = ["not-found", "masked", "failed"];

impl QueryModule for proto::ServiceFacts {
    type Returns = proto::ServiceFactsResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        foresight::note_search(Claim::UnitState(String::new()), context);
        foresight::note_read(Claim::UnitEnabled(String::new()), context);
        foresight::note_content(super::systemd::UNIT_FOLDERS[0].as_ref(), context);
        let mut services = if super::runs_systemd() { units(context)? } else { BTreeMap::new() };
        // Red Hat's `service` has no such list.
        if program::find("chkconfig", context).is_none()
            && let Ok(service) = Program::tool("service", context)
        {
            for line in service.arg("--status-all").run()?.stdout.lines() {
                if let ["[", mark, "]", name] = line.split_whitespace().collect::<Vec<_>>()[..] {
                    let state = if mark == "+" { "running" } else { "stopped" };
                    services.insert(name.into(), json!({ "name": name, "state": state, "source": "sysv" }));
                }
            }
        }
        if services.is_empty() {
            (report.skipped, report.msg) =
                (true, Some("found no services: neither systemd nor init scripts answer".into()));
        } else {
            report.returns.ansible_facts = Some(to_map([("services".into(), json!(services))]));
        }
        Ok(())
    }
}

fn units(context: &Context) -> Result<BTreeMap<String, Value>> {
    let list = |verb: &str| -> Result<String> {
        let flags = ["--type=service", "--all", "--plain", "--no-legend", "--no-pager", "--full"];
        Ok(Program::tool("systemctl", context)?.arg(verb).args(flags).check()?.stdout)
    };
    let (loaded, files) = (list("list-units")?, list("list-unit-files")?);
    // Each unit's state and status.
    let mut units = BTreeMap::new();
    for line in loaded.lines() {
        if let [name, load, active, detail, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let status = if TROUBLES.contains(&load) { load } else { active };
            units.insert(name, (if detail == "running" { "running" } else { "stopped" }, status));
        }
    }
    let mut unloaded = Vec::new();
    for line in files.lines() {
        let [name, status, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        if !units.contains_key(name) && !name.ends_with("@.service") {
            unloaded.push(name);
        }
        let (_, known) = units.entry(name).or_insert(("unknown", status));
        if !TROUBLES.contains(known) {
            *known = status;
        }
    }
    let states = Program::tool("systemctl", context)?.args(["is-active", "--"]).args(&unloaded).run()?.stdout;
    for (name, state) in unloaded.iter().zip(states.lines()) {
        units.entry(name).and_modify(|unit| unit.0 = state);
    }
    let describe = |(name, (state, status)): (&str, _)| {
        (name.into(), json!({ "name": name, "state": state, "status": status, "source": "systemd" }))
    };
    Ok(units.into_iter().map(describe).collect())
}
