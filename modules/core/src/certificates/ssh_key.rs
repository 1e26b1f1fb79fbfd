//! `openssh_keypair`.

use std::fs;
use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::node;
use hostwright_host::files::scratch::Scratch;
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::program::Program;
use hostwright_host::step::spelt;
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;
use proto::openssh_keypair::{Format, Type};
use proto::{Presence, Regenerate};

use super::output::{self, Change, Output};
use super::{Fit, replaces};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    private: Output,
    public: Output,
    fit: Fit,
    /// The private key's algorithm and public half, without a comment.
    derived: Option<String>,
}

pub enum Half {
    Private(Change),
    /// With the comment for a new line.
    Public(Change, String),
}

impl StateModule for proto::OpensshKeypair {
    type Observed = Observed;
    type Change = Half;
    type Returns = proto::OpensshKeypairResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let attributes = self.file_attributes.as_ref();
        let mut private = Output::observe(self.path(), attributes, None, context)?;
        if private.content.is_none() {
            private = Output::observe(self.path(), attributes, Some(0o600), context)?;
        }
        let public = Output::observe(&format!("{}.pub", self.path()), attributes, None, context)?;
        let derived = private.content.as_deref().map(|key| public_half(self, key, context)).transpose()?.flatten();
        let header =
            String::from_utf8_lossy(private.content.as_deref().unwrap_or_default()).lines().next().map(str::to_owned);
        let format = match header.unwrap_or_default() {
            line if line.contains("OPENSSH") => Format::Ssh,
            line if line.contains("BEGIN PRIVATE") || line.contains("ENCRYPTED") => Format::Pkcs8,
            _ => Format::Pkcs1,
        };
        let format_fits = [Format::Auto, Format::Unspecified, format].contains(&self.private_key_format());
        let fit = match derived.as_deref().map(|line| summary(line, context)).transpose()? {
            Some((bits, _, kind)) if (bits, &kind) == (size(self)?, &algorithm(self)) && format_fits => Fit::Fits,
            Some(_) => Fit::Differs,
            None => Fit::Unreadable,
        };
        Ok(Observed { private, public, fit, derived })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Half>> {
        let policy = if self.force() { Regenerate::Always } else { self.regenerate() };
        let exists = seen.private.content.is_some();
        let is_new = self.state() != Presence::Absent && (!exists || replaces(policy, seen.fit, self.path())?);
        if self.comment().contains(['\n', '\r']) || self.passphrase().contains(['\n', '\r']) {
            refuse!("comment and passphrase must each be one line");
        }
        size(self)?;
        let line = String::from_utf8_lossy(seen.public.content.as_deref().unwrap_or_default()).trim().to_owned();
        let old_comment =
            seen.derived.as_ref().and_then(|key| line.strip_prefix(key)).map(str::trim).filter(|_| !is_new);
        let comment = self.comment.as_deref().or(old_comment).unwrap_or_default();
        let backup = is_new && exists && seen.fit == Fit::Unreadable && policy != Regenerate::Always;
        let private = seen.private.change(self.state(), is_new, backup, report)?.map(Half::Private);
        let public = seen.public.change(self.state(), old_comment != Some(comment), false, report)?;
        Ok(private.into_iter().chain(public.map(|change| Half::Public(change, comment.into()))).collect())
    }

    fn effects(&self, half: &Half, _: &Observed, context: &Context) -> Vec<Effect> {
        let (Half::Private(change) | Half::Public(change, _)) = half;
        vec![change.effect(context)]
    }

    fn apply(&self, half: &Half, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let path = expand::path(self.path(), door.environment);
        let line = |comment: &str| {
            let key = public_half(self, &fs::read(&path).cannot("read", &path)?, door)?;
            Ok((format!("{} {comment}", key.ok_or("ssh-keygen cannot read the key")?).trim_end().to_owned() + "\n")
                .into())
        };
        match half {
            Half::Private(change) => change.apply(|| generate(self, node::parent(&path), door), door).map(drop),
            Half::Public(change, comment) => change.apply(|| line(comment), door).map(drop),
        }
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        let line = String::from_utf8_lossy(&seen.public.read().unwrap_or_default()).trim().to_owned();
        report.returns = proto::OpensshKeypairResult {
            filename: self.path.clone(),
            r#type: Some(algorithm(self)),
            size: size(self).ok(),
            fingerprint: Some(summary(&line, context).map(|(_, fingerprint, _)| fingerprint).unwrap_or_default()),
            comment: Some(line.splitn(3, ' ').nth(2).unwrap_or_default().into()),
            public_key: Some(line),
        };
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        ["", ".pub"]
            .map(|end| Claim::File(expand::claimed_through_link(&format!("{}{end}", self.path()), environment)))
            .into()
    }
}

