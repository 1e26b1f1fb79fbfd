//! Finds out what kind each `-i` source is, and reads it.

mod constructed;
mod ini;
mod plugins;
mod script;
mod stray;
mod terraform;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_lang::{Error, ErrorKind, Map, Pos, Result, Templar, Value, yaml};
use hostwright_pyregex::Regex;
use hostwright_secrets::sops;

use crate::ForeignPlugins;
use crate::address::{expand, split_port};
use crate::folders::files_below;
use crate::model::{Inventory, Name, UNGROUPED};

const NOT_SOURCES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];

#[derive(Clone)]
pub struct LoadOptions {
    pub templar: Templar,
    pub extra_vars: Arc<Map>,
    /// Endings of the names to pass over in a folder.
    pub ignore_extensions: Vec<String>,
    pub ignore_patterns: Vec<Regex>,
    /// Whether a missing source, or a file in a folder that is plainly no inventory, is an error and not a warning.
    pub every_source_must_load: bool,
    /// Whether characters that cannot be in a variable's name become `_` in group names.
    pub clean_group_names: bool,
    /// Whether to pass over scripts and what foreign plugins would read, for commands that must reach nothing.
    pub skip_scripts: bool,
    /// Whether a foreign plugin may answer from its cache.
    pub trusts_caches: bool,
    pub foreign: Option<Arc<dyn ForeignPlugins>>,
}

pub struct Loaded {
    pub inventory: Inventory,
    /// Where to look for `group_vars` and `host_vars`.
    pub folders: Vec<PathBuf>,
    /// How many files and lists were read.
    pub sources_read: usize,
}

/// Reads files, folders, scripts and `host1,host2,` lists, in order.
pub fn load(sources: &[String], options: &LoadOptions) -> Result<Loaded> {
    let mut reader = Reader { inventory: Inventory::default(), folders: Vec::new(), options, file: None };
    let mut sources_read = 0;
    let tolerate = |error: Error| {
        if options.every_source_must_load || error.kind() == ErrorKind::Vault {
            return Err(error);
        }
        (options.templar.options().warn)(error);
        Ok(())
    };
    for source in sources {
        let path = std::path::absolute(source).unwrap_or_else(|_| source.into());
        if path.is_dir() {
            reader.folders.push(path.components().collect());
            for file in files_below(&path, &|path| is_source(path, options))? {
                // Going on without a real source would leave hosts out of their groups, and of a pattern's `!group`.
                let before = stray::may_be_stray(&file, &options.templar).then(|| reader.inventory.clone());
                match (reader.read_file(&file), before) {
                    (Ok(()), _) => sources_read += 1,
                    (Err(error), Some(before)) => {
                        reader.inventory = before;
                        tolerate(error)?;
                    }
                    (Err(error), None) if error.help().is_some() => return Err(error),
                    (Err(error), None) => {
                        return Err(error.hint("if the file is no inventory, name it in inventory_ignore_patterns"));
                    }
                }
            }
        } else if !path.exists() && source.contains(',') {
            reader.read_among_enabled(source.as_ref(), |reader| {
                reader.read_list(source);
                Ok(())
            })?;
            sources_read += 1;
        } else {
            reader.folders.extend(path.parent().map(Path::to_owned));
            if path.exists() {
                reader.read_file(&path)?;
                sources_read += 1;
            } else {
                let error = Error::new(format!("the inventory source {source} does not exist"));
                tolerate(error.hint(format!("to name a single host, end it with a comma: -i {source},")))?;
            }
        }
    }
    reader.inventory.reconcile();
    Ok(Loaded { inventory: reader.inventory, folders: reader.folders, sources_read })
}

fn is_source(path: &Path, options: &LoadOptions) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.')
        && !name.ends_with(".tfstate.backup")
        && !NOT_SOURCES.contains(&&*name)
        && !options.ignore_extensions.iter().any(|ending| name.ends_with(ending))
        && !options.ignore_patterns.iter().any(|pattern| pattern.is_match(&name).unwrap_or(false))
}

