//! The settings that can change a result. All others only tune Python or Ansible's own output, and are accepted.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Flag,
    Number,
    Text,
    Choice(&'static [&'static str]),
    /// Relative to the file that sets it.
    Path,
    /// Separated by colons.
    Paths,
    /// Separated by commas.
    List,
    /// Only these values, which are Ansible's own default, are supported.
    Fixed(&'static [&'static str]),
}

pub struct Spec {
    /// `section.key`, the preferred one first.
    pub keys: &'static [&'static str],
    pub variables: &'static [&'static str],
    pub kind: Kind,
    pub default: Option<&'static str>,
}

macro_rules! settings {
    ($($name:ident: $kind:expr, [$($key:literal),*], [$($variable:literal),*] $(, $default:literal)?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Setting { $($name),* }

        pub static SETTINGS: &[(Setting, Spec)] = {
            use Kind::*;
            &[$((Setting::$name, Spec {
                keys: &[$($key),*],
                variables: &[$($variable),*],
                kind: $kind,
                default: settings!(@default $($default)?),
            })),*]
        };
    };
    (@default) => { None };
    (@default $default:literal) => { Some($default) };
}

settings! {
    AnsibleVersion: Choice(&["2.17", "2.18", "2.19", "2.22"]), ["hostwright.ansible_version"], ["HOSTWRIGHT_ANSIBLE_VERSION"], "2.22";
    LiveOutput: Flag, ["hostwright.live_output"], ["HOSTWRIGHT_LIVE_OUTPUT"];
    History: Flag, ["hostwright.history"], ["HOSTWRIGHT_HISTORY"];
    UndoOnFailure: Flag, ["hostwright.undo_on_failure"], ["HOSTWRIGHT_UNDO_ON_FAILURE"];
    LookAhead: Flag, ["hostwright.look_ahead"], ["HOSTWRIGHT_LOOK_AHEAD"], "true";
    RehearsalMemory: Number, ["hostwright.rehearsal_memory"], ["HOSTWRIGHT_REHEARSAL_MEMORY"];
    RehearsalSpace: Number, ["hostwright.rehearsal_space"], ["HOSTWRIGHT_REHEARSAL_SPACE"];
    PluginTimeout: Number, ["hostwright.plugin_timeout"], ["HOSTWRIGHT_PLUGIN_TIMEOUT"], "120";
    Pki: Path, ["hostwright.pki"], ["HOSTWRIGHT_PKI"];
    KnownHosts: Path, ["hostwright.known_hosts"], ["HOSTWRIGHT_KNOWN_HOSTS"];
    Identity: Path, ["hostwright.identity"], ["HOSTWRIGHT_IDENTITY"];
    AgentPort: Number, ["hostwright.agent_port"], ["HOSTWRIGHT_AGENT_PORT"], "7440";

    Inventory: List, ["defaults.inventory"], ["ANSIBLE_INVENTORY"];
    InventoryIgnoreExtensions: List, ["inventory.ignore_extensions", "defaults.inventory_ignore_extensions"], ["ANSIBLE_INVENTORY_IGNORE"], ".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.orig,.cfg,.retry";
    InventoryIgnorePatterns: List, ["inventory.ignore_patterns", "defaults.inventory_ignore_patterns"], ["ANSIBLE_INVENTORY_IGNORE_REGEX"];
    AnyUnparsedIsFailed: Flag, ["inventory.any_unparsed_is_failed"], ["ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"];
    UnparsedIsFailed: Flag, ["inventory.unparsed_is_failed"], ["ANSIBLE_INVENTORY_UNPARSED_FAILED"];
    HostPatternMismatch: Choice(&["warning", "error", "ignore"]), ["inventory.host_pattern_mismatch"], ["ANSIBLE_HOST_PATTERN_MISMATCH"], "warning";
    InventoryExport: Flag, ["inventory.export"], ["ANSIBLE_INVENTORY_EXPORT"];
    ForceValidGroupNames: Choice(&["never", "ignore", "always", "silently"]), ["defaults.force_valid_group_names"], ["ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS"], "never";
    LocalhostWarning: Flag, ["defaults.localhost_warning"], ["ANSIBLE_LOCALHOST_WARNING"], "true";

    Home: Path, ["defaults.home"], ["ANSIBLE_HOME"], "~/.ansible";
    RolesPath: Paths, ["defaults.roles_path"], ["ANSIBLE_ROLES_PATH"];
    CollectionsPath: Paths, ["defaults.collections_path", "defaults.collections_paths"], ["ANSIBLE_COLLECTIONS_PATH", "ANSIBLE_COLLECTIONS_PATHS"];
    Library: Paths, ["defaults.library"], ["ANSIBLE_LIBRARY"];
    FilterPlugins: Paths, ["defaults.filter_plugins"], ["ANSIBLE_FILTER_PLUGINS"];
    TestPlugins: Paths, ["defaults.test_plugins"], ["ANSIBLE_TEST_PLUGINS"];
    LookupPlugins: Paths, ["defaults.lookup_plugins"], ["ANSIBLE_LOOKUP_PLUGINS"];
    ActionPlugins: Paths, ["defaults.action_plugins"], ["ANSIBLE_ACTION_PLUGINS"];
    VarsPlugins: Paths, ["defaults.vars_plugins"], ["ANSIBLE_VARS_PLUGINS"];
    FlushCache: Flag, [], [];
    FactsModules: List, ["defaults.facts_modules"], ["ANSIBLE_FACTS_MODULES"];
    VarsPluginsEnabled: List, ["defaults.vars_plugins_enabled"], ["ANSIBLE_VARS_ENABLED"];
    InventoryPlugins: Paths, ["defaults.inventory_plugins"], ["ANSIBLE_INVENTORY_PLUGINS"];
    InventoryPluginsEnabled: List, ["inventory.enable_plugins"], ["ANSIBLE_INVENTORY_ENABLED"];
    PlaybookDir: Path, ["defaults.playbook_dir"], ["ANSIBLE_PLAYBOOK_DIR"];

    HashBehaviour: Choice(&["replace", "merge"]), ["defaults.hash_behaviour"], ["ANSIBLE_HASH_BEHAVIOUR"], "replace";
    PrivateRoleVars: Flag, ["defaults.private_role_vars"], ["ANSIBLE_PRIVATE_ROLE_VARS"];
    InjectFactsAsVars: Flag, ["defaults.inject_facts_as_vars"], ["ANSIBLE_INJECT_FACT_VARS"], "true";
    AllowBrokenConditionals: Flag, ["defaults.allow_broken_conditionals"], ["ANSIBLE_ALLOW_BROKEN_CONDITIONALS"], "true";
    Jinja2Native: Flag, ["defaults.jinja2_native"], ["ANSIBLE_JINJA2_NATIVE"];
    AnsibleManaged: Text, ["defaults.ansible_managed"], [];
    DuplicateDictKey: Choice(&["warn", "error", "ignore"]), ["defaults.duplicate_dict_key"], ["ANSIBLE_DUPLICATE_YAML_DICT_KEY"], "warn";
    InvalidTaskAttributeFailed: Flag, ["defaults.invalid_task_attribute_failed"], ["ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED"], "true";

    Strategy: Text, ["defaults.strategy"], ["ANSIBLE_STRATEGY"], "linear";
    Forks: Number, ["defaults.forks"], ["ANSIBLE_FORKS"];
    AnyErrorsFatal: Flag, ["defaults.any_errors_fatal"], ["ANSIBLE_ANY_ERRORS_FATAL"];
    ForceHandlers: Flag, ["defaults.force_handlers"], ["ANSIBLE_FORCE_HANDLERS"];
    ErrorOnMissingHandler: Flag, ["defaults.error_on_missing_handler"], ["ANSIBLE_ERROR_ON_MISSING_HANDLER"], "true";
    TaskTimeout: Number, ["defaults.task_timeout"], ["ANSIBLE_TASK_TIMEOUT"], "0";
    PollInterval: Number, ["defaults.poll_interval"], ["ANSIBLE_POLL_INTERVAL"], "15";
    AsyncDir: Text, ["defaults.async_dir"], ["ANSIBLE_ASYNC_DIR"], "~/.ansible_async";
    Executable: Text, ["defaults.executable"], ["ANSIBLE_EXECUTABLE"];
    NoLog: Flag, ["defaults.no_log"], ["ANSIBLE_NO_LOG"];
    RunTags: List, ["tags.run"], ["ANSIBLE_RUN_TAGS"];
    SkipTags: List, ["tags.skip"], ["ANSIBLE_SKIP_TAGS"];
    ModuleName: Text, ["defaults.module_name"], [], "command";
    ModuleArgs: Text, ["defaults.module_args"], ["ANSIBLE_MODULE_ARGS"];
    RetryFilesEnabled: Flag, ["defaults.retry_files_enabled"], ["ANSIBLE_RETRY_FILES_ENABLED"];
    RetryFilesSavePath: Path, ["defaults.retry_files_save_path"], ["ANSIBLE_RETRY_FILES_SAVE_PATH"];

    Gathering: Choice(&["implicit", "explicit", "smart"]), ["defaults.gathering"], ["ANSIBLE_GATHERING"], "implicit";
    GatherSubset: List, ["defaults.gather_subset"], ["ANSIBLE_GATHER_SUBSET"];
    GatherTimeout: Number, ["defaults.gather_timeout"], ["ANSIBLE_GATHER_TIMEOUT"];
    FactPath: Text, ["defaults.fact_path"], ["ANSIBLE_FACT_PATH"];
    FactCaching: Choice(&["memory", "jsonfile", "ansible.builtin.memory", "ansible.builtin.jsonfile"]), ["defaults.fact_caching"], ["ANSIBLE_CACHE_PLUGIN"], "memory";
    FactCachingConnection: Path, ["defaults.fact_caching_connection"], ["ANSIBLE_CACHE_PLUGIN_CONNECTION"];
    FactCachingPrefix: Text, ["defaults.fact_caching_prefix"], ["ANSIBLE_CACHE_PLUGIN_PREFIX"];
    FactCachingTimeout: Number, ["defaults.fact_caching_timeout"], ["ANSIBLE_CACHE_PLUGIN_TIMEOUT"], "86400";

    Transport: Text, ["defaults.transport"], ["ANSIBLE_TRANSPORT"], "ssh";
    RemoteUser: Text, ["defaults.remote_user"], ["ANSIBLE_REMOTE_USER"];
    RemotePort: Number, ["defaults.remote_port"], ["ANSIBLE_REMOTE_PORT"];
    PrivateKeyFile: Path, ["defaults.private_key_file"], ["ANSIBLE_PRIVATE_KEY_FILE"];
    PrivateKey: Text, [], ["ANSIBLE_PRIVATE_KEY"];
    PrivateKeyPassphrase: Text, [], ["ANSIBLE_PRIVATE_KEY_PASSPHRASE"];
    HostKeyChecking: Flag, ["ssh_connection.host_key_checking", "defaults.host_key_checking"], ["ANSIBLE_SSH_HOST_KEY_CHECKING", "ANSIBLE_HOST_KEY_CHECKING"], "true";
    Timeout: Number, ["ssh_connection.timeout", "defaults.timeout"], ["ANSIBLE_SSH_TIMEOUT", "ANSIBLE_TIMEOUT"], "10";
    SshExecutable: Text, ["ssh_connection.ssh_executable"], ["ANSIBLE_SSH_EXECUTABLE"], "ssh";
    SshArgs: Text, ["ssh_connection.ssh_args"], ["ANSIBLE_SSH_ARGS"];
    SshCommonArgs: Text, ["ssh_connection.ssh_common_args"], ["ANSIBLE_SSH_COMMON_ARGS"];
    SshExtraArgs: Text, ["ssh_connection.ssh_extra_args"], ["ANSIBLE_SSH_EXTRA_ARGS"];
    SshRetries: Number, ["ssh_connection.retries", "connection.retries"], ["ANSIBLE_SSH_RETRIES"], "0";
    Pipelining: Flag, ["ssh_connection.pipelining", "connection.pipelining", "defaults.pipelining"], ["ANSIBLE_SSH_PIPELINING", "ANSIBLE_PIPELINING"];
    RemoteTmp: Text, ["defaults.remote_tmp"], ["ANSIBLE_REMOTE_TMP", "ANSIBLE_REMOTE_TEMP"];
    AskPass: Flag, ["defaults.ask_pass"], ["ANSIBLE_ASK_PASS"];
    ConnectionPasswordFile: Path, ["defaults.connection_password_file"], ["ANSIBLE_CONNECTION_PASSWORD_FILE"];

    Become: Flag, ["privilege_escalation.become"], ["ANSIBLE_BECOME"];
    BecomeMethod: Text, ["privilege_escalation.become_method"], ["ANSIBLE_BECOME_METHOD"], "sudo";
    BecomeUser: Text, ["sudo_become_plugin.user", "privilege_escalation.become_user"], ["ANSIBLE_SUDO_USER", "ANSIBLE_BECOME_USER"], "root";
    BecomeExe: Text, ["sudo_become_plugin.executable", "privilege_escalation.become_exe"], ["ANSIBLE_SUDO_EXE", "ANSIBLE_BECOME_EXE"];
    BecomeFlags: Text, ["sudo_become_plugin.flags", "privilege_escalation.become_flags"], ["ANSIBLE_SUDO_FLAGS", "ANSIBLE_BECOME_FLAGS"];
    BecomePassword: Text, ["sudo_become_plugin.password"], ["ANSIBLE_SUDO_PASS", "ANSIBLE_BECOME_PASS"];
    BecomeAskPass: Flag, ["privilege_escalation.become_ask_pass"], ["ANSIBLE_BECOME_ASK_PASS"];
    BecomePasswordFile: Path, ["defaults.become_password_file"], ["ANSIBLE_BECOME_PASSWORD_FILE"];
    BecomeAllowSameUser: Flag, ["privilege_escalation.become_allow_same_user"], ["ANSIBLE_BECOME_ALLOW_SAME_USER"];

    AskVaultPass: Flag, ["defaults.ask_vault_pass"], ["ANSIBLE_ASK_VAULT_PASS"];
    VaultPasswordFile: Path, ["defaults.vault_password_file"], ["ANSIBLE_VAULT_PASSWORD_FILE"];
    VaultIdentity: Text, ["defaults.vault_identity"], ["ANSIBLE_VAULT_IDENTITY"], "default";
    VaultIdentityList: List, ["defaults.vault_identity_list"], ["ANSIBLE_VAULT_IDENTITY_LIST"];
    VaultEncryptIdentity: Text, ["defaults.vault_encrypt_identity"], ["ANSIBLE_VAULT_ENCRYPT_IDENTITY"];
    Editor: Text, ["defaults.editor"], ["ANSIBLE_EDITOR", "EDITOR"], "vi";

    Verbosity: Number, ["defaults.verbosity"], ["ANSIBLE_VERBOSITY"], "0";
    DiffAlways: Flag, ["diff.always"], ["ANSIBLE_DIFF_ALWAYS"];
    DiffContext: Number, ["diff.context"], ["ANSIBLE_DIFF_CONTEXT"], "3";
    DisplaySkippedHosts: Flag, ["defaults.display_skipped_hosts"], ["ANSIBLE_DISPLAY_SKIPPED_HOSTS"], "true";
    DisplayOkHosts: Flag, ["defaults.display_ok_hosts"], ["ANSIBLE_DISPLAY_OK_HOSTS"], "true";
    ShowCustomStats: Flag, ["defaults.show_custom_stats"], ["ANSIBLE_SHOW_CUSTOM_STATS"];
    StdoutCallback: Text, ["defaults.stdout_callback"], ["ANSIBLE_STDOUT_CALLBACK"], "default";
    CallbacksEnabled: List, ["defaults.callbacks_enabled"], ["ANSIBLE_CALLBACKS_ENABLED"];
    LogPath: Path, ["defaults.log_path"], ["ANSIBLE_LOG_PATH"];
    NoColor: Flag, ["defaults.nocolor"], ["ANSIBLE_NOCOLOR"];
    ForceColor: Flag, ["defaults.force_color"], ["ANSIBLE_FORCE_COLOR"];

    ErrorOnUndefinedVars: Fixed(&["true", "yes", "on", "1"]), ["defaults.error_on_undefined_vars"], ["ANSIBLE_ERROR_ON_UNDEFINED_VARS"];
    AllowUnsafeLookups: Fixed(&["false", "no", "off", "0"]), ["defaults.allow_unsafe_lookups"], [];
    Jinja2Extensions: Fixed(&["jinja2.ext.do", "jinja2.ext.loopcontrols"]), ["defaults.jinja2_extensions"], ["ANSIBLE_JINJA2_EXTENSIONS"];
    NullRepresentation: Fixed(&[]), ["defaults.null_representation"], ["ANSIBLE_NULL_REPRESENTATION"];
    PlaybookVarsRoot: Fixed(&["top"]), ["defaults.playbook_vars_root"], ["ANSIBLE_PLAYBOOK_VARS_ROOT"];
    Precedence: Fixed(&[]), ["defaults.precedence"], ["ANSIBLE_PRECEDENCE"];
    YamlValidExtensions: Fixed(&[".yml", ".yaml", ".json"]), ["defaults.yaml_valid_extensions"], ["ANSIBLE_YAML_FILENAME_EXT"];
    VaultIdMatch: Fixed(&["false", "no", "off", "0"]), ["defaults.vault_id_match"], ["ANSIBLE_VAULT_ID_MATCH"];
    VaultEncryptSalt: Fixed(&[]), ["defaults.vault_encrypt_salt"], ["ANSIBLE_VAULT_ENCRYPT_SALT"];
    PluginFiltersCfg: Fixed(&[]), ["defaults.plugin_filters_cfg"], [];
}