impl Healable for proto::OpensshKeypair {
    fn healing(&self) -> Healing {
        output::HEALING
    }
}

fn algorithm(task: &proto::OpensshKeypair) -> String {
    spelt(task.r#type().as_str_name()).replace('_', "-")
}

fn size(task: &proto::OpensshKeypair) -> Result<u32> {
    match (task.r#type(), task.size) {
        (Type::Ed25519, _) | (Type::Ecdsa, None) => Ok(256),
        (Type::Mldsa44Ed25519, _) => Ok(512),
        (Type::Ecdsa, Some(bits @ (256 | 384 | 521))) => Ok(bits),
        (Type::Ecdsa, _) => refuse!("an ECDSA key has 256, 384 or 521 bits"),
        (Type::Dsa, None | Some(1024)) => Ok(1024),
        (Type::Dsa, _) => refuse!("a DSA key has 1024 bits"),
        (_, Some(..1024)) => refuse!("an RSA key has 1024 bits at least"),
        (_, bits) => Ok(bits.unwrap_or(4096)),
    }
}

/// With no terminal, ssh-keygen takes the passphrase from standard input.
fn keygen<'a>(task: &proto::OpensshKeypair, context: &Context<'a>) -> Result<Program<'a>> {
    let keygen = Program::tool("setsid", context)?.args(["--wait", "ssh-keygen"]).env("SSH_ASKPASS_REQUIRE", "never");
    Ok(keygen.input(format!("{0}\n{0}\n", task.passphrase())))
}

/// From a copy, since ssh-keygen refuses a file that others may read. None unless the passphrase is the task's.
fn public_half(task: &proto::OpensshKeypair, key: &[u8], context: &Context) -> Result<Option<String>> {
    let copy = Scratch::in_memory(key)?;
    let derive = |keygen: Program| {
        keygen.arg("-yf").arg(copy.path()).run().map(|output| (output.rc == 0).then_some(output.stdout))
    };
    let plain = derive(keygen(task, context)?.args(["-P", ""]))?;
    let line =
        if task.passphrase().is_empty() { plain } else { derive(keygen(task, context)?)?.filter(|_| plain.is_none()) };
    Ok(line.map(|line| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ")))
}

/// A public key's bits, fingerprint and algorithm.
fn summary(line: &str, context: &Context) -> Result<(u32, String, String)> {
    let said = Program::tool("ssh-keygen", context)?.args(["-lf", "-"]).input(line).check()?.stdout;
    let [bits, fingerprint, .., kind] = said.split_whitespace().collect::<Vec<_>>()[..] else {
        refuse!("ssh-keygen gave no fingerprint");
    };
    Ok((bits.parse().unwrap_or(0), fingerprint.into(), kind.trim_matches(['(', ')']).to_lowercase()))
}

fn generate(task: &proto::OpensshKeypair, beside: &Path, context: &Context) -> Result<Vec<u8>> {
    let folder = WorkFolder::inside(beside)?;
    let path = folder.path().join("key");
    let format = [(Format::Pkcs1, "-mPEM"), (Format::Pkcs8, "-mPKCS8")]
        .into_iter()
        .find(|(own, _)| *own == task.private_key_format());
    let keygen = keygen(task, context)?.args([
        "-q",
        "-t",
        &algorithm(task),
        "-b",
        &size(task)?.to_string(),
        "-C",
        task.comment(),
    ]);
    keygen.args(format.map(|(_, flag)| flag)).arg("-f").arg(&path).check()?;
    fs::read(&path).cannot("read", &path)
}
