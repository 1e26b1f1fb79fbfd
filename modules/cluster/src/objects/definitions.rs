//! A task's objects: its definitions, completed by its other arguments.

use hostwright_core_modules::driver::kinds::QueryModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::net::download;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::checksum;
use hostwright_host::{Context, expand};
use hostwright_proto::{self as proto, ChecksumAlgorithm};
use serde_json::{Value, json};

use crate::Clusters;
use crate::json::{self, items, slot, text};

impl QueryModule<Clusters> for proto::K8sSource {
    type Returns = proto::K8sSourceResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let path = expand::path(self.src(), context.environment);
        let content = match download::is_url(self.src()) {
            true => download::read(self.src(), true, context)?,
            false => std::fs::read(&path).cannot("read", &path)?,
        };
        let wrong = |_| format!("{} is not UTF-8 text", download::without_credentials(self.src()));
        report.returns.text = Some(String::from_utf8(content).map_err(wrong)?);
        Ok(())
    }
}

/// The object that the arguments alone name.
pub(super) fn named(name: &Option<proto::ObjectName>) -> Result<Value> {
    complete(json!({}), name)
}

/// With no definitions, it is the one object that the arguments name.
pub(super) fn all(
    given: &Option<proto::Definitions>,
    name: &Option<proto::ObjectName>,
    context: &Context,
) -> Result<Vec<Value>> {
    let documents = match given.as_ref().map(|given| (&given.objects, &given.objects_blob)) {
        Some((Some(text), _)) => json::parse(text)?,
        Some((_, Some(blob))) => {
            let mut bytes = Vec::new();
            context.link.fetch(blob, &mut bytes).cannot("get", "the definitions")?;
            json::parse(str::from_utf8(&bytes).map_err(|_| "the definitions are not UTF-8 text")?)?
        }
        _ => return Ok(vec![named(name)?]),
    };
    let mut objects = Vec::new();
    for document in items(&documents) {
        let kind = document["kind"].as_str().or(name.as_ref().and_then(|name| name.kind.as_deref()));
        let Some((kind, members)) = kind.and_then(|kind| kind.strip_suffix("List")).zip(document.get("items")) else {
            objects.push(complete(document.clone(), name)?);
            continue;
        };
        for mut member in items(members).iter().cloned() {
            fill(&mut member, &["kind"], kind);
            fill(&mut member, &["apiVersion"], text(&document["apiVersion"]));
            objects.push(complete(member, name)?);
        }
    }
    Ok(objects)
}

pub(super) fn fill(object: &mut Value, path: &[&str], value: &str) {
    let is_missing = path.iter().fold(&*object, |inner, key| &inner[key]).is_null();
    if object.is_object() && is_missing && !value.is_empty() {
        *slot(object, path) = value.into();
    }
}

fn complete(mut object: Value, name: &Option<proto::ObjectName>) -> Result<Value> {
    let name = name.clone().unwrap_or_default();
    fill(&mut object, &["apiVersion"], name.api_version());
    fill(&mut object, &["kind"], name.kind());
    fill(&mut object, &["metadata", "name"], name.name());
    fill(&mut object, &["metadata", "namespace"], name.namespace());
    if text(&object["kind"]).is_empty() {
        refuse!("an object must be a mapping with a `kind`, or the task must give one");
    }
    for key in ["name", "namespace"] {
        let value = &object["metadata"][key];
        // In a URL, these would name something else: all objects, or the namespace itself.
        if !(value.is_null() || value.is_string()) || [".", ".."].contains(&text(value)) || text(value).contains('/') {
            refuse!("{value} cannot be the {key} of a {}: it must be text, with no slash", text(&object["kind"]));
        }
    }
    Ok(object)
}

/// Ends a ConfigMap's or Secret's name with a hash of its content, as kubernetes.core does.
pub(super) fn append_hash(object: &mut Value) {
    let name = text(&object["metadata"]["name"]).to_owned();
    let mut hashed = json!({"data": object.get("data").unwrap_or(&"".into()), "kind": object["kind"], "name": name});
    match text(&object["kind"]) {
        "ConfigMap" => {}
        "Secret" => hashed["type"] = text(&object["type"]).into(),
        _ => return,
    }
    hashed.sort_all_objects();
    let escape = |unit: u16| {
        char::from_u32(unit.into()).filter(char::is_ascii).map_or_else(|| format!("\\u{unit:04x}"), Into::into)
    };
    let digest = checksum::of_bytes(
        String::from_iter(hashed.to_string().encode_utf16().map(escape)).as_bytes(),
        ChecksumAlgorithm::Sha256,
    );
    // No vowels, nor digits that look like them, so that it spells no word.
    let letters = digest
        .chars()
        .take(10)
        .map(|digit| "013ae".find(digit).and_then(|at| "ghkmt".chars().nth(at)).unwrap_or(digit));
    *slot(object, &["metadata", "name"]) = format!("{name}-{}", String::from_iter(letters)).into();
}
