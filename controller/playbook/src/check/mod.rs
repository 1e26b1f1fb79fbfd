//! Finds mistakes without touching a host. A false error is worse than a missed one, so doubt makes a warning.
//!
//! `tasks` walks each play. For each task, `call` looks at its arguments, `sources` at the files that it reads, and
//! `includes` at those that it includes. `candidates` works out which files a name may mean, and `texts` looks into
//! templates and variables. For a `bridged` task, Ansible is asked. `doubt` tells what may never happen.

mod bridged;
mod call;
mod candidates;
mod doubt;
mod findings;
mod includes;
mod sources;
mod tasks;
mod texts;

use std::collections::HashSet;
use std::path::PathBuf;

pub use findings::{Findings, Severity};
use hostwright_inventory::{Inventory, VarFiles, find_vars_files};
use hostwright_lang::{Error, ErrorKind};

use crate::{Playbook, Project};

struct Checker<'a> {
    project: &'a Project,
    findings: Findings,
    names: texts::Names,
    /// The tasks that have been looked at, by place, role and doubt. A role that many plays use is checked once.
    checked: HashSet<(String, Option<PathBuf>, bool)>,
    /// Files that tasks need and that are not there, with their names as written.
    missing: Vec<(String, Error)>,
    /// The arguments of the tasks that may make, or look for, a file on the controller.
    local_work: String,
}

pub fn check(
    project: &Project,
    playbooks: &[Playbook],
    inventory: &Inventory,
    inventory_folders: &[PathBuf],
) -> Findings {
    let mut checker = Checker {
        project,
        findings: Findings::default(),
        names: texts::Names::default(),
        checked: HashSet::new(),
        missing: Vec::new(),
        local_work: String::new(),
    };
    let mut folders = inventory_folders.to_vec();
    for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
        folders.extend(Some(play.vars.folder.clone()).filter(|folder| !folders.contains(folder)));
    }
    checker.inventory(inventory, &folders);
    for playbook in playbooks {
        playbook.faults.iter().for_each(|fault| checker.findings.add(Severity::Error, fault.error.clone()));
        playbook.plays.iter().for_each(|play| checker.play(play));
    }
    checker.vars_plugins();
    checker.report_missing_files();
    checker.report_variables();
    checker.findings
}

impl Checker<'_> {
    /// What was seen where it may never run is looked at again where it is sure to.
    fn is_unseen(&mut self, place: String, role: Option<PathBuf>) -> bool {
        !self.checked.contains(&(place.clone(), role.clone(), false))
            && self.checked.insert((place, role, self.findings.is_in_doubt))
    }

    fn inventory(&mut self, inventory: &Inventory, folders: &[PathBuf]) {
        let inline = VarFiles::new(&[], None, self.project.templar.clone());
        let of_hosts = inventory.host_names().flat_map(|host| inline.host_layers(inventory, host));
        let of_groups = inventory.groups().flat_map(|(group, _)| inline.group_layers(inventory, group));
        of_hosts.chain(of_groups).flatten().for_each(|layer| self.names.define_all(&layer.vars));
        self.names.define_all(&self.project.extra_vars);

        // Every file counts, whether or not this inventory has its group: another one may.
        for folder in folders.iter().flat_map(|folder| [folder.join("group_vars"), folder.join("host_vars")]) {
            let entries = hostwright_common::paths::names_in(&folder).into_iter().filter(|name| !name.starts_with('.'));
            for name in entries {
                let entry = folder.join(&name);
                let is_named = inventory.lists(&name) || inventory.group(&name).is_some();
                if entry.is_dir() || is_named || candidates::is_yaml(&entry) {
                    for file in find_vars_files(&entry, true).unwrap_or_default() {
                        match inline.would_read(&file) {
                            Ok(true) => self.vars_file(&file),
                            Ok(false) => {}
                            Err(error) => self.findings.add(Severity::Error, error),
                        }
                    }
                } else if !self.project.files.vars(&entry).is_err_and(|error| error.kind() != ErrorKind::Vault) {
                    // It is no README, so it may be for a host or group of another inventory.
                    self.vars_file(&entry);
                }
            }
        }
    }

    /// A vars plugin runs without being named, and may define anything.
    fn vars_plugins(&mut self) {
        let foreign = self.project.python.for_inventory();
        for plugin in foreign.vars_plugins() {
            self.findings.note_sealed_file();
            if let Err(error) = foreign.load_vars_plugin(&plugin.name) {
                self.findings.add(Severity::Error, error);
            }
        }
    }

    fn report_missing_files(&mut self) {
        for (name, error) in std::mem::take(&mut self.missing) {
            let is_mentioned = name.split('/').any(|part| part.len() > 2 && self.local_work.contains(part));
            let may_appear = name.starts_with(['/', '~', '$']) || is_mentioned;
            self.findings.add(if may_appear { Severity::Warning } else { Severity::Error }, error);
        }
    }
}
