//! The thing that a claim is about. A file's content, its attributes and its parts have one subject.

use std::fmt::{self, Display};
use std::path::Path;

use hostwright_proto::claim::Kind;
use hostwright_proto::{self as proto};

/// Paths sort together, so that those under a folder can be found.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subject {
    pub(super) class: Class,
    /// Empty for all of its class.
    pub(super) name: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Path,
    UnitState,
    UnitEnabled,
    UnitMasked,
    Package,
    User,
    Group,
    Sysctl,
    Program,
    Resource(String),
}

impl Subject {
    pub(super) fn of(claim: Option<&proto::Claim>) -> Option<Self> {
        let (class, name) = match claim?.kind.as_ref()? {
            Kind::File(path) | Kind::Path(path) | Kind::FileKey(proto::FileKey { path, .. }) => (Class::Path, path),
            Kind::UnitState(name) => (Class::UnitState, name),
            Kind::UnitEnabled(name) => (Class::UnitEnabled, name),
            Kind::UnitMasked(name) => (Class::UnitMasked, name),
            Kind::Package(name) => (Class::Package, name),
            Kind::User(name) => (Class::User, name),
            Kind::Group(name) => (Class::Group, name),
            Kind::Sysctl(name) => (Class::Sysctl, name),
            Kind::Resource(proto::Resource { kind, name }) if kind == "program" => (Class::Program, name),
            Kind::Resource(proto::Resource { kind, name }) => (Class::Resource(kind.clone()), name),
        };
        Some(Self { class, name: name.clone() })
    }

    pub(super) fn path(path: &str) -> Self {
        Self { class: Class::Path, name: path.into() }
    }

    pub(super) fn mount(path: &str) -> Self {
        Self { class: Class::Resource("mount".into()), name: path.into() }
    }

    /// The folders above a path, innermost first.
    pub(super) fn folders(&self) -> impl Iterator<Item = &str> {
        Path::new(&self.name).ancestors().skip(1).filter_map(Path::to_str).filter(|_| self.class == Class::Path)
    }

    pub(super) fn is_under(&self, folders: &[&str]) -> bool {
        self.class == Class::Path && folders.iter().any(|folder| Path::new(&self.name).starts_with(folder))
    }
}

impl Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let noun = match &self.class {
            Class::Path => return out.write_str(&self.name),
            Class::Resource(kind) => return write!(out, "the {kind} {}", self.name),
            Class::UnitState | Class::UnitEnabled | Class::UnitMasked => "unit",
            Class::Package => "package",
            Class::User => "user",
            Class::Group => "group",
            Class::Sysctl => "setting",
            Class::Program => "program",
        };
        if self.name.is_empty() { write!(out, "{noun}s") } else { write!(out, "the {noun} {}", self.name) }
    }
}