/// The inventory under construction, with what every format needs.
struct Reader<'a> {
    inventory: Inventory,
    folders: Vec<PathBuf>,
    options: &'a LoadOptions,
    file: Option<PathBuf>,
}

impl Reader<'_> {
    fn read_list(&mut self, list: &str) {
        self.file = None;
        for address in list.split(',').map(str::trim).filter(|address| !address.is_empty()) {
            let (name, port) = split_port(address);
            let is_new = !self.inventory.lists(name);
            let host = self.add_host(name, port);
            if is_new {
                self.inventory.set_host_vars(&host, Arc::new(Map::from_iter([("inventory_file", list)])));
            }
            self.inventory.join(&host, UNGROUPED);
        }
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        self.file = Some(path.to_owned());
        self.read_among_enabled(path, |reader| reader.read_own_format(path))
    }

    fn read_own_format(&mut self, path: &Path) -> Result<()> {
        if script::is_program(path) {
            return if self.options.skip_scripts { Ok(()) } else { self.read_script(path) };
        }
        let source = sops::read_source(path, self.options.templar.options())?;
        if path.extension().is_some_and(|extension| extension == "tfstate") || terraform::looks_like_state(&source.text)
        {
            return self.read_state(path, &source.text);
        }
        let document = match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("toml") => return self.read_with_plugin("ansible.builtin.toml", path),
            Some("yml" | "yaml" | "json") if !ini::has_sections(&source) => Some(yaml::parse(&source)?),
            // Ansible also takes INI under a YAML name.
            None | Some("yml" | "yaml" | "json") => yaml::parse(&source).ok(),
            Some(_) => None,
        };
        match document.filter(|document| document.root.as_map().is_some()) {
            Some(document) => {
                document.warnings.into_iter().for_each(|warning| self.warn(warning));
                self.read_yaml(path, &document.root)
            }
            None => self.read_ini(&source),
        }
    }

    fn read_yaml(&mut self, path: &Path, root: &yaml::Node) -> Result<()> {
        let Some(plugin) = root.get("plugin") else { return self.read_tree(root) };
        let name = plugin.to_value().to_string();
        let is_projects_own = self.options.foreign.as_ref().is_some_and(|foreign| foreign.is_projects_own(&name));
        match name.as_str() {
            "constructed" | "ansible.builtin.constructed" if !is_projects_own => self.construct(root),
            terraform::PLUGIN => self.read_terraform(root, false),
            terraform::PROVIDER_PLUGIN => self.read_terraform(root, true),
            _ => self.read_with_plugin(&name, path).map_err(|error| error.at(&plugin.pos)),
        }
    }

    /// Adds every host that `pattern` stands for to `group`.
    fn add_hosts(&mut self, pattern: &str, group: &str, vars: Arc<Map>, pos: &Pos) -> Result<()> {
        let (pattern, port) = split_port(pattern);
        for name in expand(pattern).map_err(|error| error.at(pos))? {
            let host = self.add_host(&name, port);
            self.inventory.join(&host, group);
            self.inventory.set_host_vars(&host, vars.clone());
        }
        Ok(())
    }

    fn add_host(&mut self, name: &str, port: Option<u16>) -> Name {
        let is_new = !self.inventory.lists(name);
        let host = self.inventory.add_host(name, self.file.as_deref());
        if let Some(port) = port
            && is_new
        {
            let vars = [("ansible_port", Value::from(i64::from(port)))].into_iter().collect();
            self.inventory.set_host_vars(&host, Arc::new(vars));
        }
        host
    }

    fn group_name(&self, written: &str) -> String {
        if self.options.clean_group_names { clean_group_name(written) } else { written.to_owned() }
    }

    fn warn(&self, warning: Error) {
        (self.options.templar.options().warn)(warning);
    }
}

fn clean_group_name(name: &str) -> String {
    let keep = |index: usize, character: char| character.is_alphanumeric() && !(index == 0 && character.is_numeric());
    name.chars().enumerate().map(|(index, character)| if keep(index, character) { character } else { '_' }).collect()
}
