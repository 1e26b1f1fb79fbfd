//! Sets up what every command that reads a project needs: secrets, screen, templates, extra variables, inventory.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hostwright_common::config::{Config, Setting};
use hostwright_common::fault::{Fault, Outcome};
use hostwright_common::paths;
use hostwright_engine::{self as engine, Hosts};
use hostwright_inventory::{Inventory, split_pattern, vars_of};
use hostwright_lang::{
    AnsibleVersion, Error, ErrorKind, Map, Options, Pos, Result, Source, Templar, Text, Value, vault, yaml,
};
use hostwright_playbook::vars::World;
use hostwright_playbook::{Files, Playbook, Project, TagFilter, parse_pairs};
use hostwright_python::Bridge;
use hostwright_screen::Screen;
use hostwright_secrets::vault::Passwords;

use super::flags::ProjectFlags;
use super::passwords;

const DEFAULT_INVENTORY: &str = "/etc/ansible/hosts";

/// Why the project is being read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Run {
        check_mode: bool,
    },
    /// Reads every task whatever its tags, and does without a vault password that cannot be had.
    Check,
}

pub(super) struct Session {
    pub(super) project: Arc<Project>,
    pub(super) screen: Arc<Screen>,
    pub(super) vault_passwords: Vec<String>,
    /// For logging in and for becoming. They are asked for once, however often the playbooks are gone through.
    pub(super) host_passwords: OnceLock<(Option<String>, Option<String>)>,
    sources: Vec<String>,
    limit: Option<String>,
    pub(super) shard: Option<Arc<hostwright_playbook::shard::Shard>>,
}

pub(super) fn load_config() -> Outcome<Config> {
    Config::load().map_err(Fault::bad_options)
}

impl Session {
    pub(super) fn open(mut config: Config, flags: &ProjectFlags, purpose: Purpose) -> Outcome<Self> {
        flags.apply(&mut config);
        let mut vault_passwords = Passwords::default();
        let mut passwords = Vec::new();
        for password in passwords::vault(&config, &flags.vault, false) {
            match password {
                Ok(found) => {
                    passwords.push(String::from_utf8_lossy(&found.password).into_owned());
                    vault_passwords.add(&found.label, found.password);
                }
                Err(error) if purpose == Purpose::Check => config.warnings.push(error),
                Err(error) => return Err(Fault::failed(error)),
            }
        }
        let secrets = Arc::new(vault::Secrets::new(vault_passwords));
        let screen =
            super::SCREEN.get_or_init(|| Arc::new(Screen::new(&config, secrets.clone(), flags.show_secrets))).clone();
        passwords.iter().for_each(|password| screen.hide_decrypted(password));
        config.warnings.iter().for_each(|warning| screen.warn(warning));
        super::log::start(&config, &screen).map_err(Fault::bad_options)?;

        let inventory: Arc<Mutex<Arc<Inventory>>> = Arc::default();
        let python = Bridge::new(&config, secrets.clone(), screen.clone());
        let templar = templar(&config, secrets, screen.clone(), inventory.clone(), &python);
        let files = Files::new(templar.clone(), &config);
        let mut extra_vars = Map::new();
        for given in flags.extra_vars.iter().filter(|given| !given.trim().is_empty()) {
            let vars = match read_extra_vars(given, &files) {
                Err(fault) if purpose == Purpose::Check && fault.error.kind() == ErrorKind::Vault => {
                    screen.warn(&fault.error);
                    continue;
                }
                read => read?,
            };
            if config.is(Setting::HashBehaviour, "merge") {
                extra_vars.merge_recursive(&vars)
            } else {
                extra_vars.extend(Map::clone(&vars))
            }
        }

        let sources = sources(&config, flags);
        let only =
            Some(config.list(Setting::RunTags)).filter(|tags| !tags.is_empty()).unwrap_or_else(|| vec!["all".into()]);
        let tags = TagFilter { only, skip: config.list(Setting::SkipTags) };
        let mut magic = magic(&config, flags, purpose, &tags, &sources);
        let interpreter =
            python.installation().map_or("/usr/bin/python3".into(), |found| paths::to_value(&found.python));
        magic.insert("ansible_playbook_python", interpreter);
        let magic = Arc::new(magic);
        let tags = if purpose == Purpose::Check { TagFilter::default() } else { tags };
        let project =
            Project { config, templar, files, python, tags, extra_vars: Arc::new(extra_vars), magic, inventory };
        let (project, host_passwords) = (Arc::new(project), OnceLock::new());
        Ok(Self {
            project,
            screen,
            vault_passwords: passwords,
            host_passwords,
            sources,
            limit: flags.limit.clone(),
            shard: None,
        })
    }

    pub(super) fn hosts(&self, skip_scripts: bool) -> Outcome<(Hosts, World)> {
        let (hosts, mut world) =
            Hosts::load(self.project.clone(), self.sources.clone(), self.limit.as_deref(), skip_scripts)?;
        world.shard.clone_from(&self.shard);
        let mask = &self.project.templar.options().secrets.mask;
        mask.add_host_names(world.inventory().host_names().map(|name| &**name));
        Ok((hosts, world))
    }

