//! The answer to one of debconf's questions. Its files will not do, since every installation writes to them.

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_host::text;
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing, is_resource, name, properties, value};
use crate::packages::apt::{fields, tools};
use crate::system::read_or_empty;

pub(super) struct Debconf;

impl Kind for Debconf {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &["debconf question"])
    }

    fn read(&self, subject: &Subject, _: &Context) -> Result<Properties> {
        let questions = read_or_empty("/var/cache/debconf/config.dat")?;
        let Some(question) = record(&questions, name(subject)) else { return Ok(Properties::new()) };
        let [template, answer, owners, flags] = fields(question, ["Template", "Value", "Owners", "Flags"]);
        let templates = read_or_empty("/var/cache/debconf/templates.dat")?;
        let [kind, default] = fields(record(&templates, template).unwrap_or_default(), ["Type", "Default"]);
        let answer = if question.contains("\nValue:") { answer } else { default };
        let seen = flags.split(", ").any(|flag| flag == "seen").to_string();
        Ok(properties(&[("value", answer), ("seen", &seen), ("owners", owners), ("type", kind)]))
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        value(left, "value") != value(now, "value")
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        tools::wait_for_dpkg(door)?;
        for change in moves {
            let (question, now) = (change.name(), self.read(change.subject, door)?);
            if let Some(owner) = change.wants("owners").split(", ").find(|owner| !owner.is_empty()) {
                let [kind, answer, seen] = ["type", "value", "seen"].map(|property| change.wants(property));
                let lines = format!("{owner} {question} {kind} {answer}\n{owner} {question} seen {seen}\n");
                Step::new("debconf-set-selections").program(door)?.input(text::encode(&lines)).check()?;
                continue;
            }
            // A question goes with its last owner.
            for owner in value(&now, "owners").split(", ").filter(|owner| !owner.is_empty()) {
                let communicate = Step::new("debconf-communicate").arg(owner).program(door)?;
                communicate.input(text::encode(&format!("UNREGISTER {question}\n"))).check()?;
            }
        }
        Ok(())
    }
}

fn record<'a>(database: &'a str, name: &str) -> Option<&'a str> {
    let first_line = format!("Name: {name}\n");
    database.split("\n\n").find(|record| record.starts_with(&first_line))
}
