//! `image`, `image_info` and `server_action` of openstack.cloud, over the `openstack` program.

use std::time::{Duration, Instant};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, Environment, Intent, expand, wait};
use hostwright_proto::openstack_image::State;
use hostwright_proto::openstack_server_action::Action;
use hostwright_proto::{self as proto, OpenstackAccess};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, QueryModule, StateModule};
use crate::driver::report::Report;

const UNCOVERED: Healing = Healing::Uncovered("it talks to a cloud");
type Told = Report<proto::OpenstackResult>;

/// A line of `image list`.
#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "Name")]
    name: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Image {
    id: String,
    min_disk: Option<i64>,
    min_ram: Option<i64>,
    protected: Option<bool>,
    visibility: Option<String>,
    tags: Option<Vec<String>>,
    properties: Map<String, Value>,
    /// All that the client shows, for the result.
    #[serde(skip)]
    shown: Value,
}

#[derive(Deserialize)]
pub struct Server {
    id: String,
    status: String,
}

/// Credentials go in variables.
fn openstack<'a>(access: &Option<OpenstackAccess>, context: &Context<'a>) -> Result<Program<'a>> {
    let given = access.clone().unwrap_or_default();
    let program =
        Program::tool("openstack", context)?.args((given.validate_certs == Some(false)).then_some("--insecure"));
    let named = [
        ("cloud", &given.cloud),
        ("auth_type", &given.auth_type),
        ("region_name", &given.region_name),
        ("interface", &given.interface),
        ("cacert", &given.ca_cert),
        ("cert", &given.client_cert),
        ("key", &given.client_key),
    ];
    let named = named.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let all = named.chain(given.auth.iter().map(|(name, value)| (name.as_str(), value)));
    Ok(all.fold(program, |program, (name, value)| program.env(&format!("OS_{}", name.to_uppercase()), value)))
}

/// `words` is a command such as `image show`.
fn ask<T: DeserializeOwned>(
    access: &Option<OpenstackAccess>,
    words: &str,
    subject: Option<&str>,
    context: &Context,
) -> Result<T> {
    let program = openstack(access, context)?.args(words.split(' ')).arg("--format=json");
    let said = program.args(subject.into_iter().flat_map(|subject| ["--", subject])).check()?.stdout;
    serde_json::from_str(&said)
        .map_err(|error| format!("cannot read the answer to `openstack {words}`: {error}").into())
}

fn image(access: &Option<OpenstackAccess>, id: &str, context: &Context) -> Result<Image> {
    let mut fields: Map<String, Value> = ask(access, "image show", Some(id), context)?;
    // The collection's names for them.
    for (theirs, ours) in [("is_protected", "protected"), ("owner_id", "owner")] {
        fields.insert(theirs.into(), fields.get(ours).cloned().unwrap_or_default());
    }
    fields.entry("properties").or_insert_with(|| Map::new().into());
    let shown = Value::Object(fields);
    let image = Image::deserialize(&shown).map_err(|error| format!("cannot read the image {id}: {error}"))?;
    Ok(Image { shown, ..image })
}

fn images(access: &Option<OpenstackAccess>, is_wanted: &dyn Fn(&str) -> bool, context: &Context) -> Result<Vec<Image>> {
    let mut listed: Vec<Listed> = ask(access, "image list", None, context)?;
    listed.retain(|row| is_wanted(&row.id) || row.name.as_deref().is_some_and(is_wanted));
    listed.iter().map(|row| image(access, &row.id, context)).collect()
}

fn returned(value: &Value) -> Option<proto::Json> {
    Some(proto::Json { text: value.to_string() })
}

impl QueryModule for proto::OpenstackImageInfo {
    type Returns = proto::OpenstackResult;

    fn read(&self, context: &Context, report: &mut Told) -> Result<()> {
        let is_wanted = |name: &str| {
            self.name.as_ref().is_none_or(|wanted| wanted == name || hostwright_pyregex::fnmatch(wanted, name))
        };
        let filters = match self.filters.as_ref().map(|given| serde_json::from_str(&given.text)) {
            None => Value::Null,
            Some(Ok(filters @ (Value::Object(_) | Value::Null))) => filters,
            Some(_) => refuse!("`filters` must be a mapping"),
        };
        let fits = |image: &Value| {
            filters
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| image[key] == *value || image["properties"][key] == *value)
        };
        report.returns.images = returned(
            &images(&self.access, &is_wanted, context)?.into_iter().map(|image| image.shown).filter(fits).collect(),
        );
        Ok(())
    }
}

/// The arguments of one `openstack` command.
type Words = Vec<String>;

/// The flags for what the image lacks.
fn settings(task: &proto::OpenstackImage, image: &Image) -> Words {
    let mut flags = Vec::new();
    for (flag, wanted, own) in [("min-disk", task.min_disk, image.min_disk), ("min-ram", task.min_ram, image.min_ram)] {
        if let Some(size) = wanted
            && own != wanted
        {
            flags.push(format!("--{flag}={size}"));
        }
    }
    if let Some(protects) = task.is_protected
        && image.protected != Some(protects)
    {
        flags.push(if protects { "--protected" } else { "--unprotected" }.into());
    }
    if let Some(visibility) = &task.visibility
        && image.visibility != task.visibility
    {
        flags.push(format!("--{visibility}"));
    }
    for (key, wanted) in &task.properties {
        let has_it = match image.properties.get(key) {
            None | Some(Value::Null) => false,
            Some(Value::String(text)) => text == wanted,
            Some(other) => other.to_string().eq_ignore_ascii_case(wanted),
        };
        if !has_it {
            flags.push(format!("--property={key}={wanted}"));
        }
    }
    let lacking = task.tags.iter().filter(|tag| !image.tags.iter().flatten().any(|own| own == *tag));
    flags.extend(lacking.map(|tag| format!("--tag={tag}")));
    flags
}