    /// Shows every fault but the last, which is returned with the first one's status.
    pub(super) fn refuse_faulty(&self, playbooks: &[Playbook]) -> Outcome<()> {
        let mut faults: Vec<&Fault> = playbooks.iter().flat_map(|playbook| &playbook.faults).collect();
        faults.dedup_by_key(|fault| fault.error.report());
        let status = faults.first().map(|first| first.status);
        let Some((last, status)) = faults.pop().zip(status) else { return Ok(()) };
        faults.iter().for_each(|fault| self.screen.error(&fault.error));
        Err(Fault { error: last.error.clone(), status })
    }
}

fn templar(
    config: &Config,
    secrets: Arc<vault::Secrets>,
    screen: Arc<Screen>,
    inventory: Arc<Mutex<Arc<Inventory>>>,
    python: &Arc<Bridge>,
) -> Templar {
    let match_hosts = move |pattern: &str| {
        let inventory = inventory.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(inventory.select(&split_pattern(pattern))?.hosts.iter().map(ToString::to_string).collect())
    };
    let plugins = crate::plugins::for_run(screen.clone(), python);
    let options = Options {
        version: release(config).0,
        allow_broken_conditionals: config.flag(Setting::AllowBrokenConditionals),
        jinja2_native: config.flag(Setting::Jinja2Native),
        secrets,
        warn: Arc::new(move |warning| screen.warn(&warning)),
        config: Arc::new(config.to_map()),
        match_hosts: Some(Arc::new(match_hosts)),
        before_effect: engine::ahead::before_effect,
    };
    Templar::new(options, plugins)
}

/// The chosen series, and the minor and patch numbers of its last release.
fn release(config: &Config) -> (AnsibleVersion, i64, i64) {
    match config.text(Setting::AnsibleVersion) {
        Some("2.17") => (AnsibleVersion::V2_17, 17, 14),
        Some("2.18") => (AnsibleVersion::V2_18, 18, 19),
        Some("2.19") => (AnsibleVersion::V2_19, 19, 15),
        _ => (AnsibleVersion::V2_22, 22, 1),
    }
}

fn sources(config: &Config, flags: &ProjectFlags) -> Vec<String> {
    let shown = |path: &Path| path.display().to_string();
    let given = |source: &String| {
        if source.contains(',') { source.clone() } else { shown(&paths::absolute(&paths::expand(source))) }
    };
    let configured = |source: &String| shown(&config.resolve(Setting::Inventory, source));
    let default = Path::new(DEFAULT_INVENTORY).exists().then(|| DEFAULT_INVENTORY.to_owned());
    [flags.inventory.iter().map(given).collect(), config.list(Setting::Inventory).iter().map(configured).collect()]
        .into_iter()
        .find(|sources: &Vec<String>| !sources.is_empty())
        .unwrap_or_else(|| default.into_iter().collect())
}

pub(super) fn read_extra_vars(given: &str, files: &Files) -> Outcome<Arc<Map>> {
    let source = Source::new("--extra-vars", given);
    if let Some(file) = given.strip_prefix('@') {
        let path = paths::expand(file);
        return files.vars(&path).map_err(|error| if path.exists() { error.into() } else { Fault::failed(error) });
    }
    let read = || -> Result<Arc<Map>> {
        if given.trim_start().starts_with(['{', '[']) {
            return vars_of(&yaml::parse(&source)?.root);
        }
        Ok(Arc::new(parse_pairs(&Text::authored(given, Pos::new(source.clone(), 1, 1)))?))
    };
    // Without the source line, which may hold a password.
    read().map_err(|error| {
        Fault::bad_options(error.help().into_iter().fold(Error::new(format!("--extra-vars: {error}")), Error::hint))
    })
}

fn magic(config: &Config, flags: &ProjectFlags, purpose: Purpose, tags: &TagFilter, sources: &[String]) -> Map {
    let (_, minor, patch) = release(config);
    let full = Value::from(format!("2.{minor}.{patch}"));
    let version = [
        ("string", full.clone()),
        ("full", full),
        ("major", 2i64.into()),
        ("minor", minor.into()),
        ("revision", patch.into()),
    ];
    let number = |setting, default| Value::Int(config.number(setting).unwrap_or(default).into());
    let mut magic: Map = [
        ("ansible_version", Value::map(version)),
        ("ansible_check_mode", (purpose == Purpose::Run { check_mode: true }).into()),
        ("ansible_diff_mode", config.flag(Setting::DiffAlways).into()),
        ("ansible_forks", number(Setting::Forks, 5)),
        ("ansible_verbosity", number(Setting::Verbosity, 0)),
        ("ansible_run_tags", Value::list(tags.only.clone())),
        ("ansible_skip_tags", Value::list(tags.skip.clone())),
        ("ansible_inventory_sources", Value::list(sources.to_vec())),
        ("ansible_config_file", config.file.as_deref().map(paths::to_value).into()),
    ]
    .into_iter()
    .collect();
    magic.extend(flags.limit.as_deref().map(|limit| ("ansible_limit", limit)));
    magic
}
