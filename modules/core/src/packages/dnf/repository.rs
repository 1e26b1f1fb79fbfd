//! `yum_repository`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hostwright_host::claim::Claim;
use hostwright_host::config_file::{ConfigFile, file_name, one_line};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::files::node;
use hostwright_host::text::{self, append};
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;
use proto::Presence;

use crate::driver::healing::{Healing, PathWish, Want};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::packages::logins;

type Options = BTreeMap<String, String>;

pub struct Observed {
    file: ConfigFile,
    folder_exists: bool,
}

impl StateModule for proto::YumRepository {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::YumRepositoryResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        file_name("file", self.file.as_deref().unwrap_or(self.name()))?;
        let path = expand::path(&path(self), context.environment);
        let folder_exists = node::parent(&path).is_dir();
        let mut attributes = self.file_attributes.clone().unwrap_or_default();
        attributes.mode = attributes.mode.or_else(|| closed(self)?.mode.clone());
        Ok(Observed { file: ConfigFile::observe(path, Some(&attributes), context)?, folder_exists })
    }

    fn decide(
        &self,
        Observed { file, folder_exists }: &Observed,
        report: &mut Report<Self::Returns>,
    ) -> Result<Vec<Change>> {
        let state = if self.state() == Presence::Absent { "absent" } else { "present" };
        report.returns = proto::YumRepositoryResult { repo: self.name.clone(), state: Some(state.into()) };
        if !folder_exists {
            return Err(Failure::lacks_folder(
                self.reposdir(),
                format!("the folder {} does not exist", self.reposdir()),
            ));
        }
        file.file.check_names(&mut report.unmet)?;
        let mode = self.file_attributes.as_ref().and_then(|given| given.mode.as_ref()?.kind.as_ref());
        if matches!(mode, Some(proto::mode::Kind::Bits(bits)) if bits & 0o004 != 0) && has_login(self) {
            report.warnings.push(format!("mode lets every user read the login in {}: leave mode out", path(self)));
        }
        match edit(self, file.exists().then(|| file.text()))? {
            Some(text) => file.write(&text),
            None => file.remove(),
        }
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        let removed = (self.state() == Presence::Absent).then(|| format!("[{}]", self.name()));
        vec![change.effect(context).map_diff(logins::hide).deleting_key(removed)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn describe(&self, _: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = Self::Returns::default();
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let path = expand::claimed_through_link(&path(self), environment);
        vec![Claim::FileKey(proto::FileKey { path, key: format!("[{}]", self.name()) })]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::YumRepository {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        Some(edit(self, content.map(text::decode).as_deref()).map(|edited| edited.as_deref().map(text::encode)))
    }

    fn path_wish(&self) -> Option<PathWish<'_>> {
        // The healer can take only one set of attributes from a task, and a login's matters most.
        let attributes = closed(self).or(self.file_attributes.as_ref());
        Some(PathWish { want: Want::Edited, attributes, validate: None })
    }
}

fn path(task: &proto::YumRepository) -> String {
    format!("{}/{}.repo", task.reposdir(), task.file.as_deref().unwrap_or(task.name()))
}

/// The mode that keeps a login from other users, if the task has one and gives no mode of its own.
fn closed(task: &proto::YumRepository) -> Option<&'static proto::FileAttributes> {
    static CLOSED: LazyLock<[proto::FileAttributes; 2]> = LazyLock::new(|| {
        let mode = |text: &str| Some(proto::Mode { kind: Some(proto::mode::Kind::Symbolic(text.into())) });
        ["go-rwx", "o-rwx"].map(|text| proto::FileAttributes { mode: mode(text), ..Default::default() })
    });
    let given = task.file_attributes.clone().unwrap_or_default();
    (given.mode.is_none() && has_login(task)).then(|| &CLOSED[usize::from(given.group.is_some())])
}

fn has_login(task: &proto::YumRepository) -> bool {
    let is_login = |(key, value): (&String, &String)| {
        key.ends_with("password") || value.split_whitespace().any(|word| logins::split(word).is_some())
    };
    task.state() != Presence::Absent && options(task).is_ok_and(|options| options.iter().any(is_login))
}

/// The file's new text. `None` is no file.
fn edit(task: &proto::YumRepository, old: Option<&str>) -> Result<Option<String>> {
    let wanted = (task.state() != Presence::Absent).then(|| options(task)).transpose()?;
    let new = text::as_unix(old.unwrap_or_default(), |old| Ok(set_section(old, task.name(), wanted.as_ref())))?;
    let is_emptied = Some(&*new) != old && !new.lines().any(|line| heading(line).is_some());
    Ok((!is_emptied).then_some(new))
}

