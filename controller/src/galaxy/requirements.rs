//! What `requirements.yml`, a role's dependencies and the command line ask for.

use std::path::{Component, Path};

use hostwright_common::fault::with_suggestion;
use hostwright_common::paths;
use hostwright_lang::yaml::{self, Node};
use hostwright_lang::{Error, Pos, Result, Source, Value};

use super::versions::Range;
use super::{is_web, shown};

const MOST_INCLUDE_DEPTH: usize = 16;

#[derive(Default)]
pub(crate) struct Requirements {
    pub(super) roles: Vec<Role>,
    pub(super) collections: Vec<Collection>,
}

pub(super) struct Role {
    /// The folder that it gets.
    pub name: String,
    /// An address, a file, or `owner.role` on a server.
    pub source: String,
    pub is_git: bool,
    pub version: Option<String>,
    pub pos: Option<Pos>,
}

#[derive(Clone)]
pub(super) struct Collection {
    pub origin: Origin,
    pub pos: Option<Pos>,
}

#[derive(Clone)]
pub(super) enum Origin {
    Server {
        name: String,
        range: Range,
        server: Option<String>,
    },
    Git {
        address: String,
        subfolder: String,
        revision: Option<String>,
    },
    /// An address or a file.
    Archive(String),
    /// A collection, or a folder of them.
    Folder(String),
}

pub(super) fn at(error: Error, pos: Option<&Pos>) -> Error {
    // The line itself would show a token in an address.
    match pos {
        Some(pos) if pos.source_line().contains("://") => error.context(pos),
        _ => error.at_any(pos),
    }
}

pub(super) fn read_yaml(path: &Path) -> Result<Node> {
    Ok(yaml::parse(&Source::read(path, &Default::default())?)?.root)
}

/// A member as text. An unquoted `1.10` is a number in YAML, but it is the tag `1.10` that is meant.
pub(super) fn field(entry: &Node, name: &str) -> Option<String> {
    let node = entry.get(name).filter(|node| !node.is_null())?;
    let rest_of_line = node.pos.source_line().chars().skip(node.pos.column() - 1);
    let written: String = rest_of_line.take_while(|c| c.is_ascii_digit() || *c == '.').collect();
    let is_number = matches!(node.as_scalar(), Some(Value::Float(_))) && !written.is_empty();
    Some(if is_number { written } else { node.to_value().to_string() }).filter(|text| !text.is_empty())
}

fn list(node: Option<&Node>) -> Result<&[Node]> {
    let node = node.filter(|node| !node.is_null());
    node.map_or(Ok(&[]), |node| node.as_list().ok_or_else(|| at(Error::new("expected a list"), Some(&node.pos))))
}

fn refuse_other_keys(entry: &Node, known: &[&str]) -> Result<()> {
    let keys = entry.as_map().unwrap_or_default().iter().map(|(key, _)| (key.to_value().to_string(), &key.pos));
    keys.into_iter().find(|(key, _)| !known.contains(&key.as_str())).map_or(Ok(()), |(key, pos)| {
        let error = Error::new(format!("'{key}' is not one of {}", known.join(", ")));
        Err(at(with_suggestion(error, &key, known.iter().copied()), Some(pos)))
    })
}

