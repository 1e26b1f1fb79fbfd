//! Works out how to reach a task's host and whom to run as: a variable, else a keyword, else a setting.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hostwright_common::config::Setting;
use hostwright_common::paths;
use hostwright_inventory::Name;
use hostwright_lang::{Error, Map, Result, Scope, Value};
use hostwright_pki as pki;
use hostwright_playbook::vars::{Variables, World};
use hostwright_playbook::{Keyword, Project, Transport, become_method, transport};
use hostwright_proto::r#become::Method;
use hostwright_proto::{Become, TextList};
use hostwright_screen::Screen;
use hostwright_transport::{Link, Login, Resident, Target};

use crate::context::Context;
use crate::job::Job;
use crate::preview::Detour;
use crate::shared::Options;

/// Where one connection option comes from. The first variable that is defined wins.
struct Source(&'static [&'static str], Option<Keyword>, Option<Setting>);

const CONNECTION: Source = Source(&["ansible_connection"], Some(Keyword::Connection), Some(Setting::Transport));
const HOST: Source = Source(&["ansible_ssh_host", "ansible_host"], None, None);
const PORT: Source = Source(&["ansible_ssh_port", "ansible_port"], Some(Keyword::Port), Some(Setting::RemotePort));
const AGENT_PORT: Source = Source(&["hostwright_agent_port"], None, Some(Setting::AgentPort));
const USER: Source =
    Source(&["ansible_ssh_user", "ansible_user"], Some(Keyword::RemoteUser), Some(Setting::RemoteUser));
const PASSWORD: Source = Source(&["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"], None, None);
const KEY_FILE: Source = Source(&["ansible_ssh_private_key_file", "ansible_private_key_file"], None, None);
const KEY: Source = Source(&["ansible_ssh_private_key", "ansible_private_key"], None, Some(Setting::PrivateKey));
const PASSPHRASE: Source = Source(
    &["ansible_ssh_private_key_passphrase", "ansible_private_key_passphrase"],
    None,
    Some(Setting::PrivateKeyPassphrase),
);
const CHECK_HOST_KEY: Source =
    Source(&["ansible_ssh_host_key_checking", "ansible_host_key_checking"], None, Some(Setting::HostKeyChecking));
const TIMEOUT: Source = Source(&["ansible_ssh_timeout", "ansible_timeout"], None, Some(Setting::Timeout));
const RETRIES: Source = Source(&["ansible_ssh_retries"], None, Some(Setting::SshRetries));
const SSH_PROGRAM: Source = Source(&["ansible_ssh_executable"], None, Some(Setting::SshExecutable));
const SSH_ARGS: Source = Source(&["ansible_ssh_args"], None, Some(Setting::SshArgs));
const COMMON_ARGS: Source = Source(&["ansible_ssh_common_args"], None, Some(Setting::SshCommonArgs));
const EXTRA_ARGS: Source = Source(&["ansible_ssh_extra_args"], None, Some(Setting::SshExtraArgs));
const REMOTE_TMP: Source = Source(&["ansible_remote_tmp"], None, Some(Setting::RemoteTmp));
const SHELL: Source = Source(&["ansible_shell_executable", "ansible_executable"], None, Some(Setting::Executable));
const ASYNC_DIR: Source = Source(&["ansible_async_dir"], None, Some(Setting::AsyncDir));
const BECOME: Source = Source(&["ansible_become"], Some(Keyword::Become), Some(Setting::Become));
const BECOME_METHOD: Source =
    Source(&["ansible_become_method"], Some(Keyword::BecomeMethod), Some(Setting::BecomeMethod));
const BECOME_USER: Source = Source(
    &["ansible_sudo_user", "ansible_su_user", "ansible_become_user"],
    Some(Keyword::BecomeUser),
    Some(Setting::BecomeUser),
);
const BECOME_EXE: Source = Source(
    &["ansible_sudo_exe", "ansible_su_exe", "ansible_become_exe"],
    Some(Keyword::BecomeExe),
    Some(Setting::BecomeExe),
);
const BECOME_FLAGS: Source = Source(
    &["ansible_sudo_flags", "ansible_su_flags", "ansible_become_flags"],
    Some(Keyword::BecomeFlags),
    Some(Setting::BecomeFlags),
);
const BECOME_PASSWORD: Source = Source(
    &["ansible_sudo_pass", "ansible_su_pass", "ansible_become_pass", "ansible_become_password"],
    None,
    Some(Setting::BecomePassword),
);

