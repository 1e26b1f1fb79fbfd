//! Which cluster a task means, as variables for `kubectl` and `helm`. No credential is put on a command line.

use std::env;
use std::path::PathBuf;

use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use hostwright_web::Address;
use serde_json::{Value, json};

use super::proxy;
use crate::json::{self, slot, text};

/// Anything longer is taken for a file's content in base64.
const LONGEST_PATH: usize = 512;

pub(crate) struct Access {
    given: proto::ClusterAccess,
    login: proto::ClusterLogin,
    /// KUBECONFIG's value.
    files: String,
    /// The API server is reached through the proxy that the variables name, as Helm reaches it.
    pub(crate) heeds_proxy_variables: bool,
    _inline: Option<Scratch>,
}

/// A kubeconfig with the one context that is meant, and the task's own settings in it.
pub(crate) struct Kubectl {
    pub(crate) cluster: Value,
    pub(crate) user: Value,
    variables: Vec<(&'static str, String)>,
    context: Option<String>,
    _files: (Option<Scratch>, Option<Scratch>),
}

impl Access {
    pub(crate) fn new(
        given: &Option<proto::ClusterAccess>,
        login: &Option<proto::ClusterLogin>,
        context: &Context,
    ) -> Result<Self> {
        let (mut given, mut login) = (given.clone().unwrap_or_default(), login.clone().unwrap_or_default());
        let variable = |name: &str| expand::variable(name, context.environment).filter(|value| !value.is_empty());
        let ours = |name: &str| variable(&format!("K8S_AUTH_{name}"));
        for (setting, name) in [
            (&mut given.context, "CONTEXT"),
            (&mut given.host, "HOST"),
            (&mut given.api_key, "API_KEY"),
            (&mut given.ca_cert, "SSL_CA_CERT"),
            (&mut login.username, "USERNAME"),
            (&mut login.password, "PASSWORD"),
            (&mut login.client_cert, "CERT_FILE"),
            (&mut login.client_key, "KEY_FILE"),
            (&mut login.proxy, "PROXY"),
            (&mut login.no_proxy, "NO_PROXY"),
            (&mut login.impersonate_user, "IMPERSONATE_USER"),
        ] {
            *setting = setting.take().filter(|value| !value.is_empty()).or_else(|| ours(name));
        }
        for path in [&mut given.ca_cert, &mut login.client_cert, &mut login.client_key].into_iter().flatten() {
            refuse_content(path, "`ca_cert`, `client_cert` and `client_key` take a file's path")?;
            let expanded = expand::path(path, context.environment);
            *path = std::path::absolute(&expanded).unwrap_or(expanded).display().to_string();
        }
        let is_on = |word: String| !["0", "false", "no", "off"].contains(&word.to_lowercase().as_str());
        given.validate_certs = given.validate_certs.or(ours("VERIFY_SSL").map(is_on));
        if let Some(both) = ours("PROXY_HEADERS_PROXY_BASIC_AUTH") {
            login.proxy_headers.entry("proxy_basic_auth".into()).or_insert(both);
        }
        if login.impersonate_groups.is_empty() {
            login
                .impersonate_groups
                .extend(ours("IMPERSONATE_GROUPS").iter().flat_map(|all| all.split(',')).map(Into::into));
        }
        let (named, inline) = match json::given(&given.kubeconfig)? {
            Value::Null => (None, None),
            Value::String(path) => (Some(path).filter(|path| !path.is_empty()), None),
            config @ Value::Object(_) => (None, Some(Scratch::in_memory(config.to_string().as_bytes())?)),
            _ => refuse!("`kubeconfig` must be a path or a mapping"),
        };
        let files = inline.as_ref().map(|file| file.path().display().to_string()).or(named);
        let files = files.or_else(|| ours("KUBECONFIG")).or_else(|| variable("KUBECONFIG"));
        let files = files.as_deref().unwrap_or("~/.kube/config");
        refuse_content(files, "a kubeconfig is a path, or in `kubeconfig` a mapping, as `from_yaml` gives it")?;
        let files = files.split(':').map(|file| expand::text(file, context.environment)).collect::<Vec<_>>().join(":");
        Ok(Self { given, login, files, heeds_proxy_variables: false, _inline: inline })
    }

