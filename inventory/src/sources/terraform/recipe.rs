//! The source file that says which states to read, and what to take from them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hostwright_lang::yaml::Node;
use hostwright_lang::{Error, Pos, Result, suggest};

use crate::sources::constructed;

pub(in crate::sources) const PLUGIN: &str = "hostwright.terraform";
/// It knows only `ansible_host` and `ansible_group`, and its paths start at the working directory.
pub(in crate::sources) const PROVIDER_PLUGIN: &str = "cloud.terraform.terraform_provider";

const SHARED_OPTIONS: [&str; 5] = ["plugin", "project_path", "state_file", "search_child_modules", "binary_path"];
const OWN_OPTIONS: [&str; 7] =
    ["address", "network", "skip_without_address", "resources", "outputs", "values", "secret_values"];

/// Where a state is.
pub(super) enum Origin {
    File(PathBuf),
    Project(PathBuf),
}

/// A value of the state that becomes a variable.
pub(super) struct Chosen {
    pub name: String,
    pub reference: String,
    pub is_secret: bool,
    pub pos: Pos,
}

/// A kind of resource that is a host, with the attributes that hold its name and its address.
pub(super) struct HostKind {
    pub kind: String,
    pub name: String,
    pub address: String,
}

/// The default is for a state that `-i` names itself.
#[derive(Default)]
pub(super) struct Recipe {
    pub origins: Vec<Origin>,
    program: Option<PathBuf>,
    pub only_declared: bool,
    pub only_root_module: bool,
    pub prefers_fixed: bool,
    pub network: Option<String>,
    pub skips_without_address: bool,
    pub host_kinds: Vec<HostKind>,
    pub skips_outputs: bool,
    pub chosen: Vec<Chosen>,
}

fn text(node: &Node) -> Result<String> {
    let plain = node.as_str().filter(|_| !node.to_value().has_template());
    plain.map(str::to_owned).ok_or_else(|| Error::new("expected text, with no template").at(&node.pos))
}

fn entries(node: Option<&Node>) -> Result<&[(Node, Node)]> {
    node.map_or(Ok(&[]), |node| node.as_map().ok_or_else(|| Error::new("expected a mapping").at(&node.pos)))
}

impl Recipe {
    pub(super) fn parse(root: &Node, is_provider: bool) -> Result<Recipe> {
        let mut known = SHARED_OPTIONS.to_vec();
        if !is_provider {
            known.extend(OWN_OPTIONS.iter().chain(&constructed::OPTIONS));
        }
        for (key, _) in entries(Some(root))? {
            let name = key.to_value().to_string();
            if !known.contains(&name.as_str()) {
                let near = suggest(&name, known.iter().copied()).map(|near| format!("did you mean '{near}'?"));
                let hint = near.unwrap_or_else(|| format!("the options are {}", known.join(", ")));
                return Err(Error::new(format!("there is no option '{name}'")).at(&key.pos).hint(hint));
            }
        }
        let get = |name| root.get(name).filter(|node| !node.is_null());
        let flag = |name, default| {
            let fault = |node: &Node| Error::new(format!("{name} must be true or false")).at(&node.pos);
            get(name).map_or(Ok(default), |node| node.to_value().to_bool().ok_or_else(|| fault(node)))
        };
        let texts = |name| get(name).map(Node::one_or_many).unwrap_or_default().iter().map(text);
        let base = root.pos.path().parent().filter(|_| !is_provider).unwrap_or(Path::new("."));
        let files = texts("state_file").collect::<Result<Vec<_>>>()?;
        let mut projects = texts("project_path").map(|path| Ok(base.join(path?))).collect::<Result<Vec<_>>>()?;
        if projects.is_empty() {
            projects.push(base.to_owned());
        }
        let origins = projects.into_iter().flat_map(|project| match &files[..] {
            [] => vec![Origin::Project(project)],
            files => files.iter().map(|file| Origin::File(project.join(file))).collect(),
        });
        let program = texts("binary_path").next().transpose()?;
        let located = |program: String| {
            if program.contains('/') {
                std::path::absolute(base.join(&program)).unwrap_or(program.into())
            } else {
                program.into()
            }
        };
        let mut recipe = Recipe {
            origins: origins.collect(),
            program: program.map(located).or(is_provider.then(|| "terraform".into())),
            only_declared: is_provider,
            only_root_module: !flag("search_child_modules", true)?,
            prefers_fixed: match get("address") {
                Some(node) if node.as_str() == Some("fixed") => true,
                Some(node) if node.as_str() != Some("floating") => {
                    return Err(Error::new("address is `floating` or `fixed`").at(&node.pos));
                }
                _ => false,
            },
            network: get("network").map(text).transpose()?,
            skips_without_address: flag("skip_without_address", false)?,
            skips_outputs: !flag("outputs", !is_provider)?,
            ..Recipe::default()
        };
        for (kind, attributes) in entries(get("resources"))? {
            let missing = || Error::new("a resource needs `address`: the attribute that holds it").at(&kind.pos);
            let name = attributes.get("name").map_or(Ok("name".into()), text)?;
            let address = text(attributes.get("address").ok_or_else(missing)?)?;
            recipe.host_kinds.push(HostKind { kind: text(kind)?, name, address });
        }
        for (option, is_secret) in [("values", false), ("secret_values", true)] {
            for (name, node) in entries(get(option))? {
                recipe.chosen.push(Chosen {
                    name: text(name)?,
                    reference: text(node)?,
                    is_secret,
                    pos: node.pos.clone(),
                });
            }
        }
        Ok(recipe)
    }

    /// Asks the program, which knows the project's backend, workspace and encryption.
    pub(super) fn pull(&self, project: &Path) -> Result<String> {
        if !project.is_dir() {
            return Err(Error::new("there is no such folder"));
        }
        let program = self.program.as_deref().unwrap_or(Path::new("tofu"));
        let mut command = Command::new(program);
        command.args(["state", "pull", "-no-color"]).current_dir(project).stdin(Stdio::null());
        let output = command.env("CHECKPOINT_DISABLE", "1").output().map_err(|error| {
            Error::new(format!("cannot run {}: {error}", program.display())).hint("set binary_path, or state_file")
        })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(format!("`{} state pull` failed: {}", program.display(), said.trim())));
        }
        String::from_utf8(output.stdout).map_err(|_| Error::new("the state is not UTF-8 text"))
    }
}
