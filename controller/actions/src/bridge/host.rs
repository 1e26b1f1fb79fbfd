//! What an action plugin wants done on its host: modules, commands and files.

use hostwright_catalog::{self as catalog, Module};
use hostwright_engine::{Connection, Context, ForPlugin, Performed, Request, Status, Stop, TaskResult, ahead};
use hostwright_lang::{Error, Map, Value};
use hostwright_ostext::{from_bytes, to_bytes};
use hostwright_playbook::RAW_PARAMETERS;
use hostwright_playbook::callee::Callee;
use hostwright_proto::{self as proto, Effect, source_entry, task};
use hostwright_python::Failure;
use hostwright_transport::{Content, Offer, Unreachable};

use super::module;

/// Ours are Ansible's actions of these names. Its modules of these names take files that are on the host already.
const ACTIONS_ONLY: [&str; 5] = ["assemble", "copy", "synchronize", "unarchive", "uri"];

pub(super) struct Host<'a> {
    context: &'a Context<'a>,
    /// Those of its modules.
    pub(super) effects: Vec<Effect>,
    pub(super) was_asked: bool,
    pub(super) has_run_commands: bool,
    pub(super) lost: Option<Unreachable>,
}

impl<'a> Host<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, effects: Vec::new(), was_asked: false, has_run_commands: false, lost: None }
    }

    pub(super) async fn serve(&mut self, question: &Value) -> Result<Value, Failure> {
        self.was_asked = true;
        let served = match question.get("kind").and_then(Value::as_str) {
            Some("module") => self.module(question).await,
            Some("command") => self.command(question).await,
            Some("reset") => self.reset(),
            Some("put_file") => self.put_file(question).await,
            _ => Err(Error::new("the helper has asked what hostwright cannot answer").into()),
        };
        served.map_err(|stop| match stop {
            Stop::Failed(error) => error.into(),
            Stop::Unreachable(cause) => {
                let error = Error::new(cause.to_string());
                self.lost = Some(cause);
                Failure { error, is_unreachable: true }
            }
        })
    }

    async fn module(&mut self, question: &Value) -> Result<Value, Stop> {
        let flag = |name| question.get(name).is_some_and(Value::is_truthy);
        let name = question.get("name").map(Value::to_string).unwrap_or_default();
        let arguments = question.get("arguments").and_then(Value::as_map).cloned().unwrap_or_default();
        let variables = question.get("environment").and_then(Value::as_map).into_iter().flat_map(Map::iter);
        let wanted = ForPlugin {
            is_preview: flag("check_mode"),
            may_be_async: flag("is_async"),
            may_become: flag("becomes"),
            no_log: flag("no_log"),
            environment: variables.map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        };
        let context = self.context.for_plugin(&wanted);
        let mut result = run_module(&context, &name, &arguments, flag("ignores_unknown")).await?;
        self.effects.append(&mut result.effects);
        let mut values = context.registered(&result);
        // Plugins test whether the key is there.
        if result.status != Status::Failed {
            values.remove("failed");
        }
        Ok(values.into())
    }

    /// It runs in check mode too: the plugin is trusted to know.
    async fn command(&mut self, question: &Value) -> Result<Value, Stop> {
        self.has_run_commands = true;
        let stdin = match question.get("input") {
            Some(Value::Bytes(input)) => Some(from_bytes(input).into_owned()),
            other => other.and_then(Value::as_str).map(str::to_owned),
        };
        let (stdin_add_newline, strip_empty_ends) = (Some(false), Some(false));
        let options = proto::CommandOptions { stdin, stdin_add_newline, strip_empty_ends, ..Default::default() };
        let shell = proto::Shell {
            cmd: question.get("line").map(Value::to_string),
            options: Some(options),
            ..Default::default()
        };
        let becomes = question.get("becomes").is_some_and(Value::is_truthy);
        let result = self.send(Request::new(task::Module::Shell(shell), Offer::new()), becomes).await?;
        let rc = result.values.get("rc").filter(|rc| !rc.is_null()).ok_or_else(|| failure_of(&result))?;
        let bytes =
            |name| Value::Bytes(to_bytes(result.values.get(name).and_then(Value::as_str).unwrap_or_default()).into());
        Ok(Value::map([("rc", rc.clone()), ("stdout", bytes("stdout")), ("stderr", bytes("stderr"))]))
    }

    async fn put_file(&mut self, question: &Value) -> Result<Value, Stop> {
        let text = |name| question.get(name).map(Value::to_string).unwrap_or_default();
        let content = Content::File(hostwright_ostext::to_path(&text("source")));
        let blob = content.blob().map_err(|error| Error::new(format!("cannot read {}: {error}", text("source"))))?;
        let offer = Offer::from_iter([(blob.sha256.clone(), content)]);
        let entry = proto::SourceEntry { kind: Some(source_entry::Kind::File(blob)), ..Default::default() };
        let copy = proto::Copy {
            dest: Some(text("destination")),
            force: Some(true),
            entries: vec![entry],
            ..Default::default()
        };
        let result = self.send(Request::new(task::Module::Copy(copy), offer), false).await?;
        if result.status == Status::Failed { Err(failure_of(&result).into()) } else { Ok(Value::Null) }
    }

    /// A plugin that has changed a firewall learns by a new connection whether it is locked out.
    fn reset(&self) -> Result<Value, Stop> {
        ahead::disturb();
        self.context.connections().reset(&Connection::of(self.context)?.target()?);
        Ok(Value::Null)
    }

    async fn send(&self, request: Request, may_become: bool) -> Performed {
        let environment = self.context.environment()?;
        let wanted = ForPlugin { is_preview: false, may_be_async: false, may_become, no_log: false, environment };
        self.context.for_plugin(&wanted).run(request).await
    }
}

