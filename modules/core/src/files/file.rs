//! `file`: folders, links, empty files, removal and attributes.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::attributes::{Wanted, When};
use hostwright_host::files::change::Change;
use hostwright_host::files::diff::{self, Row};
use hostwright_host::files::links;
use hostwright_host::files::node::{self, Kind, Node};
use hostwright_host::foresight;
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use proto::file::State;
use serde_json::{Value, json};

use super::returned_diff::{self, Extent};
use crate::driver::healing::{Healing, PathWish, Want};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    /// The state asked for, or else the one that the path has.
    state: State,
    /// As the result shows it.
    shown: PathBuf,
    /// With no final slash, which would make a link look like a folder.
    path: PathBuf,
    node: Option<Node>,
    wanted: Wanted,
    missing_folders: Vec<PathBuf>,
    /// A folder that has something in it.
    occupied: bool,
    /// What a link should point to, as written.
    src: Option<PathBuf>,
    /// Where that leads, if anything is there.
    source: Option<(PathBuf, Node)>,
    /// An earlier task of a preview would make it.
    is_source_foreseen: bool,
    /// The folder that a new link or empty file lacks.
    missing_parent: Option<PathBuf>,
    /// With `recurse`, what is inside and lacks the wanted attributes.
    inside: Vec<(PathBuf, Node)>,
    /// With `recurse`, the links that lead out of the tree to something that lacks them.
    exits: Vec<PathBuf>,
    extent: Extent,
    /// For the returned diff, what a folder holds that is to be removed.
    listing: Value,
}

