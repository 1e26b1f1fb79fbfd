//! `acl`. setfacl's own dry run says whether there is anything to do.

use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together, summary};
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::links;
use hostwright_host::files::node::{self, Kind, Node};
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::step::spelt;
use hostwright_host::{Context, Environment, expand, names};
use hostwright_proto as proto;
use proto::acl::{Mask, State};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    path: PathBuf,
    listed: Vec<String>,
    /// The paths that lack the task's entry, or still have it, each with the lists that setfacl would give it.
    differing: Vec<(PathBuf, String)>,
}

#[derive(Debug, PartialEq, Eq)]
struct Entry {
    is_default: bool,
    etype: String,
    entity: String,
    permissions: Option<String>,
}

impl StateModule for proto::Acl {
    type Observed = Observed;
    /// The path to run setfacl on.
    type Change = PathBuf;
    type Returns = proto::AclResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let entry = Entry::of(self)?;
        let given = expand::path(self.path(), context.environment);
        links::check(node::parent(&given))?;
        let path = if self.follow() { links::followed(&given)? } else { given };
        let Some(node) = Node::at(&path)? else {
            return Err(Failure::lacks_file(&path, format!("{} does not exist", path.display())));
        };
        let mut differing = Vec::new();
        if let Some(entry) = entry {
            entry.check_entity()?;
            if entry.is_default && !matches!(node.kind, Kind::Folder | Kind::Link) {
                refuse!("only a folder has default entries, and {} is none", path.display());
            }
            let trial = setfacl(self, &entry, context)?.args(["--test", "--"]).arg(&path).check()?.stdout;
            differing = changed_by(&trial);
        }
        Ok(Observed { listed: list(self, &path, context)?, path, differing })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<PathBuf>> {
        report.msg = Some(match Entry::of(self)? {
            Some(entry) => format!("{} is {}", entry.text(), spelt(self.state().as_str_name())),
            None => "current acl".into(),
        });
        Ok(if seen.differing.is_empty() { Vec::new() } else { vec![seen.path.clone()] })
    }

    fn effects(&self, path: &PathBuf, seen: &Observed, _: &Context) -> Vec<Effect> {
        let Ok(Some(entry)) = Entry::of(self) else { return Vec::new() };
        let (sign, finding) = if self.state() == State::Absent { ('-', "has") } else { ('+', "lacks") };
        let (list, prefix) = if entry.is_default { ("default_acl", "default:") } else { ("acl", "") };
        let reach = match seen.differing.len() {
            _ if !self.recursive() => String::new(),
            1 => ", for one path".into(),
            count => format!(", for {count} paths"),
        };
        let (shown, text) = (path.display(), format!("{prefix}{}", entry.text()));
        // A listing of a tree does not say which entries are whose.
        let own =
            seen.listed.iter().filter(|line| !line.starts_with("default:")).filter_map(|line| line.split('\t').next());
        let before = (!self.recursive()).then(|| Vec::from_iter(own).join(","));
        let effect = |(path, lists): &(PathBuf, String)| {
            let effect = Effect::update(claim::node(path)).journalled().was_if_known(list, before.as_ref());
            effect
                .becomes(list, spelt_out(lists, entry.is_default))
                .because(format!("{shown} {finding} the ACL entry {text}"))
        };
        shown_together(seen.differing.iter().map(effect), summary(format!("{sign} {text} on {shown}{reach}\n")))
    }

    fn apply(&self, path: &PathBuf, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let Some(entry) = Entry::of(self)? else { return Ok(()) };
        setfacl(self, &entry, door)?.arg("--").arg(path).check().map(drop)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        let fresh = if report.changed() { list(self, &seen.path, context).ok() } else { None };
        report.returns.acl = fresh.unwrap_or_else(|| seen.listed.clone());
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let Ok(Some(entry)) = Entry::of(self) else { return Vec::new() };
        let path = expand::claimed_through_link(self.path(), environment);
        let kind = if entry.is_default { "default ACL entry" } else { "ACL entry" };
        vec![resource(kind, format!("{}:{} of {path}", entry.etype, entry.entity))]
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_argument(self.path(), context)
    }
}

