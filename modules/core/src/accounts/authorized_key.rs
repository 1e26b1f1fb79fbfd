//! `authorized_key`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hostwright_host::claim::Claim;
use hostwright_host::config_file::{one_line, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::files::links;
use hostwright_host::files::node::{self, Node};
use hostwright_host::foresight;
use hostwright_host::text::{self, append};
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, expand, names};
use hostwright_ostext::to_path;
use hostwright_proto as proto;
use proto::Presence;
use serde_json::json;

use super::home_of;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download;
use crate::value::to_map;

/// Under the home.
const USUAL: &str = ".ssh/authorized_keys";

pub struct Observed {
    path: PathBuf,
    file: TextFile,
    /// The task's keys, fetched if need be.
    keys: String,
    /// `None` if it is not to be managed.
    folder: Option<(PathBuf, Option<Node>, Wanted)>,
    warning: Option<String>,
    unmet: Option<Failure>,
}

/// One line of the file.
#[derive(Clone, Copy, Debug)]
struct Key<'a> {
    options: &'a str,
    kind: &'a str,
    blob: &'a str,
    comment: &'a str,
}

impl StateModule for proto::AuthorizedKey {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::AuthorizedKeyResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let user = names::user(self.user());
        let no_user = || Failure::lacks(Claim::User(self.user().into()), format!("there is no user {}", self.user()));
        let unmet = user.is_none().then(no_user);
        let foreseen =
            || Some(to_path(foresight::earlier(home_of(self.user()), context)?.after.get("path")?).join(USUAL));
        let path = path(self, context.environment).or_else(foreseen).ok_or_else(no_user)?;
        let owned = |mode| {
            let (owner, group) = user.as_ref().map(|user| (user.uid.to_string(), user.gid.to_string())).unzip();
            let owner = owner.or(self.user.clone());
            Wanted::look_up(Some(&proto::FileAttributes { owner, group, ..with_mode(mode) }))
        };
        links::check(&path)?;
        let folder = links::followed(node::parent(&path))?;
        let found = Node::at(&folder)?;
        let is_shared = found
            .as_ref()
            .zip(user.as_ref())
            .is_some_and(|(found, user)| found.uid != user.uid.as_raw() && !node::parent(&path).starts_with(&user.dir));
        let warning = (is_shared && self.manage_dir())
            .then(|| format!("{} is not the user's own, so manage_dir leaves it alone", folder.display()));
        let homeless = user.as_ref().filter(|user| self.path.is_none() && !user.dir.is_dir());
        let unmet = unmet.or(homeless
            .map(|user| Failure::lacks_folder(&user.dir, format!("the home {} does not exist", user.dir.display()))));
        let keys = match self.key().trim() {
            url if download::is_url(url) => text::decode(&download::read(url, self.validate_certs(), context)?),
            keys => keys.into(),
        };
        let file = TextFile::observe(&hostwright_ostext::from_os(&path), self.follow(), owned(0o600)?, context)?;
        let folder = (self.manage_dir() && !is_shared).then_some((folder, found, owned(0o700)?));
        Ok(Observed { path, file, keys, folder, warning, unmet })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let old = text::decode(seen.file.content.as_deref().unwrap_or_default());
        let new = text::as_unix(&old, |old| edit(self, old, &seen.keys))?;
        if new == old {
            return Ok(Vec::new());
        }
        report.warnings.extend(seen.warning.clone());
        report.unmet.extend(seen.unmet.clone());
        let mut changes = seen.file.rewrite(text::encode(&new), false, None)?;
        match &seen.folder {
            Some((path, Some(node), wanted)) => changes.splice(..0, Change::adjust(path, node, wanted)).for_each(drop),
            Some((path, None, wanted)) => {
                let write = changes.pop();
                changes.pop();
                changes.extend(
                    [Change::MakeFolder { path: path.clone(), wanted: wanted.clone() }].into_iter().chain(write),
                );
            }
            None => {}
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        let removed = (self.state() == Presence::Absent).then(|| format!("keys of {}", self.user()));
        vec![change.effect(context).deleting_key(removed)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        let given = self.path.as_ref().map(|path| expand::text(path, context.environment));
        let arguments = [
            ("user", json!(self.user)),
            ("key", json!(self.key)),
            ("state", json!(if self.state() == Presence::Absent { "absent" } else { "present" })),
            ("key_options", json!(self.key_options)),
            ("comment", json!(self.comment)),
            ("exclusive", json!(self.exclusive())),
            ("path", json!(given)),
            ("manage_dir", json!(self.manage_dir())),
            ("follow", json!(self.follow())),
            ("validate_certs", json!(self.validate_certs())),
        ];
        report.returns = proto::AuthorizedKeyResult {
            keyfile: Some(seen.path.display().to_string()),
            arguments: Some(to_map(arguments.map(|(name, value)| (name.into(), value)))),
            info: given.and_then(|_| node::info(&seen.path)),
        };
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let path = path(self, &Default::default())
            .map_or_else(|| format!("~{}/.ssh/authorized_keys", self.user()), |path| expand::canonical(&path));
        if self.exclusive() && self.state() != Presence::Absent {
            return vec![Claim::File(path)];
        }
        let key = |line| Key::parse(line).map_or_else(|| download::without_credentials(line), |key| key.blob.into());
        significant(self.key())
            .map(|line| Claim::FileKey(proto::FileKey { path: path.clone(), key: key(line) }))
            .collect()
    }

    fn may_be_look(&self) -> bool {
        !self.key().contains("://")
    }
}

impl Healable for proto::AuthorizedKey {
    fn healing(&self) -> Healing {
        if download::is_url(self.key()) && !self.key().starts_with("file:") {
            return Healing::Uncovered("it reads its keys from an address");
        }
        Healing::Guarded("an SSH key")
    }
}

fn path(task: &proto::AuthorizedKey, environment: &Environment) -> Option<PathBuf> {
    let given = task.path.as_ref().map(|path| expand::path(path, environment));
    given.or_else(|| Some(names::user(task.user())?.dir.join(USUAL)))
}

fn significant(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Splits at the first `separator` that is outside double quotes.
fn split_unquoted(text: &str, separator: fn(char) -> bool) -> (&str, &str) {
    let (mut quoted, mut escaped) = (false, false);
    let ends = |c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\';
        !quoted && separator(c)
    };
    text.split_once(ends).map_or((text, ""), |(head, rest)| (head, rest.trim_start()))
}

impl<'a> Key<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = significant(line).next()?;
        let is_kind = |word: &str| {
            ["ssh-", "ecdsa-", "sk-", "rsa-sha2-", "webauthn-"].iter().any(|start| word.starts_with(start))
        };
        let (options, rest) = if is_kind(line) { ("", line) } else { split_unquoted(line, char::is_whitespace) };
        let (kind, rest) = split_unquoted(rest, char::is_whitespace);
        let (blob, comment) = split_unquoted(rest, char::is_whitespace);
        let is_blob = !blob.is_empty() && blob.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
        (is_kind(kind) && is_blob).then_some(Self { options, kind, blob, comment })
    }

    fn option_set(&self) -> BTreeSet<&str> {
        let parts = std::iter::successors(Some(("", self.options)), |(_, rest)| {
            (!rest.is_empty()).then(|| split_unquoted(rest, |c| c == ','))
        });
        parts.map(|(option, _)| option).collect()
    }

    fn equals(&self, other: &Key) -> bool {
        (self.kind, self.blob, self.comment) == (other.kind, other.blob, other.comment)
            && self.option_set() == other.option_set()
    }

    /// As in Ansible, a space follows the key even if no comment does.
    fn line(&self) -> String {
        format!(
            "{}{}{} {} {}\n",
            self.options,
            if self.options.is_empty() { "" } else { " " },
            self.kind,
            self.blob,
            self.comment
        )
    }
}

