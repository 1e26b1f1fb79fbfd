//! Keeps the promise that stored messages, those between releases, arguments and defaults never change.

use std::collections::BTreeSet;

use super::POOL;
use super::spec::{Shape, returns_of, shape_of};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../proto/released.txt");

/// What is stored on a host, or passes between programs that may be of different releases.
const ROOTS: [&str; 15] = [
    "Request",
    "Reply",
    "Admission",
    "Admitted",
    "Baseline",
    "Ledger",
    "Snapshot",
    "Notifications",
    "Memory",
    "JobState",
    "JournalEntry",
    "Discretion",
    "Footprints",
    "KeeperCall",
    "KeeperAnswer",
];

/// The full names of the messages and enums that lie below the roots, or below a module's return values.
fn frozen() -> BTreeSet<String> {
    let returned = super::modules().iter().map(|module| module.spec.returns.as_str()).filter(|name| !name.is_empty());
    let mut unvisited = Vec::from_iter(ROOTS.into_iter().chain(returned).map(|name| format!("hostwright.v1.{name}")));
    let mut names = BTreeSet::new();
    while let Some(name) = unvisited.pop() {
        let message = POOL.get_message_by_name(&name).unwrap();
        if names.insert(name) {
            for kind in message.fields().map(|field| field.kind()) {
                unvisited.extend(kind.as_message().map(|inner| inner.full_name().to_owned()));
                names.extend(kind.as_enum().map(|choices| choices.full_name().to_owned()));
            }
        }
    }
    names
}

fn contract() -> BTreeSet<String> {
    let short = |name: &str| name.replace("hostwright.v1.", "");
    let (frozen, mut facts) = (frozen(), BTreeSet::new());
    for message in POOL.all_messages().filter(|message| frozen.contains(message.full_name())) {
        for (key, field, _) in returns_of(&message) {
            let (name, repeated) = (short(field.full_name()), if field.is_list() { "repeated " } else { "" });
            facts.insert(format!(
                "field {name} = {} {repeated}{}",
                field.number(),
                short(&format!("{:?}", field.kind()))
            ));
            if key != field.name() {
                facts.insert(format!("field {name} is returned as {key}"));
            }
        }
    }
    for choices in POOL.all_enums().filter(|choices| frozen.contains(choices.full_name())) {
        facts.extend(
            choices.values().map(|choice| format!("value {} = {}", short(choice.full_name()), choice.number())),
        );
    }
    for module in super::modules() {
        facts.extend(module.spec.names.iter().map(|name| format!("module {name} is {}", module.message().name())));
        for arg in module.args().iter().filter(|arg| arg.spec.refused.is_empty()) {
            let owner = format!("argument {}", module.message().name());
            facts.insert(format!(
                "{owner} {} defaults to {:?}",
                arg.name,
                arg.spec.default.as_deref().unwrap_or_default()
            ));
            facts.extend(arg.spec.aliases.iter().map(|alias| format!("{owner} {alias} means {}", arg.name)));
            if let Shape::Choice(choices) = shape_of(&arg.field) {
                for (number, spellings) in choices {
                    facts.extend(spellings.iter().map(|word| format!("{owner} {} takes {word} as {number}", arg.name)));
                }
            }
        }
    }
    facts
}

#[test]
fn the_contract_only_grows() {
    let released: BTreeSet<String> = std::fs::read_to_string(SNAPSHOT).unwrap().lines().map(str::to_owned).collect();
    let current = contract();
    assert_eq!(
        Vec::from_iter(released.difference(&current)),
        [""; 0],
        "these were released, and must stay as they are"
    );
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(SNAPSHOT, current.iter().map(|fact| format!("{fact}\n")).collect::<String>()).unwrap();
    }
    assert_eq!(Vec::from_iter(current.difference(&released)), [""; 0], "record these with `UPDATE=1 cargo test`");
}