const FILE_TYPE: &str = "in GitLab, set the variable's type to File";

fn file_option(name: &str, file: &Path) -> String {
    format!("{name}=\"{}\"", file.display().to_string().replace('%', "%%"))
}

/// Lets a template read `ansible_host` or `ansible_user` although only a keyword or an option gave it.
pub(crate) fn with_stand_ins(variables: Variables, job: &Job) -> Variables {
    let mut stand_ins = stand_ins(&variables, job, &job.host);
    stand_ins
        .insert("environment", Value::list(job.task.context.accumulated(Keyword::Environment).into_iter().cloned()));
    variables.over(stand_ins)
}

/// What a delegated task sees for the connection variables that its own host does not define.
pub(crate) fn stand_ins_of_delegate(context: &Context, delegate: &Name) -> Result<Map> {
    let Job { world, play, task, .. } = context.job;
    let variables =
        Variables::for_task(world, (delegate, &world.host(delegate)), play, task)?.with(context.loop_vars.clone());
    let (raw, scope) = (stand_ins(&variables, context.job, delegate), variables.into_scope());
    let is_open = |name: &Value| context.variables.get(&name.to_string()).is_none();
    let rendered = |(name, value)| Some((name, context.templar().render(&value, &scope).ok()?));
    Ok(raw.into_iter().filter(|(name, _)| is_open(name)).filter_map(rendered).collect())
}

fn stand_ins(variables: &Variables, job: &Job, host: &str) -> Map {
    let config = &job.world.project.config;
    let mut stand_ins = Map::from_iter([
        ("ansible_timeout", Value::from(config.number(Setting::Timeout))),
        ("ansible_shell_executable", config.text(Setting::Executable).unwrap_or("/bin/sh").into()),
        ("ansible_pipelining", config.flag(Setting::Pipelining).into()),
    ]);
    for Source(names, keyword, setting) in [&CONNECTION, &HOST, &PORT, &USER] {
        let variable = names.iter().find_map(|name| variables.get(name));
        let value = variable
            .or_else(|| job.task.context.values((*keyword)?).next().cloned())
            .or_else(|| job.world.project.config.text((*setting)?).map(Value::from))
            .or_else(|| (*names == HOST.0).then(|| Value::from(host)));
        stand_ins.extend(value.iter().flat_map(|value| names.iter().map(|name| (*name, value.clone()))));
    }
    stand_ins
}

/// Masks the passwords among a host's variables before any task can print them. One that is a template is masked
/// when a connection first renders it.
pub(crate) fn hide_passwords(variables: &dyn Scope, screen: &Screen) {
    let names = [&PASSWORD, &KEY, &PASSPHRASE, &BECOME_PASSWORD].into_iter().flat_map(|source| source.0);
    let plain = names.filter_map(|name| variables.get(name)).filter(|value| !value.has_template() && !value.is_null());
    plain.for_each(|password| screen.hide(&password.to_string()));
}

/// The connection options of one host.
#[derive(Clone)]
pub struct Connection<'a> {
    host: &'a Name,
    /// Whose keywords count.
    context: Option<&'a Context<'a>>,
    scope: Arc<dyn Scope>,
    project: &'a Project,
    options: &'a Options,
    screen: &'a Screen,
    forced: Option<Transport>,
    may_become: bool,
}

impl<'a> Connection<'a> {
    /// For the host that a step runs on, which is its delegate if it has one.
    pub fn of(context: &'a Context<'a>) -> Result<Self> {
        let Some(host) = &context.delegate else { return Ok(Self::of_own_host(context)) };
        let Job { world, play, task, .. } = context.job;
        let variables =
            Variables::for_task(world, (host, &world.host(host)), play, task)?.with(context.loop_vars.clone());
        Ok(Self { host, scope: variables.without_weak_facts().into_scope(), ..Self::of_own_host(context) })
    }

    /// For the step's own host, without the stand-ins that a delegate adds to the step's variables.
    pub fn behind_delegate(context: &'a Context<'a>) -> Result<Self> {
        let Job { world, play, task, host, .. } = context.job;
        let variables = Variables::for_task(world, (host, context.learnt), play, task)?.with(context.loop_vars.clone());
        Ok(Self { scope: variables.without_weak_facts().into_scope(), ..Self::of_own_host(context) })
    }

