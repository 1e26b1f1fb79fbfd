//! Sends a module's payload and arguments to its host.

use hostwright_common::config::Setting;
use hostwright_engine::{Connection, Context, Directive, Performed, Request, Status, TaskResult};
use hostwright_lang::{Error, Map, Result, Value, json};
use hostwright_playbook::vars::Update;
use hostwright_proto::bridged::Style;
use hostwright_proto::{self as proto, Bridged, request, task};
use hostwright_python::{HostSettings, Packed, Packing, Resolved};
use hostwright_transport::{Content, Offer};

const DISCOVERED: &str = "discovered_interpreter_python";

/// A module may go by the name that it was `called`, to serve an old alias.
pub(super) async fn run(
    context: &Context<'_>,
    (module, called): (&Resolved, &str),
    arguments: &Map,
    ignores_unknown: bool,
) -> Performed {
    let (python, name) = (&context.project().python, module.name());
    let file =
        module.module_file.as_deref().ok_or_else(|| Error::new(format!("{name} is only an action, and no module")))?;
    let (packed, settings) = (python.pack(name, file)?, python.host_settings()?);
    if context.is_preview()? && !packed.knows_check_mode {
        let msg = format!("{file} never reads _ansible_check_mode, so it cannot be previewed");
        return Ok(TaskResult { status: Status::Declined, ..TaskResult::of([("msg", msg)]) });
    }
    let connection = Connection::of(context)?;
    let all = with_added(context, &connection, &settings, (called, arguments), ignores_unknown)?;
    let (mut task, offer) = task_for(&packed, file, &all)?;
    task.interpreters = interpreters(&connection, &packed, &settings, file)?;
    let discovers = task.interpreters.len() > 1;

    let offer = if context.is_async()? { send_ahead(context, &connection, &task, &offer).await? } else { offer };
    let mut result = context.run_over(&connection, Request::new(task::Module::Bridged(task), offer)).await?;
    if result.status == Status::Failed {
        result.error = explain(&result, file, &packed);
    }
    if discovers && !context.facts_of_target().contains_key(DISCOVERED) {
        note_discovery(context, &mut result);
    }
    Ok(result)
}

/// A job cannot ask for its payload, so the agent gets that first. Returns what is left to offer.
async fn send_ahead(
    context: &Context<'_>,
    connection: &Connection<'_>,
    task: &Bridged,
    offer: &Offer,
) -> std::result::Result<Offer, hostwright_engine::Stop> {
    let only_payload = Bridged { payload: task.payload.clone(), ..Bridged::default() };
    let run = proto::Run { task: Some(only_payload.into_task()), preview: true, ..proto::Run::default() };
    let outcome = context.send(connection, request::Kind::Run(run), offer).await?.into_outcome()?;
    if outcome.failed { Err(Error::new(outcome.msg()).into()) } else { Ok(Offer::new()) }
}

/// The arguments, with those by which Ansible tells every module about its task.
fn with_added(
    context: &Context,
    connection: &Connection,
    settings: &HostSettings,
    (name, arguments): (&str, &Map),
    ignores_unknown: bool,
) -> Result<Map> {
    // A module writes its arguments to the host's log, and does not know our secrets.
    let holds_secret = context.screen().has_secret(Value::from(arguments.clone()).to_string().as_bytes());
    let is_unlogged = settings.added_arguments.get("_ansible_no_log").is_some_and(Value::is_truthy);
    let ours = [
        ("_ansible_check_mode", Some(context.is_preview()?.into())),
        ("_ansible_diff", Some(context.shows_diff()?.into())),
        ("_ansible_no_log", Some((context.no_log() || holds_secret || is_unlogged).into())),
        ("_ansible_verbosity", context.config().number(Setting::Verbosity).map(Value::from)),
        ("_ansible_module_name", Some(name.into())),
        ("_ansible_ignore_unknown_opts", Some(ignores_unknown.into())),
        ("_ansible_shell_executable", connection.shell()?.map(Value::from)),
        ("_ansible_remote_tmp", connection.remote_tmp()?.map(Value::from)),
        ("_ansible_syslog_facility", connection.variable("ansible_syslog_facility")?),
    ];
    let mut all = arguments.clone();
    all.extend(settings.added_arguments.clone());
    let known = ours.into_iter().filter(|(name, _)| settings.added_arguments.contains_key(name));
    all.extend(known.filter_map(|(name, value)| Some((name, value?))));
    Ok(all)
}