impl Requirements {
    pub(crate) fn read(path: &Path) -> Result<Requirements> {
        let root = read_yaml(path)?;
        if root.is_null() {
            return Err(Error::new(format!("{} lists no roles and no collections", path.display())));
        }
        refuse_other_keys(&root, &["roles", "collections"])?;
        let roles = roles(if root.as_map().is_some() { root.get("roles") } else { Some(&root) }, 0)?;
        let collection = |entry| Collection::of(entry).map_err(|error| at(error, Some(&entry.pos)));
        Ok(Requirements {
            roles,
            collections: list(root.get("collections"))?.iter().map(collection).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn of_roles(words: &[String]) -> Result<Requirements> {
        Ok(Requirements {
            roles: words.iter().map(|word| Role::written(word)).collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    pub(crate) fn of_collections(words: &[String]) -> Result<Requirements> {
        let collections = words.iter().map(|word| Collection::new(word, None, None, None)).collect::<Result<_>>()?;
        Ok(Requirements { collections, ..Self::default() })
    }

    pub(crate) fn drop_roles(&mut self) -> bool {
        !std::mem::take(&mut self.roles).is_empty()
    }

    pub(crate) fn drop_collections(&mut self) -> bool {
        !std::mem::take(&mut self.collections).is_empty()
    }
}

pub(super) fn roles(entries: Option<&Node>, depth: usize) -> Result<Vec<Role>> {
    let mut all = Vec::new();
    for entry in list(entries)? {
        let found = match field(entry, "include") {
            Some(_) if depth >= MOST_INCLUDE_DEPTH => {
                Err(Error::new(format!("the files include one another over {MOST_INCLUDE_DEPTH} deep")))
            }
            Some(file) => {
                let beside = paths::folder_of(entry.pos.path()).join(&file);
                let root = read_yaml(if Path::new(&file).exists() { Path::new(&file) } else { &beside });
                root.and_then(|root| roles(root.get("roles").or(Some(&root)), depth + 1))
            }
            None => Role::of(entry).map(|role| vec![role]),
        };
        all.extend(found.map_err(|error| if depth == 0 { at(error, Some(&entry.pos)) } else { error })?);
    }
    Ok(all)
}

impl Role {
    /// `SOURCE[,VERSION[,NAME]]`.
    fn written(text: &str) -> Result<Role> {
        Role::new(text, None, None, None)
    }

    /// Other keys are allowed, since a dependency carries its role's parameters.
    pub(super) fn of(entry: &Node) -> Result<Role> {
        let name = field(entry, "name").or_else(|| field(entry, "role"));
        let source = entry.as_str().map(str::to_owned).or_else(|| field(entry, "src")).or(name.clone());
        let source = source.ok_or_else(|| Error::new("a role needs `src` or `name`"))?;
        let role =
            Role::new(&source, name.filter(|name| *name != source), field(entry, "version"), field(entry, "scm"))?;
        Ok(Role { pos: Some(entry.pos.clone()), ..role })
    }

    fn new(written: &str, name: Option<String>, version: Option<String>, scm: Option<String>) -> Result<Role> {
        let mut parts =
            written.splitn(3, ',').map(str::trim).map(|part| Some(part.to_owned()).filter(|part| !part.is_empty()));
        let source = parts.next().flatten().unwrap_or_default();
        let (version, name) = (version.or(parts.next().flatten()), name.or(parts.last().flatten()));
        let prefixed =
            ["git", "hg"].into_iter().find_map(|scm| Some((scm, source.strip_prefix(scm)?.strip_prefix('+')?)));
        let (scm, source) = prefixed.map_or((scm.as_deref(), &*source), |(scm, rest)| (Some(scm), rest));
        if let Some(other) = scm.filter(|scm| *scm != "git") {
            return Err(Error::new(format!("scm {other} is not supported, only git")));
        }
        let is_archive = [".tar.gz", ".tgz", ".tar"].iter().any(|ending| shown(source).ends_with(ending));
        let is_repository = source.ends_with(".git") || source.starts_with("git@") || source.contains("://github.com/");
        let name = name.unwrap_or_else(|| {
            let last = shown(source).trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default().to_owned();
            last.trim_end_matches(".git").trim_end_matches(".tar.gz").to_owned()
        });
        if name.is_empty() || !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::new(format!("a role named '{name}' would be outside the roles' folder")));
        }
        Ok(Role {
            name,
            source: source.to_owned(),
            is_git: scm.is_some() || (is_repository && !is_archive),
            version,
            pos: None,
        })
    }
}

/// Whether this is `namespace.name`, which also makes it safe as a path.
pub(super) fn is_collection_name(name: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    name.split_once('.').is_some_and(|(namespace, name)| is_word(namespace) && is_word(name))
}

impl Collection {
    fn of(entry: &Node) -> Result<Collection> {
        if entry.get("signatures").is_some() {
            return Err(Error::new("signatures cannot be verified").hint("install this collection with ansible-galaxy"));
        }
        refuse_other_keys(entry, &["name", "version", "source", "type", "src"])?;
        let (kind, source) = (field(entry, "type"), field(entry, "source"));
        let name = entry.as_str().map(str::to_owned).or_else(|| field(entry, "name"));
        // For every type but `galaxy`, `source` is the collection itself and not a server.
        let (name, server) = match kind.as_deref() {
            None | Some("galaxy") if name.is_some() => (name, source),
            _ => (source.or(name), None),
        };
        let name = name.ok_or_else(|| Error::new("a collection needs `name`"))?;
        let collection = Collection::new(&name, field(entry, "version"), kind.as_deref(), server)?;
        Ok(Collection { pos: Some(entry.pos.clone()), ..collection })
    }

    /// `NAME[:RANGE]`, `git+ADDRESS[#SUBFOLDER][,REVISION]`, an archive or a folder.
    pub(super) fn new(
        written: &str,
        version: Option<String>,
        kind: Option<&str>,
        server: Option<String>,
    ) -> Result<Collection> {
        let (name, range) = written.split_once(':').unwrap_or((written, ""));
        let path = paths::expand(written);
        let kind = kind.unwrap_or(match written {
            _ if written.starts_with("git+") || written.starts_with("git@") => "git",
            _ if is_web(written) => "url",
            _ if path.is_file() => "file",
            _ if path.is_dir() && !is_collection_name(name) => "dir",
            _ => "galaxy",
        });
        let origin = match kind {
            "galaxy" if is_collection_name(name) => {
                Origin::Server { name: name.into(), range: Range::parse(version.as_deref().unwrap_or(range))?, server }
            }
            "galaxy" => {
                let what = "is neither NAMESPACE.NAME, nor git+ADDRESS, nor an archive or folder that exists";
                return Err(Error::new(format!("'{}' {what}", shown(written))));
            }
            "git" => {
                let (rest, revision) =
                    written.split_once(',').map_or((written, None), |(rest, last)| (rest, Some(last.into())));
                let (address, subfolder) = rest.split_once('#').unwrap_or((rest, ""));
                Origin::Git {
                    address: address.trim_start_matches("git+").into(),
                    subfolder: subfolder.trim_matches('/').into(),
                    revision: revision.or(version).filter(|revision| revision != "*"),
                }
            }
            "url" | "file" => Origin::Archive(written.into()),
            "dir" | "subdirs" => Origin::Folder(written.into()),
            other => return Err(Error::new(format!("type is galaxy, git, url, file, dir or subdirs, not '{other}'"))),
        };
        Ok(Collection { origin, pos: None })
    }
}