fn edit(task: &proto::AuthorizedKey, old: &str, keys: &str) -> Result<String> {
    let mut wanted: Vec<Key> = Vec::new();
    for (number, line) in (1..).zip(significant(keys)) {
        // The line is not quoted, since it may be a private key that was given by mistake.
        let Some(mut key) = Key::parse(line) else { refuse!("key {number} is not a public SSH key") };
        key.options = one_line("key_options", task.key_options.as_deref().map_or(key.options, str::trim))?;
        key.comment = one_line("comment", task.comment.as_deref().map_or(key.comment, str::trim))?;
        if Key::parse(&key.line()).is_none_or(|written| !written.equals(&key)) {
            refuse!("key_options has a space outside quotes, or a quote that is never closed");
        }
        wanted.retain(|earlier| earlier.blob != key.blob);
        wanted.push(key);
    }
    let is_present = task.state() != Presence::Absent;
    if is_present && task.exclusive() && wanted.is_empty() && download::is_url(task.key().trim()) {
        refuse!("the address has no keys, so exclusive would lock {} out", task.user());
    }
    let stays = |line: &&str| match Key::parse(line)
        .and_then(|key| Some((key, wanted.iter().find(|own| own.blob == key.blob)?)))
    {
        Some((key, own)) => is_present && key.equals(own),
        None => !(is_present && task.exclusive()) || significant(line).next().is_none(),
    };
    let mut new: String = old.split_inclusive('\n').filter(stays).collect();
    if is_present {
        for key in wanted.iter() {
            if !new.lines().filter_map(Key::parse).any(|there| there.blob == key.blob) {
                append(&mut new, &key.line());
            }
        }
    }
    Ok(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_it_was_not_asked_about() {
        let plain = proto::AuthorizedKey::default();
        let exclusive = proto::AuthorizedKey { exclusive: Some(true), ..plain.clone() };
        let quoted = "no-pty,command=\"a \\\" ssh-rsa B,\" ssh-rsa A me\n";
        for (task, old, keys, new) in [
            (&plain, quoted, "command=\"a \\\" ssh-rsa B,\",no-pty ssh-rsa A me", quoted),
            (&plain, "odd\n# ssh-rsa A\nssh-rsa B", "ssh-rsa A me\r\n", "odd\n# ssh-rsa A\nssh-rsa B\nssh-rsa A me\n"),
            (&exclusive, "# why\nnew-type C\nssh-rsa A\nssh-rsa B\n", "ssh-rsa A", "# why\nssh-rsa A\n"),
        ] {
            assert_eq!(edit(task, old, keys).unwrap(), new);
        }
        assert!(edit(&exclusive, quoted, "<html>").is_err());
        assert!(edit(&proto::AuthorizedKey { key: Some("https://a/b".into()), ..exclusive }, quoted, "\n").is_err());
        assert!(
            edit(&proto::AuthorizedKey { key_options: Some("from=\"a".into()), ..plain }, "", "ssh-rsa A").is_err()
        );
    }
}