fn heading(line: &str) -> Option<&str> {
    Some(line.trim_start_matches('\u{feff}').strip_prefix('[')?.split_once(']')?.0)
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

fn set_section(old: &str, name: &str, wanted: Option<&Options>) -> String {
    let lines: Vec<&str> = old.split_inclusive('\n').collect();
    let section = wanted.map_or_else(String::new, |options| {
        let body = options.iter().map(|(key, value)| format!("{key} = {}\n", value.replace('\n', "\n\t")));
        format!("[{name}]\n{}\n", body.collect::<String>())
    });
    let Some(start) = lines.iter().position(|line| heading(line) == Some(name)) else {
        let mut new = old.to_owned();
        if wanted.is_some() {
            let gap = if lines.last().is_some_and(|line| !line.trim().is_empty()) { "\n" } else { "" };
            append(&mut new, &format!("{gap}{section}"));
        }
        return new;
    };
    let next = (start + 1..lines.len()).find(|index| heading(lines[*index]).is_some()).unwrap_or(lines.len());
    // Comments after the last option are about what follows.
    let last =
        (start..next).rfind(|index| !is_comment(lines[*index]) && !lines[*index].trim().is_empty()).unwrap_or(start);
    let body = &lines[start + 1..=last];
    if wanted == Some(&parse(body)) {
        return old.into();
    }
    let end = last + 1 + usize::from(lines.get(last + 1).is_some_and(|line| line.trim().is_empty()));
    let comments: String = body.iter().copied().filter(|line| is_comment(line) && wanted.is_some()).collect();
    [lines[..start].concat(), section.replacen('\n', &format!("\n{comments}"), 1), lines[end..].concat()].concat()
}

fn parse(body: &[&str]) -> Options {
    let mut options: Vec<(String, String)> = Vec::new();
    for line in body.iter().filter(|line| !is_comment(line) && !line.trim().is_empty()) {
        match options.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            Some((_, value)) => value.extend(["\n", line.trim()]),
            None => {
                let (key, value) = line.split_once('=').unwrap_or((line, ""));
                options.push((key.trim().into(), value.trim().into()));
            }
        }
    }
    options.into_iter().collect()
}

fn options(task: &proto::YumRepository) -> Result<Options> {
    if one_line("name", task.name())?.contains(['[', ']']) {
        refuse!("'{}' cannot be the ID of a repository", task.name());
    }
    if task.description.is_none() {
        refuse!("state=present needs a description");
    }
    if task.baseurl.is_empty() && task.metalink.is_none() && task.mirrorlist.is_none() {
        refuse!("state=present needs one of baseurl, metalink, mirrorlist");
    }
    macro_rules! named {
        ($($field:ident)*) => { [$((stringify!($field).trim_start_matches("r#"), &task.$field)),*] };
    }
    let texts = named!(bandwidth cost deltarpm_metadata_percentage deltarpm_percentage gpgcakey include metadata_expire
        metalink mirrorlist mirrorlist_expire password priority proxy proxy_password proxy_username retries sslcacert
        sslclientcert sslclientkey throttle timeout ui_repoid_vars username);
    let flags = named!(r#async countme enabled enablegroups gpgcheck keepalive module_hotfixes protect repo_gpgcheck
        s3_enabled skip_if_unavailable ssl_check_cert_permissions sslverify);
    // In the order of each enum's values.
    let choices: [(&str, Option<i32>, &[&str]); 5] = [
        ("failovermethod", task.failovermethod, &["roundrobin", "priority"]),
        ("http_caching", task.http_caching, &["all", "packages", "none"]),
        ("ip_resolve", task.ip_resolve, &["4", "6", "IPv4", "IPv6", "whatever"]),
        ("keepcache", task.keepcache, &["0", "1"]),
        (
            "metadata_expire_filter",
            task.metadata_expire_filter,
            &["never", "read-only:past", "read-only:present", "read-only:future"],
        ),
    ];
    let lists = named!(baseurl gpgkey exclude includepkgs).into_iter().zip(["\n", "\n", " ", " "]);

    let mut all = vec![("name", task.description.clone())];
    all.extend(texts.map(|(name, value)| (name, value.clone())));
    all.extend(flags.map(|(name, on)| (name, on.map(|on| u8::from(on).to_string()))));
    all.extend(choices.map(|(name, number, words)| {
        (name, words.iter().zip(1..).find(|(_, own)| Some(*own) == number).map(|(word, _)| (*word).into()))
    }));
    all.extend(lists.map(|((name, items), between)| (name, (!items.is_empty()).then(|| items.join(between)))));
    let tidy =
        |value: String| value.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    Ok(all.into_iter().filter_map(|(name, value)| Some((name.into(), tidy(value?)))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn touches_only_its_own_section() {
        let present = proto::YumRepository {
            name: Some("a".into()),
            description: Some("A".into()),
            baseurl: vec!["u".into(), "[v]".into()],
            ..Default::default()
        };
        let absent = proto::YumRepository { state: Some(Presence::Absent.into()), ..present.clone() };
        for (task, old, new) in [
            (&present, "[a]\nname=A\nbaseurl=u\n  [v]", Some("[a]\nname=A\nbaseurl=u\n  [v]")),
            (
                &present,
                "# x\r\n[b]\r\nk=1",
                Some("# x\r\n[b]\r\nk=1\r\n\r\n[a]\r\nbaseurl = u\r\n\t[v]\r\nname = A\r\n\r\n"),
            ),
            (&present, "[a]\n#why\nk=1\n\n# b\n[b]\n", Some("[a]\n#why\nbaseurl = u\n\t[v]\nname = A\n\n# b\n[b]\n")),
            (&absent, "[a]\nk=1\n\n# b\n[b]\n", Some("# b\n[b]\n")),
            (&absent, "[a]\nk=1\n", None),
            (&absent, "# Someone's notes.\n", Some("# Someone's notes.\n")),
        ] {
            assert_eq!(edit(task, Some(old)).unwrap().as_deref(), new);
        }
    }
}
