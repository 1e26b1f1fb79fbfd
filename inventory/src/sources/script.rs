//! Programs that print an inventory as JSON.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use hostwright_lang::{Error, Map, Result, Source, Value, yaml};
use indexmap::IndexSet;

use super::Reader;

/// The executable bit alone is not enough: some filesystems set it on every file.
pub(super) fn is_program(path: &Path) -> bool {
    let mut magic = [0; 2];
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(&magic, b"#!" | b"\x7fE")
}

impl Reader<'_> {
    pub(super) fn read_script(&mut self, path: &Path) -> Result<()> {
        hostwright_lang::files_read::note(path);
        let listing = run(path, &["--list"])?;
        let mut hosts = IndexSet::new();
        for (name, body) in listing.iter().filter(|(name, _)| name.as_str() != Some("_meta")) {
            let group = self.group_name(&name.to_string());
            self.inventory.add_group(&group);
            let section = |key| body.get(key).filter(|section| !section.is_null());
            let members = if body.as_map().is_some() { section("hosts") } else { Some(body) };
            for name in names(members, path)? {
                let host = self.add_host(&name, None);
                self.inventory.join(&host, &group);
                hosts.insert(host);
            }
            if let Some(vars) = section("vars").and_then(Value::as_map) {
                self.inventory.set_group_vars(&group, vars.clone())?;
            }
            for child in names(section("children"), path)? {
                self.inventory.add_child(&group, &self.group_name(&child))?;
            }
        }
        let listed_vars = listing.get("_meta").and_then(|meta| meta.get("hostvars"));
        for host in hosts {
            let vars = match listed_vars {
                Some(all) => all.get(&host).and_then(Value::as_map).cloned().unwrap_or_default(),
                None => run(path, &["--host", &host])?,
            };
            self.inventory.set_host_vars(&host, Arc::new(vars));
        }
        Ok(())
    }
}

fn names(list: Option<&Value>, script: &Path) -> Result<Vec<String>> {
    let items = list.map_or(Some(&[][..]), Value::as_list);
    let items =
        items.ok_or_else(|| Error::new(format!("{} must give hosts and children as lists", script.display())))?;
    Ok(items.iter().map(Value::to_string).collect())
}

fn run(script: &Path, arguments: &[&str]) -> Result<Map> {
    let shown = format!("{} {}", script.display(), arguments.join(" "));
    let output = Command::new(script).args(arguments).stdin(Stdio::null()).output().map_err(|error| {
        Error::new(format!("cannot run {shown}: {error}"))
            .hint("check its first line, and that it has no CRLF line ends")
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("{shown} failed ({}): {}", output.status, said.trim())));
    }
    let text = String::from_utf8(output.stdout).map_err(|_| Error::new(format!("{shown} must print UTF-8 text")))?;
    let root = yaml::parse(&Source::new(&shown, text))?.root;
    match root.to_value() {
        Value::Map(map) => Ok(Arc::unwrap_or_clone(map)),
        Value::Null => Ok(Map::new()),
        _ => Err(Error::new(format!("{shown} must print a JSON object")).at(&root.pos)),
    }
}