impl Healable for proto::Acl {
    fn healing(&self) -> Healing {
        match self.state() {
            State::Query | State::Unspecified => Healing::Reads,
            // A user can put a hard link to another's file into a tree.
            _ if self.recursive() => Healing::Guarded("it reaches whatever is put into the folder"),
            _ => Healing::Repaired,
        }
    }
}

impl Entry {
    /// `None` for a query.
    fn of(task: &proto::Acl) -> Result<Option<Self>> {
        if task.use_nfsv4_acls() {
            refuse!("use_nfsv4_acls is not supported: run nfs4_setfacl with `command`");
        } else if matches!(task.state(), State::Query | State::Unspecified) {
            if task.recursive() || matches!(task.recalculate_mask(), Mask::Mask | Mask::NoMask) {
                refuse!("recursive and recalculate_mask need state=present or state=absent");
            }
            return Ok(None);
        }
        let entry = match &task.entry {
            Some(_) if task.etype.is_some() || !task.entity().is_empty() || task.permissions.is_some() => {
                refuse!("entry cannot be combined with etype, entity or permissions")
            }
            Some(text) => Self::parse(text, task.default())?,
            None if task.etype.is_none() => refuse!("state=present and state=absent need an etype"),
            None => Self {
                is_default: task.default(),
                etype: spelt(task.etype().as_str_name()),
                entity: task.entity().into(),
                permissions: task.permissions.clone(),
            },
        };
        match (task.state(), &entry.permissions) {
            (State::Absent, Some(_)) => refuse!("state=absent takes no permissions"),
            (State::Present, None) => refuse!("state=present needs permissions"),
            _ => {}
        }
        // setfacl would read on, and take the rest for another entry.
        if [&entry.entity].into_iter().chain(&entry.permissions).any(|part| part.contains([',', ':', '\n'])) {
            refuse!("entity and permissions cannot hold a comma, a colon or a line break");
        }
        Ok(Some(entry))
    }

    fn parse(text: &str, is_default: bool) -> Result<Self> {
        let inner = text.strip_prefix("default:").or_else(|| text.strip_prefix("d:"));
        let (letter, entity, permissions) = match inner.unwrap_or(text).split(':').collect::<Vec<_>>()[..] {
            [etype, entity] => (etype, entity, None),
            [etype, entity, permissions] => (etype, entity, Some(permissions.into())),
            _ => refuse!("entry must be TYPE:NAME:PERMISSIONS, such as user:web:rw, and '{text}' is not"),
        };
        let mut types = ["user", "group", "mask", "other"].into_iter();
        let Some(etype) = types.find(|etype| !letter.is_empty() && etype.starts_with(letter)) else {
            refuse!("an entry's type is user, group, mask or other, and not '{letter}'");
        };
        Ok(Self { is_default: is_default || inner.is_some(), etype: etype.into(), entity: entity.into(), permissions })
    }

    fn check_entity(&self) -> Result<()> {
        let exists = match self.etype.as_str() {
            _ if self.entity.is_empty() => true,
            "user" => names::uid(&self.entity).is_some(),
            "group" => names::gid(&self.entity).is_some(),
            etype => refuse!("an entry for {etype} has no entity"),
        };
        let need = if self.etype == "user" { Claim::User } else { Claim::Group };
        let msg = format!("there is no {} {}", self.etype, self.entity);
        if exists { Ok(()) } else { Err(Failure::lacks(need(self.entity.clone()), msg)) }
    }

    fn text(&self) -> String {
        let permissions = self.permissions.as_ref().map(|permissions| format!(":{permissions}"));
        format!("{}:{}{}", self.etype, self.entity, permissions.unwrap_or_default())
    }
}