impl StateModule for proto::OpenstackImage {
    type Observed = Vec<Image>;
    type Change = Words;
    type Returns = proto::OpenstackResult;

    fn observe(&self, context: &Context) -> Result<Vec<Image>> {
        images(&self.access, &|name| name == self.name(), context)
    }

    fn decide(&self, seen: &Vec<Image>, _: &mut Told) -> Result<Vec<Words>> {
        if self
            .visibility
            .as_deref()
            .is_some_and(|given| !["public", "private", "shared", "community"].contains(&given))
        {
            refuse!("`visibility` is public, private, shared or community");
        }
        let (verb, flags, subject) = match (&seen[..], self.state()) {
            ([], State::Absent) => return Ok(Vec::new()),
            ([], _) => {
                let formats = [
                    format!("--disk-format={}", self.disk_format()),
                    format!("--container-format={}", self.container_format()),
                ];
                ("create", [settings(self, &Image::default()), formats.into()].concat(), self.name())
            }
            ([image], State::Absent) => ("delete", Vec::new(), image.id.as_str()),
            ([image], _) if settings(self, image).is_empty() => return Ok(Vec::new()),
            ([image], _) => ("set", settings(self, image), image.id.as_str()),
            (many, _) => refuse!("{} images are named {}: give the id of one as `name`", many.len(), self.name()),
        };
        Ok(vec![[vec![verb.into()], flags, vec!["--".into(), subject.into()]].concat()])
    }

    fn effects(&self, words: &Words, seen: &Vec<Image>, _: &Context) -> Vec<Effect> {
        let claim = resource("OpenStack image", self.name());
        let effect = if self.state() == State::Absent {
            Effect::delete(claim)
        } else {
            Effect::create_or_update(!seen.is_empty(), claim)
        };
        vec![effect.shown_as_text(format!("openstack image {}", words.join(" ")))]
    }

    fn apply(&self, words: &Words, door: &Door, _: &mut Told) -> Result<()> {
        let (verb, rest) = words.split_at(1);
        let mut program = openstack(&self.access, door)?.arg("image").args(verb);
        if let Some(path) = &self.filename
            && verb == ["create"]
        {
            program = program.arg(format!("--file={}", expand::text(path, door.environment)));
        }
        program.args(rest).check().map(drop)
    }

    fn describe(&self, seen: &Vec<Image>, context: &Context, report: &mut Told) {
        let fresh = (report.changed() && context.intent == Intent::Apply).then(|| {
            self.observe(context).unwrap_or_else(|failure| {
                report.warnings.push(format!("the image cannot be read back: {}", failure.msg));
                Vec::new()
            })
        });
        report.returns.image = fresh.as_ref().unwrap_or(seen).first().and_then(|image| returned(&image.shown));
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable for proto::OpenstackImage {
    fn healing(&self) -> Healing {
        UNCOVERED
    }
}

/// An action's command, and the start of the status that it leads to.
fn meaning(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Start | Action::Unspecified => ("start", "ACTIVE"),
        Action::Stop => ("stop", "SHUTOFF"),
        Action::Pause => ("pause", "PAUSED"),
        Action::Unpause => ("unpause", "ACTIVE"),
        Action::Suspend => ("suspend", "SUSPENDED"),
        Action::Resume => ("resume", "ACTIVE"),
        Action::Shelve => ("shelve", "SHELVED"),
        Action::Unshelve => ("unshelve", "ACTIVE"),
        Action::RebootSoft => ("reboot --soft", "ACTIVE"),
        Action::RebootHard => ("reboot --hard", "ACTIVE"),
    }
}

impl StateModule for proto::OpenstackServerAction {
    type Observed = Server;
    /// The server's id.
    type Change = String;
    type Returns = proto::OpenstackResult;

    fn observe(&self, context: &Context) -> Result<Server> {
        ask(&self.access, "server show", Some(self.name()), context)
    }

    fn decide(&self, server: &Server, _: &mut Told) -> Result<Vec<String>> {
        let (command, goal) = meaning(self.action());
        let is_there = server.status.starts_with(goal) && !command.starts_with("reboot");
        Ok(if is_there { Vec::new() } else { vec![server.id.clone()] })
    }

    fn effects(&self, _: &String, server: &Server, _: &Context) -> Vec<Effect> {
        let claim = resource("OpenStack server", self.name());
        vec![match self.action() {
            Action::RebootSoft | Action::RebootHard => Effect::restart(claim),
            action => Effect::update(claim).was("status", &server.status).becomes("status", meaning(action).1),
        }]
    }

    fn apply(&self, id: &String, door: &Door, _: &mut Told) -> Result<()> {
        let ((command, goal), start) = (meaning(self.action()), Instant::now());
        openstack(&self.access, door)?.arg("server").args(command.split(' ')).args(["--", id]).check()?;
        let Some(limit) = self.access.as_ref().filter(|given| given.wait()).map(|given| wait::seconds(given.timeout()))
        else {
            return Ok(());
        };
        loop {
            match ask::<Server>(&self.access, "server show", Some(id), door)?.status {
                status if status.starts_with(goal) => return Ok(()),
                status if status == "ERROR" || start.elapsed() > limit => {
                    refuse!("the server {} is {status}, not {goal}", self.name())
                }
                _ => wait::sleep(Duration::from_secs(2), door)?,
            }
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable for proto::OpenstackServerAction {
    fn healing(&self) -> Healing {
        UNCOVERED
    }
}
