//! `getent`.

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::foresight;
use hostwright_host::program::Program;
use hostwright_proto as proto;
use serde_json::{Map, Value, json};

use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::value::to_map;

const NOT_FOUND: &str = "One or more supplied key could not be found in the database.";

impl QueryModule for proto::Getent {
    type Returns = proto::GetentResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let service = self.service.iter().map(|service| format!("--service={service}"));
        let output =
            Program::tool("getent", context)?.args(service).args(["--", self.database()]).args(&self.key).run()?;
        let account = match self.database() {
            "passwd" | "shadow" => Some(Claim::User(self.key().into())),
            "group" | "gshadow" => Some(Claim::Group(self.key().into())),
            _ => None,
        };
        account.iter().for_each(|account| foresight::note_read(account.clone(), context));
        let has_colons = ["passwd", "shadow", "group", "gshadow"].contains(&self.database());
        let entries = match output.rc {
            0 => entries(
                &output.stdout,
                self.split.as_deref().filter(|split| !split.is_empty()).or(has_colons.then_some(":")),
            ),
            2 if self.fail_key() => {
                return Err(Failure { need: account.map(Box::new), ..Failure::missing(NOT_FOUND.into()) });
            }
            2 => {
                report.msg = Some(NOT_FOUND.into());
                json!({ self.key(): null })
            }
            _ => refuse!("getent failed: {}", output.complaint()),
        };
        report.returns.ansible_facts = Some(to_map([(format!("getent_{}", self.database()), entries)]));
        Ok(())
    }
}

/// A key that has several entries gets a list of them.
fn entries(output: &str, separator: Option<&str>) -> Value {
    let mut found = Map::new();
    for line in output.lines() {
        let fields: Vec<_> =
            separator.map_or_else(|| line.split_whitespace().collect(), |separator| line.split(separator).collect());
        let Some((key, rest)) = fields.split_first() else { continue };
        if let Value::Array(all) = found.entry(*key).or_insert(json!([])) {
            all.push(json!(rest));
        }
    }
    let unwrapped = |(key, mut all): (String, Value)| (key, if all.get(1).is_none() { all[0].take() } else { all });
    found.into_iter().map(unwrapped).collect()
}
