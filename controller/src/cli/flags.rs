//! Groups of options that several commands take. Their names are Ansible's.

use std::path::PathBuf;

use clap::{ArgAction, Args};
use hostwright_common::config::{Config, Setting};

#[derive(Args)]
pub(super) struct ProjectFlags {
    /// An inventory file, folder or script, or a list of hosts with a comma: host1,host2
    #[arg(short, long, alias = "inventory-file", value_name = "SOURCE")]
    pub(super) inventory: Vec<String>,
    /// Keep only the hosts that match this pattern, or that @FILE lists
    #[arg(short, long, value_name = "PATTERN")]
    pub(super) limit: Option<String>,
    /// Variables that override all others: name=value pairs, YAML or JSON, or @FILE
    #[arg(short, long, value_name = "VARS")]
    pub(super) extra_vars: Vec<String>,
    /// Give the answers of this ansible-core series, where the series differ
    #[arg(long, value_name = "SERIES", value_parser = ["2.17", "2.18", "2.19", "2.22"])]
    ansible_version: Option<String>,
    /// Do not mask decrypted values
    #[arg(long)]
    pub(super) show_secrets: bool,
    /// Show more: -v results, -vv where each task is, -vvvv a debug log
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// Folders of your own modules, which run through Ansible
    #[arg(short = 'M', long, value_name = "FOLDERS")]
    module_path: Vec<String>,
    #[command(flatten)]
    pub(super) vault: VaultFlags,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Vault")]
pub(super) struct VaultFlags {
    /// A vault password, as LABEL@FILE, LABEL@SCRIPT or LABEL@prompt
    #[arg(long, value_name = "ID")]
    pub(super) vault_id: Vec<String>,
    /// A file that holds a vault password, or a script that prints one
    #[arg(long, alias = "vault-pass-file", value_name = "FILE")]
    pub(super) vault_password_file: Vec<String>,
    /// Ask for the vault password
    #[arg(short = 'J', long, alias = "ask-vault-pass")]
    pub(super) ask_vault_password: bool,
}

/// For the commands that run tasks.
#[derive(Args)]
pub(super) struct RunFlags {
    /// Change nothing; say what would change
    #[arg(short = 'C', long)]
    pub(super) check: bool,
    /// Show how files change
    #[arg(short = 'D', long)]
    diff: bool,
    /// Show commands' output as it comes
    #[arg(long)]
    live: bool,
    /// Keep a history of the changes also on hosts that are not enrolled, for `history` and `undo`
    #[arg(long)]
    history: bool,
    /// List the hosts, and run nothing
    #[arg(long)]
    pub(super) list_hosts: bool,
    /// Forget the cached facts, and what inventory plugins have cached
    #[arg(long)]
    flush_cache: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
}

/// For the commands that reach hosts.
#[derive(Args)]
pub(super) struct ConnectionFlags {
    /// How many hosts work at once [default: all]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    forks: Option<u32>,

    /// Log in as this user
    #[arg(short, long, help_heading = "Connection")]
    user: Option<String>,
    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE", help_heading = "Connection")]
    private_key: Option<PathBuf>,
    /// Ask for the login password
    #[arg(short = 'k', long, help_heading = "Connection")]
    ask_pass: bool,
    /// Read the login password from a file or script; - is standard input
    #[arg(
        long,
        alias = "conn-pass-file",
        value_name = "FILE",
        conflicts_with = "ask_pass",
        help_heading = "Connection"
    )]
    connection_password_file: Option<String>,
    /// ssh, agent or local
    #[arg(short, long, help_heading = "Connection")]
    connection: Option<String>,
    /// Give up on a connection after this long [default: 10]
    #[arg(short = 'T', long, value_name = "SECONDS", help_heading = "Connection")]
    timeout: Option<u32>,
    /// Options for ssh, such as -J
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, help_heading = "Connection")]
    ssh_common_args: Option<String>,
    /// More options for ssh
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, help_heading = "Connection")]
    ssh_extra_args: Option<String>,
    /// Accepted and unused: files travel inside the agent's own connection
    #[arg(long, alias = "scp-extra-args", allow_hyphen_values = true, hide = true)]
    sftp_extra_args: Vec<String>,

    /// Run tasks as another user
    #[arg(short, long, help_heading = "Become")]
    r#become: bool,
    /// That user [default: root]
    #[arg(long, value_name = "USER", help_heading = "Become")]
    become_user: Option<String>,
    /// sudo or su [default: sudo]
    #[arg(long, value_name = "METHOD", help_heading = "Become")]
    become_method: Option<String>,
    /// Ask for the password that it needs
    #[arg(short = 'K', long, help_heading = "Become")]
    ask_become_pass: bool,
    /// Read that password from a file or script; - is standard input
    #[arg(
        long,
        alias = "become-pass-file",
        value_name = "FILE",
        conflicts_with = "ask_become_pass",
        help_heading = "Become"
    )]
    become_password_file: Option<String>,
}

impl ProjectFlags {
    pub(super) fn apply(&self, config: &mut Config) {
        config.set(Setting::AnsibleVersion, self.ansible_version.as_ref());
        config.set(Setting::Verbosity, Some(self.verbose).filter(|count| *count > 0));
        if !self.module_path.is_empty() {
            let configured = config.search_path(Setting::Library, "plugins/modules");
            let all = self.module_path.iter().cloned().chain(configured.iter().map(hostwright_ostext::from_os));
            config.set(Setting::Library, Some(Vec::from_iter(all).join(":")));
        }
    }
}

impl RunFlags {
    pub(super) fn apply(&self, config: &mut Config) {
        config.turn_on(Setting::DiffAlways, self.diff);
        config.turn_on(Setting::LiveOutput, self.live);
        config.turn_on(Setting::History, self.history);
        config.turn_on(Setting::FlushCache, self.flush_cache);
        self.connection.apply(config);
    }
}

impl ConnectionFlags {
    pub(super) fn apply(&self, config: &mut Config) {
        config.turn_on(Setting::AskPass, self.ask_pass);
        config.turn_on(Setting::Become, self.r#become);
        config.turn_on(Setting::BecomeAskPass, self.ask_become_pass);
        config.set(Setting::Forks, self.forks);
        config.set(Setting::RemoteUser, self.user.as_ref());
        config.set(Setting::PrivateKeyFile, self.private_key.as_ref().map(|file| file.display()));
        config.set(Setting::ConnectionPasswordFile, self.connection_password_file.as_ref());
        config.set(Setting::Transport, self.connection.as_ref());
        config.set(Setting::Timeout, self.timeout);
        config.set(Setting::SshCommonArgs, self.ssh_common_args.as_ref());
        config.set(Setting::SshExtraArgs, self.ssh_extra_args.as_ref());
        config.set(Setting::BecomeUser, self.become_user.as_ref());
        config.set(Setting::BecomeMethod, self.become_method.as_ref());
        config.set(Setting::BecomePasswordFile, self.become_password_file.as_ref());
    }
}