fn task_for(packed: &Packed, file: &str, arguments: &Map) -> Result<(Bridged, Offer)> {
    let as_json = |value: Value| Ok::<_, Error>(json::with_surrogates(&json::dump(&value, None, false)?));
    let plain = || as_json(arguments.clone().into());
    let path = hostwright_ostext::to_path(file);
    let mut task =
        Bridged { name: path.file_name().map(hostwright_ostext::from_os).unwrap_or_default(), ..Default::default() };
    let mut content = Content::File(path);
    let (style, text) = match &packed.packing {
        Packing::Archive { zip, name, profile } => {
            (task.name, task.profile) = (name.clone(), profile.clone());
            content = Content::Memory(bytes::Bytes::from_owner(zip.clone()));
            (Style::Archive, as_json(Value::map([("ANSIBLE_MODULE_ARGS", arguments.clone())]))?)
        }
        Packing::Binary | Packing::WantsJson => (Style::Program, plain()?),
        Packing::Spliced => (Style::Spliced, inside_quotes(&plain()?)),
        Packing::WantsPairs => (Style::Program, as_pairs(arguments)?),
    };
    let blob = content.blob().map_err(|error| Error::new(format!("cannot read {file}: {error}")))?;
    let offer = Offer::from_iter([(blob.sha256.clone(), content)]);
    Ok((Bridged { payload: Some(blob), style: style.into(), arguments: Some(text), ..task }, offer))
}

/// The same JSON, without what would end the script's own quotes or be expanded between them.
fn inside_quotes(json: &str) -> String {
    json.replace('\'', "\\u0027").replace('$', "\\u0024").replace('`', "\\u0060")
}

/// Such a script often has its shell run this text.
fn as_pairs(arguments: &Map) -> Result<String> {
    let mut text = String::new();
    for (name, value) in arguments {
        let name = name.to_string();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err(Error::new(format!("{name:?} cannot be the name of an argument in `name=value` text")));
        }
        text += &format!("{name}={} ", shell_words::quote(&value.to_string()));
    }
    Ok(text)
}

/// A variable such as `ansible_perl_interpreter` overrides the module's first line. Only `python` is discovered.
fn interpreters(connection: &Connection, packed: &Packed, settings: &HostSettings, file: &str) -> Result<Vec<String>> {
    let shebang = match (&packed.packing, packed.shebang.as_deref().filter(|line| !line.is_empty())) {
        (Packing::Binary, _) => return Ok(Vec::new()),
        (_, Some(shebang)) => shebang,
        (Packing::Archive { .. }, None) => "python",
        (_, None) => return Err(Error::new(format!("{file} names no interpreter")).hint("start it with a `#!` line")),
    };
    let (program, options) = shebang.split_once(char::is_whitespace).unwrap_or((shebang, ""));
    let name = interpreter_name(shebang);
    let chosen = connection.variable(&format!("ansible_{name}_interpreter"))?.map(|chosen| chosen.to_string());
    let programs = match chosen {
        _ if name != "python" => vec![chosen.unwrap_or_else(|| program.into())],
        Some(chosen) if !chosen.starts_with("auto") => vec![chosen],
        None if !settings.interpreter.starts_with("auto") => vec![settings.interpreter.clone()],
        _ => match connection.variable("ansible_interpreter_python_fallback")? {
            Some(given) => hostwright_catalog::coerce::list(&given)?.iter().map(Value::to_string).collect(),
            None => settings.candidates.clone(),
        },
    };
    Ok(programs.iter().map(|program| format!("{program} {options}").trim().to_owned()).collect())
}

fn interpreter_name(shebang: &str) -> &str {
    shebang.split_whitespace().next().and_then(|program| program.rsplit('/').next()).unwrap_or_default()
}

fn note_discovery(context: &Context, result: &mut TaskResult) {
    let Some(interpreter) = result.interpreter.clone() else { return };
    let mut facts = result.values.get("ansible_facts").and_then(Value::as_map).cloned().unwrap_or_default();
    if !context.is_delegated() {
        facts.insert(DISCOVERED, interpreter.as_str());
        result.values.insert("ansible_facts", facts);
    }
    let discovered = Map::from_iter([(DISCOVERED, interpreter)]);
    result.directives.push(Directive::Learn(context.delegate().cloned(), Update::Facts(discovered.into())));
}

/// For a failure that is not the module's own verdict on its task.
fn explain(result: &TaskResult, file: &str, packed: &Packed) -> Option<Error> {
    let msg = result.values.get("msg")?.to_string();
    let between = |start: &str, end: &[char]| msg.split_once(start)?.1.split(end).next();
    let library =
        between("No module named '", &['\'', '.']).or_else(|| between("required Python library (", &[')', ' ', '>']));
    let hint = match (library, &result.interpreter) {
        (Some(library), Some(python)) => {
            format!("install it on the host, by its package or with `{python} -m pip install {library}`")
        }
        (_, None) if msg.contains("interpreter") || msg.contains("no Python") => {
            let name = interpreter_name(packed.shebang.as_deref().unwrap_or("python"));
            let example = if name == "python" { ", as with `package: name=python3`" } else { "" };
            format!("install it on the host{example}, or set ansible_{name}_interpreter")
        }
        _ if result.values.get("module_stderr").is_some_and(|text| text.to_string().contains("Traceback")) => {
            "the module has crashed; run with -v to see its traceback".into()
        }
        _ if result.values.contains_key("module_stderr") && result.values.contains_key("module_stdout") => {
            "a module must print one JSON object; run with -v to see all that it printed".into()
        }
        _ => return None,
    };
    Some(Error::new(format!("{file}: {msg}")).hint(hint))
}