    /// Without this, both programs would try a server on localhost.
    pub(crate) fn require(&self, context: &Context) -> Result<bool> {
        let files: Vec<PathBuf> = env::split_paths(&self.files).collect();
        if let Some(error) = files.iter().find_map(|file| std::fs::File::open(file).err().filter(|_| file.exists())) {
            refuse!("cannot read the kubeconfig {}: {error}; use `become`, or name another `kubeconfig`", self.files);
        }
        let has_file = files.iter().any(|file| file.exists());
        let is_in_pod = expand::variable("KUBERNETES_SERVICE_HOST", context.environment).is_some();
        if has_file || self.given.host.is_some() || (is_in_pod && self.given.kubeconfig.is_none()) {
            return Ok(has_file);
        }
        let remedy = "name one with `kubeconfig` or KUBECONFIG; a control plane has /etc/kubernetes/admin.conf";
        Err(Failure::missing(format!("there is no kubeconfig at {} on this host: {remedy}", self.files)))
    }

    pub(crate) fn for_helm<'a>(&self, helm: Program<'a>) -> Program<'a> {
        let proto::ClusterAccess { context, host, api_key, ca_cert, validate_certs, .. } = &self.given;
        let insecure = validate_certs.map(|verify| (!verify).to_string());
        let settings = [
            ("HELM_KUBECONTEXT", context),
            ("HELM_KUBEAPISERVER", host),
            ("HELM_KUBETOKEN", api_key),
            ("HELM_KUBECAFILE", ca_cert),
            ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", &insecure),
        ];
        let given = settings.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        given.fold(helm.env("KUBECONFIG", &self.files), |helm, (name, value)| helm.env(name, value))
    }

    pub(crate) fn for_kubectl(self, context: &Context) -> Result<Kubectl> {
        let has_file = self.require(context)?;
        let mut config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "task",
            "contexts": [{"name": "task", "context": {"cluster": "task", "user": "task"}}],
        });
        let mut found = Value::Null;
        if has_file {
            let view = program(context)?.args(["config", "view", "--minify", "--raw", "--flatten", "--output=json"]);
            let view = view.args(self.given.context.iter().map(|name| format!("--context={name}")));
            match view.env("KUBECONFIG", &self.files).run()? {
                output if output.rc == 0 => found = json::parse(&output.stdout)?,
                _ if self.given.host.is_some() && self.given.context.is_none() => {}
                output => refuse!("the kubeconfig {} cannot be used: {}", self.files, output.complaint()),
            }
        }
        let (mut cluster, mut user) = (found["clusters"][0]["cluster"].clone(), found["users"][0]["user"].clone());
        self.overrule(&mut cluster, &mut user);
        let mut variables = vec![("KUBECONFIG", self.files.clone())];
        let server = address_of(&cluster, context);
        match proxy::named(&self.login, server.as_ref())? {
            _ if self.heeds_proxy_variables => {}
            // A pod's own settings are in no file, and have no login plugin.
            Some(proxy) if cluster.is_null() => variables.push(("HTTPS_PROXY", proxy)),
            Some(proxy) => *slot(&mut cluster, &["proxy-url"]) = proxy.into(),
            None => variables.extend(server.iter().flat_map(|server| proxy::exemption(server, context))),
        }
        let (mut file, mut name) = (None, self.given.context.clone());
        if (&cluster, &user) != (&found["clusters"][0]["cluster"], &found["users"][0]["user"]) {
            if text(&cluster["server"]).is_empty() {
                refuse!("these ways to log in need a `host` or a kubeconfig");
            }
            self.anchor_plugin(&mut user);
            config["clusters"] = json!([{"name": "task", "cluster": cluster}]);
            config["users"] = json!([{"name": "task", "user": user}]);
            let own = file.insert(Scratch::in_memory(config.to_string().as_bytes())?);
            (variables[0].1, name) = (own.path().display().to_string(), None);
        }
        Ok(Kubectl { cluster, user, variables, context: name, _files: (file, self._inline) })
    }

    fn overrule(&self, cluster: &mut Value, user: &mut Value) {
        let (given, login) = (&self.given, &self.login);
        if given.api_key.is_some() || login.username.is_some() || login.client_cert.is_some() {
            *user = json!({});
        }
        let is_insecure = given.validate_certs == Some(false);
        if is_insecure || given.ca_cert.is_some() {
            json::remove(cluster, "", "certificate-authority-data");
        }
        if given.validate_certs.is_some_and(|verify| verify == (cluster["insecure-skip-tls-verify"] == true)) {
            *slot(cluster, &["insecure-skip-tls-verify"]) = is_insecure.into();
        }
        let set = |part: &mut Value, key: &str, value: Option<&String>| {
            value.into_iter().for_each(|value| *slot(part, &[key]) = value.trim().into());
        };
        set(cluster, "server", given.host.as_ref());
        set(cluster, "certificate-authority", given.ca_cert.as_ref().filter(|_| !is_insecure));
        set(user, "token", given.api_key.as_ref());
        set(user, "username", login.username.as_ref());
        set(user, "password", login.password.as_ref());
        set(user, "client-certificate", login.client_cert.as_ref());
        set(user, "client-key", login.client_key.as_ref().or(login.client_cert.as_ref()));
        set(user, "as", login.impersonate_user.as_ref());
        if !login.impersonate_groups.is_empty() {
            *slot(user, &["as-groups"]) = login.impersonate_groups.clone().into();
        }
    }

    /// A login plugin's relative path starts at its kubeconfig's folder, which a copy in memory lacks.
    fn anchor_plugin(&self, user: &mut Value) {
        let command = text(&user["exec"]["command"]);
        let beside = env::split_paths(&self.files)
            .filter_map(|file| std::path::absolute(file.with_file_name("").join(command)).ok());
        if let Some(found) = beside.filter(|_| command.contains('/')).find(|path| path.is_file()) {
            *slot(user, &["exec", "command"]) = found.display().to_string().into();
        }
    }
}