    fn of_own_host(context: &'a Context<'a>) -> Self {
        let Job { world, shared, host, .. } = context.job;
        Self {
            host,
            context: Some(context),
            scope: context.variables.clone().without_weak_facts().into_scope(),
            project: &world.project,
            options: &shared.options,
            screen: &shared.screen,
            forced: None,
            may_become: context.for_plugin.is_none_or(|wanted| wanted.may_become),
        }
    }

    /// The controller itself, as the user who runs it.
    pub fn on_controller(self) -> Self {
        self.forcing(Transport::Local)
    }

    pub(crate) fn is_on_controller(&self) -> bool {
        self.forced == Some(Transport::Local)
    }

    /// As the user who logs in, whatever `become` says.
    pub fn without_become(self) -> Self {
        Self { may_become: false, ..self }
    }

    pub(crate) fn outside_play(
        world: &'a Arc<World>,
        host: &'a Name,
        options: &'a Options,
        screen: &'a Screen,
    ) -> Result<Self> {
        let scope = Variables::for_host(world, host)?.without_weak_facts().into_scope();
        Ok(Self {
            host,
            context: None,
            scope,
            project: &world.project,
            options,
            screen,
            forced: None,
            may_become: true,
        })
    }

    pub(crate) fn forcing(self, transport: Transport) -> Self {
        Self { forced: Some(transport), ..self }
    }

    pub(crate) fn transport(&self) -> Result<Transport> {
        self.forced.map_or_else(|| transport(&self.text(&CONNECTION)?.unwrap_or_default()), Ok)
    }

    pub(crate) fn host(&self) -> &Name {
        self.host
    }

    pub(crate) fn login_user(&self) -> Result<Option<String>> {
        self.text(&USER)
    }

    pub fn target(&self) -> Result<Target> {
        self.detour()?.map_or_else(|| self.own_target(), |detour| Ok(detour.target))
    }

    fn detour(&self) -> Result<Option<Detour>> {
        let foresight =
            self.context.filter(|_| self.options.keeps_ledger()).map(|context| &context.job.shared.foresight);
        let Some(foresight) = foresight.filter(|foresight| foresight.has_detours(self.host)) else { return Ok(None) };
        Ok(foresight.detour(self.host, &self.own_target()?))
    }

    fn own_target(&self) -> Result<Target> {
        Ok(match self.transport()? {
            Transport::Local => Target::Local {
                folder: self.context.map_or_else(|| ".".into(), |context| context.job.play.folder.clone()),
            },
            Transport::Ssh => Target::Ssh(Box::new(self.own_login()?)),
            Transport::Agent => Target::Agent(self.resident()?),
        })
    }

    fn resident(&self) -> Result<Resident> {
        let seconds = self.text(&TIMEOUT)?.unwrap_or_default();
        let not_seconds = |_| Error::new(format!("ansible_timeout must be a whole number, not '{seconds}'"));
        Ok(Resident {
            name: self.host.to_string(),
            host: self.text(&HOST)?.unwrap_or_else(|| self.host.to_string()),
            port: self.agent_port()?,
            // As for ssh, 0 leaves it to the system.
            timeout: Some(seconds.trim().parse().map_err(not_seconds)?)
                .filter(|seconds| *seconds > 0)
                .map_or(Duration::MAX, Duration::from_secs),
            credential: pki::credential_file(&self.project.config)?,
        })
    }

    /// `ansible_port` stays SSH's, which is the way back in.
    pub(crate) fn agent_port(&self) -> Result<u16> {
        let text = self.text(&AGENT_PORT)?.unwrap_or_default();
        let port = text.trim().parse().ok().filter(|port| *port > 0);
        port.ok_or_else(|| Error::new(format!("hostwright_agent_port must be from 1 to 65535, not '{text}'")))
    }

    /// For a program that logs in with OpenSSH, as rsync does.
    pub fn login(&self) -> Result<Login> {
        let login = self.own_login()?.with_keys_for_openssh();
        login.map_err(|error| Error::new(format!("cannot hand the key to OpenSSH: {error}")))
    }