impl StateModule for proto::File {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::FileResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let follow = self.follow.unwrap_or(true);
        let mut shown = expand::path(self.path(), context.environment);
        let src = self.src.as_deref().filter(|src| !src.is_empty()).map(|src| expand::path(src, context.environment));
        if let Some(name) =
            src.as_deref().and_then(Path::file_name).filter(|_| self.state() == State::Hard && shown.is_dir())
        {
            shown.push(name);
        }
        let mut path: PathBuf = shown.components().collect();
        let found = Node::at(&path)?;
        let state = match (self.state(), found.as_ref().map(|node| node.kind)) {
            (State::Unspecified, Some(Kind::Folder)) => State::Directory,
            (State::Unspecified, Some(Kind::Link)) if !self.recurse() => State::Link,
            (State::Unspecified, None | Some(Kind::Link)) if self.recurse() => State::Directory,
            (State::Unspecified, _) => State::File,
            (state, _) => state,
        };
        if follow && matches!(state, State::File | State::Directory | State::Touch) && path.is_symlink() {
            path = links::followed(&path)?;
            shown = if state == State::Touch { shown } else { path.clone() };
        }
        let wanted = if state == State::Absent { Wanted::default() } else { wanted(self, state)? };
        let node = wanted.observe(&path, context)?;
        let src = src.or_else(|| found?.target.filter(|_| state == State::Link));
        let source = match (&src, state) {
            (Some(src), State::Link) => Some(node::resolve(&node::parent(&path).join(src))),
            (Some(src), State::Hard) => Some(src.clone()),
            _ => None,
        };
        let is_source_foreseen =
            source.as_ref().is_some_and(|path| !path.exists() && foresight::would_exist(path, context));
        let source = source.and_then(|path| Some((path.clone(), wanted.observe(&path, context).ok()??)));
        if let Some((real, target)) = source.as_ref().filter(|_| state == State::Link && follow)
            && !wanted.differences(target).is_empty()
        {
            // Without `src`, the link that is there says what gets the attributes.
            let given = src.as_ref().filter(|_| self.src.is_some());
            if links::resolved(&given.map_or_else(|| path.clone(), |src| node::parent(&path).join(src)))? != *real {
                refuse!("the way to {} was changed while the task ran", real.display());
            }
        }
        let (mut inside, mut exits) = (Vec::new(), Vec::new());
        if self.recurse() && state == State::Directory {
            let root = node::resolve(&path);
            let differs = |node: &Node| !wanted.differences(node).is_empty();
            node::walk(&path, |path, node| {
                if follow && node.kind == Kind::Link {
                    let target = node::resolve(&path);
                    let beyond = Node::at(&target).ok().flatten().filter(|_| !target.starts_with(&root));
                    exits.extend(beyond.filter(differs).map(|_| path.clone()));
                }
                let node = wanted.complete(node, &path, &path, context);
                if differs(&node) {
                    inside.push((path, node));
                }
                Ok(())
            })?;
        }
        if let Some((real, _)) = &source {
            foresight::note_read(claim::node(real), context);
        }
        let needs_parent = node.is_none() && matches!(state, State::Link | State::Hard | State::Touch);
        let parent = node::parent(&path);
        let is_orphan = needs_parent && context.intent == Intent::Preview && !parent.exists();
        let extent = Extent::of(context);
        let removes_folder = state == State::Absent && node.as_ref().is_some_and(|node| node.kind == Kind::Folder);
        Ok(Observed {
            listing: if removes_folder && extent == Extent::Whole { diff::listing(&path) } else { Value::Null },
            extent,
            is_source_foreseen,
            missing_parent: is_orphan.then(|| parent.into()),
            missing_folders: if state == State::Directory { node::missing_folders(&path) } else { Vec::new() },
            occupied: state == State::Link && fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_some()),
            state,
            shown,
            path,
            node,
            wanted,
            src,
            source,
            inside,
            exits,
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let Observed { path, wanted, .. } = seen;
        let shown = seen.shown.display();
        if self.recurse() && seen.state != State::Directory {
            refuse!("recurse option requires state to be 'directory'");
        }
        if !self.src().is_empty() && !matches!(seen.state, State::Link | State::Hard) {
            refuse!("src option requires state to be 'link' or 'hard'");
        }
        if path.as_os_str().is_empty() && seen.state != State::Absent {
            refuse!("path is empty");
        }
        wanted.check_names(seen.node.is_some(), &mut report.unmet)?;
        let adjusted = |node| Change::adjust(path, node, wanted).into_iter().collect::<Vec<_>>();
        let changes = match (seen.state, &seen.node) {
            (State::Absent, None) => Vec::new(),
            (State::Absent, Some(_)) if path.file_name().is_none() => refuse!("refusing to remove {shown}"),
            (State::Absent, Some(node)) => vec![Change::Remove { path: path.clone(), node: node.clone() }],
            (State::Directory, None) => Change::make_folders(&seen.missing_folders, wanted),
            (State::Directory, Some(node)) if node.kind == Kind::Folder => {
                let exits = seen.exits.iter().map(|link| link.display());
                report
                    .warnings
                    .extend(exits.map(|link| format!("recurse does not follow the link {link} out of {shown}")));
                // The deepest first, in case the new mode closes a folder to us.
                let inside = seen.inside.iter().rev().filter_map(|(path, node)| Change::adjust(path, node, wanted));
                inside.chain(adjusted(node)).collect()
            }
            (State::Directory, Some(node)) => refuse!("{shown} already exists as a {}", node.state()),
            (State::Touch, None) => vec![Change::MakeEmptyFile { path: path.clone(), wanted: wanted.clone() }],
            (State::Touch, Some(node)) => adjusted(node),
            (State::Link | State::Hard, _) => link(self, seen)?,
            (_, Some(node)) if matches!(node.kind, Kind::File | Kind::Special) => adjusted(node),
            (_, Some(node)) => refuse!("file ({shown}) is {}, cannot continue", node.state()),
            (_, None) => return Err(Failure::lacks_file(path, format!("file ({shown}) is absent, cannot continue"))),
        };
        if let Some(folder) = &seen.missing_parent {
            report.unmet.push(Failure::lacks_folder(folder, format!("the folder {} does not exist", folder.display())));
        }
        let is_gone = seen.state == State::Absent && changes.is_empty();
        if seen.extent == Extent::Whole && !is_gone {
            report.returned_diff = returned_diff::properties(&seen.shown, diff_rows(seen, &changes));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn describe(&self, seen: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        let failed = report.failed();
        if failed {
            report.returned_diff = returned_diff::none();
        }
        let returns = &mut report.returns;
        let linking = matches!(seen.state, State::Link | State::Hard);
        if (linking || seen.state == State::Touch) && !failed {
            returns.dest = Some(from_os(&seen.shown));
        } else {
            returns.path = Some(from_os(&seen.shown));
        }
        // A failure names the source only if that is what is missing.
        returns.src = seen.src.as_ref().filter(|_| linking && (!failed || seen.source.is_none())).map(from_os);
        let absent = || proto::PathInfo { state: Some("absent".into()), ..Default::default() };
        let dangling = seen.state == State::Link && !seen.shown.exists();
        returns.info = node::info(&seen.shown).filter(|_| !dangling);
        if returns.info.is_none() && matches!(seen.state, State::Absent | State::File) {
            returns.info = Some(absent());
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let follows = matches!(self.state(), State::File | State::Directory) && self.follow.unwrap_or(true);
        let path = if follows {
            expand::claimed_through_link(self.path(), environment)
        } else {
            expand::claimed(self.path(), environment)
        };
        let whole = matches!(self.state(), State::Absent | State::Link | State::Hard) || self.recurse();
        vec![if whole { Claim::File(path) } else { Claim::Path(path) }]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::File {
    fn healing(&self) -> Healing {
        let times = [self.access_time(), self.modification_time()];
        if self.state() == State::Touch || times.contains(&"now") { Healing::Act("touch") } else { Healing::Repaired }
    }

    fn withheld(&self, change: &Change, _: &Observed) -> Option<&'static str> {
        let is_tree = matches!(change, Change::Remove { node, .. } if node.kind == Kind::Folder);
        is_tree.then_some("the healer never deletes a directory tree")
    }

    fn path_wish(&self) -> Option<PathWish<'_>> {
        Some(PathWish { want: Want::Node(self), attributes: self.file_attributes.as_ref(), validate: None })
    }

    fn rewrite(&self, content: Option<&[u8]>, _: &Context) -> Option<Result<Option<Vec<u8>>>> {
        Some(Ok(if self.state() == State::Absent { None } else { content.map(<[u8]>::to_vec) }))
    }
}

/// What changes at the path itself, or at what it links to.
fn diff_rows(seen: &Observed, changes: &[Change]) -> Vec<Row> {
    let state = |after: &str| ("state", json!(seen.node.as_ref().map_or("absent", Node::state)), json!(after));
    let mut rows = Vec::from_iter((seen.state == State::Touch).then(|| state("touch")));
    for change in changes {
        match change {
            Change::MakeFolder { .. } => rows.push(state("directory")),
            Change::MakeLink { hard: true, .. } => rows.push(state("hard")),
            Change::MakeLink { target, old: Some(Node { target: Some(old), .. }), .. } => {
                rows.push(("src", json!(from_os(old)), json!(from_os(target))));
            }
            Change::MakeLink { .. } => rows.push(state("link")),
            Change::Remove { .. } => {
                rows.extend([state("absent"), ("path_content", seen.listing.clone(), Value::Null)])
            }
            Change::Adjust { path, .. } if seen.state != State::Directory || *path == seen.path => {
                rows.extend(change.attribute_rows());
            }
            _ => {}
        }
    }
    rows
}

fn wanted(task: &proto::File, state: State) -> Result<Wanted> {
    let when = |given: &Option<String>, format: &Option<String>| match given.as_deref() {
        None if state == State::Touch => Ok(Some(When::Now)),
        None | Some("preserve") => Ok(None),
        Some("now") => Ok(Some(When::Now)),
        Some(text) => {
            let format = format.as_deref().unwrap_or("%Y%m%d%H%M.%S");
            let seconds =
                local_time(text, format).map_err(|why| format!("cannot read the time '{text}' as '{format}': {why}"));
            seconds.map(|seconds| Some(When::At((seconds, 0))))
        }
    };
    let mut wanted = Wanted::look_up(task.file_attributes.as_ref())?;
    wanted.accessed = when(&task.access_time, &task.access_time_format)?;
    wanted.modified = when(&task.modification_time, &task.modification_time_format)?;
    Ok(wanted)
}

fn local_time(text: &str, format: &str) -> std::result::Result<i64, jiff::Error> {
    Ok(strtime::parse(format, text)?.to_datetime()?.to_zoned_datetime(TimeZone::system())?.timestamp().as_second())
}

fn link(task: &proto::File, seen: &Observed) -> Result<Vec<Change>> {
    let (path, hard) = (seen.shown.display(), seen.state == State::Hard);
    let Some(src) = &seen.src else {
        return match &seen.node {
            Some(node) if hard => Ok(Change::adjust(&seen.path, node, &seen.wanted).into_iter().collect()),
            _ => refuse!("src is required for creating new links"),
        };
    };
    if seen.source.is_none() && !seen.is_source_foreseen && (hard || !task.force()) {
        let advice = if hard { "" } else { ", use \"force=yes\" if you really want to create the link" };
        let wanted = if hard { src.clone() } else { node::parent(&seen.path).join(src) };
        return Err(Failure::lacks_file(wanted, format!("src file does not exist{advice}: {}", src.display())));
    }
    let source_identity = seen.source.as_ref().map(|(_, node)| node.identity);
    let right = |node: &&Node| match &node.target {
        _ if hard => Some(node.identity) == source_identity,
        target => target.as_deref().map(Path::as_os_str) == Some(src.as_os_str()),
    };
    let existing = seen.node.as_ref().filter(right);
    match &seen.node {
        Some(old) if existing.is_some() || old.kind == Kind::Link => {}
        Some(old) if !task.force() => {
            refuse!("refusing to convert from {} to a link for {path}: use force", old.state())
        }
        Some(_) if seen.occupied => refuse!("the directory {path} is not empty, refusing to convert it"),
        Some(old) if Some(old.identity) == source_identity && old.links == 1 => {
            refuse!("{path} is the very file that the link should point to, refusing to replace it")
        }
        _ => {}
    }
    // The attributes go to what the link leads to, unless `follow` is off.
    let on_source = hard || task.follow.unwrap_or(true);
    let own = if on_source { Wanted::default() } else { seen.wanted.clone() };
    let mut changes = Vec::from_iter(match existing {
        Some(node) => Change::adjust(&seen.path, node, &own),
        None => {
            let (path, target, old) = (seen.path.clone(), src.clone(), seen.node.clone());
            Some(Change::MakeLink { path, target, hard, old, wanted: own })
        }
    });
    let source = seen.source.as_ref().filter(|_| on_source);
    changes.extend(source.and_then(|(path, node)| Change::adjust(path, node, &seen.wanted)));
    Ok(changes)
}
