//! The effect of a change to a path.

use super::attributes::{Differences, Wanted};
use super::change::{Change, Write};
use super::mode::Mode;
use super::node::Node;
use crate::effect::Effect;
use crate::{Context, claim};

impl Change {
    /// With its diff, if the task asks for one.
    pub fn effect(&self, context: &Context) -> Effect {
        self.effect_without_diff().shown_as(context.diff.then(|| self.diff(context)))
    }

    pub fn effect_without_diff(&self) -> Effect {
        let replacing = |path, old: &Option<Node>| match old {
            Some(node) => from(Effect::update(claim::file(path)), node),
            None => Effect::create(claim::file(path)),
        };
        let effect = match self {
            Self::MakeFolder { path, wanted } => to(Effect::create(claim::node(path)), "directory", wanted),
            Self::MakeEmptyFile { path, wanted } => to(Effect::create(claim::node(path)), "file", wanted),
            Self::MakeLink { path, target, hard, old, wanted } => {
                let state = if *hard { "hard" } else { "link" };
                to(replacing(path, old), state, wanted).becomes("src", hostwright_ostext::from_os(target))
            }
            Self::Write(Write { path, old, wanted, backup, .. }) => {
                to(replacing(path, old), "file", wanted).with_backup(*backup && old.is_some())
            }
            Self::Adjust { path, node, differences } => from(Effect::update(claim::node(path)), node)
                .becomes_if_given("mode", differences.mode.map(octal))
                .becomes_if_given("owner", differences.uid)
                .becomes_if_given("group", differences.gid)
                .was_if_known("secontext", node.label.as_ref())
                .becomes_if_given("secontext", differences.label.as_ref()),
            Self::Remove { path, node } => from(Effect::delete(claim::file(path)), node),
        };
        effect.made_by_the_door().because(self.drift())
    }

    /// What is wrong with the path, for the healer's log.
    fn drift(&self) -> String {
        let found = match self {
            Self::MakeFolder { .. }
            | Self::MakeEmptyFile { .. }
            | Self::MakeLink { old: None, .. }
            | Self::Write(Write { old: None, .. }) => "is missing".into(),
            Self::MakeLink { .. } => "is not the wanted link".into(),
            Self::Write(_) => "has other content".into(),
            Self::Remove { .. } => "exists".into(),
            Self::Adjust { node, differences, .. } => match differences {
                Differences { uid: Some(_), .. } | Differences { gid: Some(_), .. } => {
                    format!("belongs to {}:{}", node.uid, node.gid)
                }
                Differences { mode: Some(mode), .. } => format!("has mode {:04o}, not {mode:04o}", node.mode),
                _ => "has other attributes".into(),
            },
        };
        format!("{} {found}", self.path().display())
    }
}

fn octal(mode: u32) -> String {
    format!("{mode:04o}")
}

fn from(effect: Effect, node: &Node) -> Effect {
    effect
        .was("state", node.state())
        .was("mode", octal(node.mode))
        .was("owner", node.uid)
        .was("group", node.gid)
        .was_if_known("src", node.target.as_ref().map(hostwright_ostext::from_os))
}

fn to(effect: Effect, state: &str, wanted: &Wanted) -> Effect {
    let mode = if let Some(Mode::Bits(bits)) = wanted.mode { Some(octal(bits)) } else { None };
    effect
        .becomes("state", state)
        .becomes_if_given("mode", mode)
        .becomes_if_given("owner", wanted.uid.map(|uid| uid.to_string()).or(wanted.unknown_owner.clone()))
        .becomes_if_given("group", wanted.gid.map(|gid| gid.to_string()).or(wanted.unknown_group.clone()))
}