    fn own_login(&self) -> Result<Login> {
        let host = self.text(&HOST)?.unwrap_or_else(|| self.host.to_string());
        let user = self.text(&USER)?;
        // Either may end up in a ProxyCommand, and either may have been built from what a host reported.
        let is_unsafe = |text: &&String| {
            text.contains(|c: char| c.is_whitespace() || c.is_control() || "'\"`$;&|<>(){}".contains(c))
        };
        if let Some(text) = user.iter().chain([&host]).find(is_unsafe) {
            return Err(Error::new(format!("{text:?} cannot be the name of a host or user")));
        }
        let key_file = self.text(&KEY_FILE)?.map(|file| paths::absolute(&paths::expand(&file)));
        let key_file = key_file.or_else(|| self.project.config.path(Setting::PrivateKeyFile));
        // Any message that named this "file" would print the key.
        if key_file.as_ref().is_some_and(|file| file.to_string_lossy().contains("-----BEGIN ")) {
            return Err(Error::new("the private key's text is given where its file must be named").hint(FILE_TYPE));
        }

        // For each option ssh keeps the first value, so this is also their order of precedence.
        let mut arguments = self.words(&SSH_ARGS)?.unwrap_or_default();
        let options = [
            (!self.flag(&CHECK_HOST_KEY)?).then(|| "StrictHostKeyChecking=no".to_owned()),
            self.text(&PORT)?.map(|port| format!("Port={port}")),
            key_file.as_ref().map(|file| file_option("IdentityFile", file)),
            user.map(|user| format!("User={}", user.replace('\\', "\\\\"))),
            self.text(&TIMEOUT)?.map(|seconds| format!("ConnectTimeout={seconds}")),
        ];
        arguments.extend(options.into_iter().flatten().flat_map(|option| ["-o".to_owned(), option]));
        arguments.extend([self.words(&COMMON_ARGS)?, self.words(&EXTRA_ARGS)?].into_iter().flatten().flatten());
        if let Some(file) = self.project.config.path(Setting::KnownHosts) {
            if !file.exists() {
                return Err(Error::new("HOSTWRIGHT_KNOWN_HOSTS or `known_hosts` names no file").hint(FILE_TYPE));
            }
            arguments.extend(["-o".to_owned(), file_option("UserKnownHostsFile", &file)]);
        }
        Ok(Login {
            host,
            program: self.text(&SSH_PROGRAM)?.unwrap_or_default(),
            arguments,
            password: self.secret(&PASSWORD)?.or_else(|| self.options.password.clone()),
            key_file,
            private_key: self.secret(&KEY)?,
            passphrase: self.secret(&PASSPHRASE)?,
            remote_tmp: self.text(&REMOTE_TMP)?,
            retries: self.text(&RETRIES)?.and_then(|count| count.parse().ok()).unwrap_or(0),
        })
    }

    pub fn become_user(&self) -> Result<Option<String>> {
        let becomes = self.may_become && self.forced != Some(Transport::Local) && self.flag(&BECOME)?;
        if !becomes {
            return Ok(None);
        }
        Ok(Some(self.text(&BECOME_USER)?.unwrap_or_else(|| "root".to_owned())))
    }

    /// Whom to become, unless the agent is that user already.
    pub fn identity(&self, link: &Link) -> Result<Option<Become>> {
        if let Some(detour) = self.detour()? {
            let user = self.become_user()?.unwrap_or(detour.user);
            return self.on_detour(user, detour.escalation, link);
        }
        let identity = self.become_user()?.map(|user| self.escalation(user)).transpose()?;
        if self.transport()? == Transport::Agent {
            return self.without_login(identity, link);
        }
        let Some(identity) = identity else { return Ok(None) };
        let is_same = identity.user == link.user() && identity.flags.is_none();
        Ok((!is_same || self.project.config.flag(Setting::BecomeAllowSameUser)).then_some(identity))
    }

    /// This task's password for sudo is that of a user who has not logged in.
    fn on_detour(&self, user: String, earlier: Option<Become>, link: &Link) -> Result<Option<Become>> {
        if user == link.user() {
            return Ok(None);
        }
        Ok(Some(match earlier {
            _ if link.user() == "root" => Become { user, method: Method::Direct.into(), ..Become::default() },
            Some(earlier) => Become { user, ..earlier },
            None => self.escalation(user)?,
        }))
    }

    /// The resident agent is root and nobody has logged in, so it takes the place of both the login and sudo.
    fn without_login(&self, identity: Option<Become>, link: &Link) -> Result<Option<Become>> {
        let login = self.text(&USER)?.unwrap_or_else(|| link.enrolled_by().unwrap_or(link.user()).to_owned());
        let direct = |user, login_user| Become { user, method: Method::Direct.into(), login_user, ..Become::default() };
        Ok(match identity {
            // Only sudo or su knows what these mean.
            Some(identity) if identity.flags.is_some() || identity.program.is_some() => Some(identity),
            Some(identity) if identity.user != login => Some(direct(identity.user, Some(login))),
            _ => (login != link.user()).then(|| direct(login, None)),
        })
    }

