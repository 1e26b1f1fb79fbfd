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
use serde_json::Value;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, QueryModule, StateModule};
use crate::driver::report::Report;

const UNCOVERED: Healing = Healing::Uncovered("it talks to a cloud");
type Told = Report<proto::OpenstackResult>;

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
fn ask(access: &Option<OpenstackAccess>, words: &str, subject: Option<&str>, context: &Context) -> Result<Value> {
    let program = openstack(access, context)?.args(words.split(' ')).arg("--format=json");
    let said = program.args(subject.into_iter().flat_map(|subject| ["--", subject])).check()?.stdout;
    serde_json::from_str(&said).map_err(|error| format!("openstack gave no JSON: {error}").into())
}

fn images(access: &Option<OpenstackAccess>, is_wanted: &dyn Fn(&str) -> bool, context: &Context) -> Result<Vec<Value>> {
    let listed = ask(access, "image list", None, context)?;
    let rows = listed.as_array().ok_or("openstack gave no list of images")?;
    let wanted = rows.iter().filter(|row| ["ID", "Name"].iter().filter_map(|key| row[key].as_str()).any(is_wanted));
    let show = |row: &Value| {
        let mut image = ask(access, "image show", Some(row["ID"].as_str().unwrap_or_default()), context)?;
        if let Some(fields) = image.as_object_mut() {
            // The collection's names for them.
            for (theirs, ours) in [("is_protected", "protected"), ("owner_id", "owner")] {
                fields.insert(theirs.into(), fields.get(ours).cloned().unwrap_or_default());
            }
            fields.entry("properties").or_insert_with(|| serde_json::json!({}));
        }
        Ok(image)
    };
    wanted.map(show).collect()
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
        report.returns.images =
            returned(&images(&self.access, &is_wanted, context)?.into_iter().filter(fits).collect());
        Ok(())
    }
}

/// The arguments of one `openstack` command.
type Words = Vec<String>;

/// The flags for what the image lacks. Null lacks everything.
fn settings(task: &proto::OpenstackImage, image: &Value) -> Words {
    let sizes = [("min_disk", task.min_disk), ("min_ram", task.min_ram)]
        .into_iter()
        .filter_map(|(key, size)| Some((key, size?)));
    let mut flags = Vec::from_iter(
        sizes
            .filter(|(key, size)| image[key] != *size)
            .map(|(key, size)| format!("--{}={size}", key.replace('_', "-"))),
    );
    flags.extend(
        task.is_protected
            .filter(|wanted| image["protected"] != *wanted)
            .map(|on| if on { "--protected" } else { "--unprotected" }.into()),
    );
    flags.extend(
        task.visibility.iter().filter(|wanted| image["visibility"] != **wanted).map(|wanted| format!("--{wanted}")),
    );
    let has = |key: &str, wanted: &str| match &image["properties"][key] {
        Value::String(text) => text == wanted,
        other => !other.is_null() && other.to_string().eq_ignore_ascii_case(wanted),
    };
    flags.extend(
        task.properties
            .iter()
            .filter(|(key, value)| !has(key, value))
            .map(|(key, value)| format!("--property={key}={value}")),
    );
    let has_tag = |tag: &String| image["tags"].as_array().is_some_and(|tags| tags.iter().any(|own| own == tag));
    flags.into_iter().chain(task.tags.iter().filter(|tag| !has_tag(tag)).map(|tag| format!("--tag={tag}"))).collect()
}

impl StateModule for proto::OpenstackImage {
    type Observed = Vec<Value>;
    type Change = Words;
    type Returns = proto::OpenstackResult;

    fn observe(&self, context: &Context) -> Result<Vec<Value>> {
        images(&self.access, &|name| name == self.name(), context)
    }

    fn decide(&self, seen: &Vec<Value>, _: &mut Told) -> Result<Vec<Words>> {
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
                ("create", [settings(self, &Value::Null), formats.into()].concat(), self.name())
            }
            ([image], State::Absent) => ("delete", Vec::new(), image["id"].as_str().unwrap_or_default()),
            ([image], _) if settings(self, image).is_empty() => return Ok(Vec::new()),
            ([image], _) => ("set", settings(self, image), image["id"].as_str().unwrap_or_default()),
            (many, _) => refuse!("{} images are named {}: give the id of one as `name`", many.len(), self.name()),
        };
        Ok(vec![[vec![verb.into()], flags, vec!["--".into(), subject.into()]].concat()])
    }

    fn effects(&self, words: &Words, seen: &Vec<Value>, _: &Context) -> Vec<Effect> {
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
        let file = self
            .filename
            .iter()
            .filter(|_| verb == ["create"])
            .map(|path| format!("--file={}", expand::text(path, door.environment)));
        openstack(&self.access, door)?.arg("image").args(verb).args(file).args(rest).check().map(drop)
    }

    fn describe(&self, seen: &Vec<Value>, context: &Context, report: &mut Told) {
        let fresh = (report.changed() && context.intent == Intent::Apply).then(|| {
            self.observe(context).unwrap_or_else(|failure| {
                report.warnings.push(format!("the image cannot be read back: {}", failure.msg));
                Vec::new()
            })
        });
        report.returns.image = fresh.as_ref().unwrap_or(seen).first().and_then(returned);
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
    type Observed = Value;
    /// The server's id.
    type Change = String;
    type Returns = proto::OpenstackResult;

    fn observe(&self, context: &Context) -> Result<Value> {
        ask(&self.access, "server show", Some(self.name()), context)
    }

    fn decide(&self, server: &Value, _: &mut Told) -> Result<Vec<String>> {
        let (command, goal) = meaning(self.action());
        let is_there =
            server["status"].as_str().is_some_and(|status| status.starts_with(goal)) && !command.starts_with("reboot");
        let id = server["id"].as_str().ok_or("openstack gave no id for the server")?;
        Ok(Vec::from_iter((!is_there).then(|| id.into())))
    }

    fn effects(&self, _: &String, server: &Value, _: &Context) -> Vec<Effect> {
        let claim = resource("OpenStack server", self.name());
        vec![match self.action() {
            Action::RebootSoft | Action::RebootHard => Effect::restart(claim),
            action => Effect::update(claim)
                .was_if_known("status", server["status"].as_str())
                .becomes("status", meaning(action).1),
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
            match ask(&self.access, "server show", Some(id), door)?["status"].as_str().unwrap_or_default() {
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