fn failure_of(result: &TaskResult) -> Error {
    Error::new(result.values.get("msg").map(Value::to_string).unwrap_or_default())
}

/// Ours if it takes the arguments, and otherwise Ansible's module, without any action of that name.
pub(crate) async fn run_module(context: &Context<'_>, name: &str, arguments: &Map, ignores_unknown: bool) -> Performed {
    let python = &context.project().python;
    let resolved = match context.callee_named(name)? {
        Callee::Own(module) if ACTIONS_ONLY.contains(&module.short_name()) => python.resolve(name, &[])?,
        Callee::Own(module) => {
            let (module, ours) = in_our_terms(module, arguments, ignores_unknown);
            module.secrets_in(&ours).iter().for_each(|secret| context.screen().hide(secret));
            match (module.bind(&ours), module.is_our_own()) {
                (Ok(bound), _) => return context.action_of(module).execute(context, &bound).await,
                (Err(error), true) => return Ok(Stop::Failed(error).into()),
                (Err(_), false) => python.resolve(name, &[])?,
            }
        }
        Callee::Bridged(resolved) => resolved,
    };
    module::run(context, (&resolved, name), arguments, ignores_unknown).await
}

/// Plugins call `command` and `async_status` with names that no playbook uses.
fn in_our_terms(module: &'static Module, arguments: &Map, ignores_unknown: bool) -> (&'static Module, Map) {
    let (mut module, mut ours) = (module, arguments.clone());
    ours.remove("_async_dir");
    if module.takes_command_line() {
        if let Some(line) = ours.remove(RAW_PARAMETERS) {
            ours.insert("cmd", line);
        }
        if ours.remove("_uses_shell").is_some_and(|uses| uses.is_truthy()) {
            module = catalog::builtin("shell");
        }
    }
    if ignores_unknown && module.spec.rest.is_empty() {
        ours = ours.into_iter().filter(|(name, _)| module.arg(&name.to_string()).is_some()).collect();
    }
    (module, ours)
}