    /// How to become root, whatever `become` says, unless the agent is root already.
    pub fn root(&self, link: &Link) -> Result<Option<Become>> {
        if let Some(detour) = self.detour()? {
            return self.on_detour("root".to_owned(), detour.escalation, link);
        }
        if link.user() == "root" { Ok(None) } else { self.escalation("root".to_owned()).map(Some) }
    }

    fn escalation(&self, user: String) -> Result<Become> {
        let method = become_method(&self.text(&BECOME_METHOD)?.unwrap_or_default())?;
        let flags = self.words(&BECOME_FLAGS)?.map(|items| TextList { items });
        let password = self.secret(&BECOME_PASSWORD)?.or_else(|| self.options.become_password.clone());
        Ok(Become { user, method: method.into(), program: self.text(&BECOME_EXE)?, flags, password, login_user: None })
    }

    /// The shell for `shell` tasks, if it is not the usual one.
    pub fn shell(&self) -> Result<Option<String>> {
        self.text(&SHELL)
    }

    pub fn remote_tmp(&self) -> Result<Option<String>> {
        self.text(&REMOTE_TMP)
    }

    /// One of the host's variables, rendered.
    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        let rendered = self.scope.get(name).map(|raw| self.project.templar.render(&raw, &self.scope)).transpose()?;
        Ok(rendered.filter(|value| !matches!(value, Value::Null | Value::Omit)))
    }

    /// What an action plugin may know of it, under Ansible's names. It has no password.
    pub fn summary(&self) -> Result<Map> {
        let kind = if self.transport()? == Transport::Local { "local" } else { "ssh" };
        Ok(Map::from_iter([
            ("connection", Value::from(kind)),
            ("remote_addr", self.text(&HOST)?.unwrap_or_else(|| self.host.to_string()).into()),
            ("remote_user", self.text(&USER)?.into()),
            ("port", self.text(&PORT)?.and_then(|port| port.parse::<u32>().ok()).into()),
            ("private_key_file", self.text(&KEY_FILE)?.into()),
            ("executable", self.shell()?.unwrap_or_else(|| "/bin/sh".into()).into()),
            ("remote_tmp", self.remote_tmp()?.unwrap_or_else(|| "~/.ansible/tmp".into()).into()),
            ("become_user", self.become_user()?.into()),
            ("become_method", self.text(&BECOME_METHOD)?.into()),
        ]))
    }

    pub(crate) fn job_folder(&self) -> Result<String> {
        Ok(self.text(&ASYNC_DIR)?.unwrap_or_default())
    }

    fn value(&self, Source(names, keyword, setting): &Source) -> Result<Option<Value>> {
        for raw in names.iter().filter_map(|name| self.scope.get(name)) {
            match self.project.templar.render(&raw, &self.scope)? {
                Value::Null | Value::Omit => {}
                value => return Ok(Some(value)),
            }
        }
        let given = keyword.zip(self.context).map(|(keyword, context)| context.keyword(keyword)).transpose()?.flatten();
        Ok(given.or_else(|| self.project.config.text((*setting)?).map(Value::from)))
    }

    fn text(&self, source: &Source) -> Result<Option<String>> {
        Ok(self.value(source)?.map(|value| value.to_string()).filter(|text| !text.is_empty()))
    }

    fn secret(&self, source: &Source) -> Result<Option<String>> {
        Ok(self.text(source)?.inspect(|secret| self.screen.hide(secret)))
    }

    fn flag(&self, source: &Source) -> Result<bool> {
        let Some(value) = self.value(source)?.filter(|value| value.as_str() != Some("")) else { return Ok(false) };
        let name = source.0.last().unwrap_or(&"");
        value.to_bool().ok_or_else(|| Error::new(format!("{name} must be true or false, not {}", value.repr())))
    }

    fn words(&self, source: &Source) -> Result<Option<Vec<String>>> {
        let name = source.0.last().unwrap_or(&"");
        let split = |text: String| shell_words::split(&text).map_err(|error| Error::new(format!("{name}: {error}")));
        self.text(source)?.map(split).transpose()
    }
}
