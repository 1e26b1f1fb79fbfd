//! A task that runs through Ansible: whether its module is there, and what its documentation says of the arguments.

use std::path::Path;

use hostwright_catalog::short_name;
use hostwright_common::fault::with_suggestion;
use hostwright_lang::{Error, Map, Pos, Value};
use hostwright_pyregex::fnmatch;
use hostwright_python::{Documented, Resolved, is_among_choices};

use super::tasks::place_of;
use super::{Checker, Severity};
use crate::callee::{Bridged, Callee};
use crate::{Origin, RAW_PARAMETERS, Task};

/// Modules for systems that hostwright does not run on. Their tasks sit in branches that are never taken.
const FOREIGN_SYSTEMS: [&str; 17] = [
    "zypper*",
    "pacman*",
    "apk",
    "portage",
    "pkgng",
    "pkgin",
    "pkg5*",
    "opkg",
    "xbps",
    "openbsd_pkg",
    "homebrew*",
    "macports",
    "apt_rpm",
    "win_*",
    "rpm_ostree*",
    "redhat_subscription",
    "rhsm_*",
];

impl Checker<'_> {
    pub(super) fn bridged(&mut self, task: &Task, bridged: &Bridged, is_complete: bool) {
        match bridged.resolve(self.project) {
            Ok(Callee::Own(module)) => self.own(task, module, is_complete),
            Ok(Callee::Bridged(resolved)) => self.resolved(task, &resolved, is_complete),
            Err(error) if FOREIGN_SYSTEMS.iter().any(|name| fnmatch(name, short_name(&bridged.name))) => {
                let hint = "it is for another operating system, and fails only on a host that reaches it";
                self.findings.add(Severity::Warning, error.hint(hint).at(&task.call_pos));
            }
            Err(error) => self.findings.add(Severity::Error, error.at(&task.call_pos)),
        }
    }

    pub(super) fn resolved(&mut self, task: &Task, module: &Resolved, is_complete: bool) {
        if module.module_file.as_ref().is_some_and(|file| Path::new(file).with_extension("ps1").is_file()) {
            let error = Error::new(format!("{} is a module for Windows", module.name()));
            let error = error.hint("it fails only on a host that reaches it");
            return self.findings.add(Severity::Warning, error.at(&task.call_pos));
        }
        self.findings.add(Severity::Note, Error::new(module.title()).at(&task.call_pos));
        // An action plugin may give the module what the task leaves out.
        let is_complete =
            is_complete && module.action.is_none() && !task.arguments.named.keys().any(Value::has_template);
        match self.project.python.documentation(module) {
            Ok(Some(documented)) => {
                // The installed release may not be the author's, so a task that may never run must not fail the check.
                let has_unknown_items = task.repeat.as_ref().is_some_and(|repeat| repeat.terms.has_template());
                let severity = if has_unknown_items || task.origin == Origin::Handler {
                    Severity::Warning
                } else {
                    Severity::Error
                };
                let page = Page { owner: short_name(module.name()), documented: &documented, pos: &task.pos, severity };
                self.options(&page, &documented.options, &task.arguments.named, is_complete);
            }
            Ok(None) => {}
            Err(error) => self.findings.add(Severity::Error, error.at(&task.call_pos)),
        }
    }

    fn options(&mut self, page: &Page, options: &Map, given: &Map, is_complete: bool) {
        let Page { owner, documented, pos, severity } = *page;
        let is_in_code = |word: &Value| documented.words.contains(&word.to_string());
        for (name, value) in given.iter().filter(|(name, _)| !name.has_template()) {
            let (text, place) = (name.to_string(), place_of(name, pos));
            match hostwright_python::option_named(options, &text) {
                None if is_in_code(name) || options.contains_key("free_form") || options.contains_key("free-form") => {}
                None if text == RAW_PARAMETERS => {
                    let error = Error::new(format!("{owner} takes name=value arguments, and '{value}' is not one"));
                    self.findings.add(severity, error.at(pos));
                }
                None => {
                    let known = Vec::from_iter(options.keys().map(Value::to_string));
                    let error = Error::new(format!("{owner} has no argument '{name}'")).at(place);
                    let error = error.hint(format!("its arguments are {}", known.join(", ")));
                    let severity = if self.may_be_omitted(value) { Severity::Warning } else { severity };
                    self.findings.add(severity, with_suggestion(error, &text, known.iter().map(String::as_str)));
                }
                Some(option) => {
                    if let Some(cause) = mistake_in(option, value, &is_in_code) {
                        self.findings.add(severity, Error::new(format!("'{name}' of {owner} {cause}")).at(place));
                    }
                    let inner = option.get("suboptions").and_then(Value::as_map);
                    // Code that specifies no inner options takes any mapping, whatever is documented.
                    let severity = if is_in_code(&"options".into()) { severity } else { Severity::Warning };
                    for (inner, given) in value.one_or_many().iter().filter_map(|one| inner.zip(one.as_map())) {
                        self.options(&Page { severity, ..*page }, inner, given, false);
                    }
                }
            }
        }
        for (name, option) in options.iter().filter(|_| is_complete) {
            let aliases = option.get("aliases").map(Value::one_or_many).unwrap_or_default();
            let is_given = [name].into_iter().chain(aliases).any(|name| given.get_key(name).is_some());
            let is_required = option.get("required").and_then(Value::to_bool) == Some(true);
            let severity = match documented.requires(name) {
                _ if !is_required || is_given || option.get("default").is_some() => continue,
                Some(false) => continue,
                Some(true) => severity,
                None => Severity::Warning,
            };
            self.findings.add(severity, Error::new(format!("{owner} needs the argument '{name}'")).at(pos));
        }
    }
}

#[derive(Clone, Copy)]
struct Page<'a> {
    owner: &'a str,
    documented: &'a Documented,
    pos: &'a Pos,
    severity: Severity,
}

/// What is sure to be wrong with a value as it is written.
fn mistake_in(option: &Value, value: &Value, is_in_code: &dyn Fn(&Value) -> bool) -> Option<String> {
    if value.has_template() || value.is_null() {
        return None;
    }
    let kind = option.get("type").and_then(Value::as_str).unwrap_or_default();
    let items = match kind {
        "bool" if value.to_bool().is_none() => return Some(format!("must be true or false, not {}", value.repr())),
        "int" if hostwright_catalog::coerce::whole_number(value).is_none() => {
            return Some(format!("must be a whole number, not {}", value.repr()));
        }
        "list" => hostwright_catalog::coerce::list(value).ok()?,
        _ => value.one_or_many().to_vec(),
    };
    let stray = items.iter().find(|item| is_among_choices(option, item) == Some(false) && !is_in_code(item))?;
    let choices = Vec::from_iter(hostwright_python::choices_of(option).iter().map(Value::to_string));
    Some(format!("must be one of {}, not {}", choices.join(", "), stray.repr()))
}