fn address_of(cluster: &Value, context: &Context) -> Option<Address> {
    let in_pod = |part| expand::variable(&format!("KUBERNETES_SERVICE_{part}"), context.environment);
    let server = match text(&cluster["server"]) {
        "" => match (in_pod("HOST")?, in_pod("PORT")?) {
            (host, port) if host.contains(':') => format!("[{host}]:{port}"),
            (host, port) => format!("{host}:{port}"),
        },
        named => named.to_owned(),
    };
    Address::parse(&if server.contains("://") { server } else { format!("https://{server}") }).ok()
}

/// A later message would quote it as a path, with the keys in it.
fn refuse_content(path: &str, remedy: &str) -> Result<()> {
    if path.trim().contains('\n') || path.starts_with(['{', '-']) || path.split(':').any(|one| one.len() > LONGEST_PATH)
    {
        refuse!("a file's content was given in place of its path: {remedy}");
    }
    Ok(())
}

impl Kubectl {
    pub(crate) fn program<'a>(&self, context: &Context<'a>) -> Result<Program<'a>> {
        Ok(self.prepare(program(context)?))
    }

    /// Gives the settings to kubectl, or to another program that takes `--context` next.
    pub(crate) fn prepare<'a>(&self, program: Program<'a>) -> Program<'a> {
        let program = program.args(self.context.iter().map(|name| format!("--context={name}")));
        self.variables.iter().fold(program, |program, (name, value)| program.env(name, value))
    }

    pub(crate) fn server(&self) -> &str {
        self.cluster["server"].as_str().unwrap_or("the pod's own address for it")
    }
}

/// RKE2 keeps its own kubectl off the path.
pub(crate) fn locate(context: &Context) -> Result<String> {
    let places = ["kubectl", "/var/lib/rancher/rke2/bin/kubectl", "/snap/bin/kubectl"];
    let found = places.iter().find_map(|place| program::find(place, context)).map(|path| path.display().to_string());
    let why = "the program kubectl is not installed on this host: install it, or run the task on a host that has it";
    found.ok_or_else(|| Failure::lacks_program("kubectl", why.into()))
}

pub(crate) fn program<'a>(context: &Context<'a>) -> Result<Program<'a>> {
    Program::tool(&locate(context)?, context)
}