/// From the lines `PATH: LISTS` of `setfacl --test`. A star stands for a list that stays as it is.
fn changed_by(trial: &str) -> Vec<(PathBuf, String)> {
    let (mut changed, mut start) = (Vec::new(), String::new());
    for line in trial.lines() {
        match line.rsplit_once(": ") {
            Some((_, "*,*")) => start.clear(),
            Some((end, lists)) => {
                changed.push((hostwright_ostext::to_path(&(std::mem::take(&mut start) + end)), lists.into()))
            }
            // The path has a line break.
            None => start.extend([line, "\n"]),
        }
    }
    changed
}

/// One of setfacl's two lists, as getfacl writes it.
fn spelt_out(lists: &str, is_default: bool) -> String {
    let own = lists.split(',').filter(|entry| entry.starts_with("d:") == is_default);
    let spell = |entry: &str| {
        let (letter, rest) = entry.trim_start_matches("d:").split_once(':')?;
        let etype = ["user", "group", "mask", "other"].into_iter().find(|etype| etype.starts_with(letter))?;
        Some(format!("{etype}:{rest}"))
    };
    Vec::from_iter(own.filter_map(spell)).join(",")
}

fn setfacl<'a>(task: &proto::Acl, entry: &Entry, context: &Context<'a>) -> Result<Program<'a>> {
    let mask = match task.recalculate_mask() {
        Mask::Mask => Some("--mask"),
        Mask::NoMask => Some("--no-mask"),
        Mask::Default | Mask::Unspecified => None,
    };
    let verb = if task.state() == State::Absent { "--remove" } else { "--modify" };
    let options = [entry.is_default.then_some("--default"), task.recursive().then_some("--recursive"), mask];
    let setfacl = Program::tool("setfacl", context)?.arg("--physical").args(options.into_iter().flatten());
    Ok(setfacl.arg(format!("{verb}={}", entry.text())))
}

fn list(task: &proto::Acl, path: &Path, context: &Context) -> Result<Vec<String>> {
    let is_default = Entry::of(task)?.map_or(task.default(), |entry| entry.is_default);
    let options = [is_default.then_some("--default"), task.recursive().then_some("--recursive")];
    let getfacl = Program::tool("getfacl", context)?.args(["--physical", "--omit-header", "--absolute-names"]);
    let said = getfacl.args(options.into_iter().flatten()).arg("--").arg(path).check()?.stdout;
    Ok(said.trim_end().lines().map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_whole_or_refused() {
        for (state, text, expected) in [
            (State::Present, "u:web:rw", Ok((false, "user:web:rw"))),
            (State::Present, "default:other::---", Ok((true, "other::---"))),
            (State::Absent, "d:g:web", Ok((true, "group:web"))),
            (State::Absent, "user:web:r", Err("takes no permissions")),
            (State::Present, "user:web", Err("needs permissions")),
            (State::Present, "user:web:r,o", Err("cannot hold a comma")),
            (State::Present, "user:web:r,other::rwx", Err("must be TYPE:NAME:PERMISSIONS")),
            (State::Present, ":web:r", Err("is user, group, mask or other")),
        ] {
            let task = proto::Acl { state: Some(state.into()), entry: Some(text.into()), ..Default::default() };
            match (Entry::of(&task), expected) {
                (Ok(Some(entry)), Ok(expected)) => assert_eq!((entry.is_default, entry.text().as_str()), expected),
                (Err(failure), Err(words)) => assert!(failure.msg.contains(words), "{text}: {failure:?}"),
                (found, _) => panic!("{text}: {found:?}"),
            }
        }
    }

    #[test]
    fn a_trial_says_what_each_path_will_have() {
        let changed = changed_by("/a: *,*\n/a/b: c : u::rw-,u:web:r--,m::r--,*\n/d\ne: *,d:u::rwx,d:o::---\n");
        let paths = Vec::from_iter(changed.iter().map(|(path, _)| path.to_str().unwrap()));
        assert_eq!(paths, ["/a/b: c ", "/d\ne"]);
        assert_eq!(spelt_out(&changed[0].1, false), "user::rw-,user:web:r--,mask::r--");
        assert_eq!(spelt_out(&changed[1].1, true), "user::rwx,other::---");
    }
}
