//! Reads a `.gitlab-ci.yml` as GitLab does: includes with their inputs, `extends`, `default` and `rules`.
//! It panics on what it does not know.

use std::collections::BTreeMap;
use std::path::Path;

use hostwright_lang::{json, yaml};
use serde_json::{Map, Value};

use super::tests_path;

const GLOBAL_KEYWORDS: [&str; 5] = ["default", "include", "stages", "variables", "workflow"];
const DEFAULT_STAGES: [&str; 3] = ["build", "test", "deploy"];

pub(super) type Variables = BTreeMap<String, String>;

pub(super) struct Config(Value);

impl Config {
    pub(super) fn read(repository: &Path) -> Self {
        let config = Self(read(repository, &repository.join(".gitlab-ci.yml"), &Value::Null));
        let stages = config.0.get("stages").map_or(DEFAULT_STAGES.map(String::from).into(), texts);
        for name in config.job_names() {
            let job = config.job(name);
            let stage = job.get("stage").map_or("test".into(), text);
            assert!(stages.contains(&stage) || stage.starts_with('.'), "{name}: there is no stage {stage}");
            let needs = job["needs"].as_array().into_iter().flatten().map(|need| text(need.get("job").unwrap_or(need)));
            for need in needs.chain(texts(&job["dependencies"])) {
                assert!(config.job_names().any(|other| other == need), "{name} needs {need}, which does not exist");
            }
        }
        config
    }

    pub(super) fn job_names(&self) -> impl Iterator<Item = &str> {
        let names = self.0.as_object().unwrap().keys().map(String::as_str);
        names.filter(|name| !name.starts_with('.') && !GLOBAL_KEYWORDS.contains(name))
    }

    /// With what it extends, the defaults and the global variables.
    pub(super) fn job(&self, name: &str) -> Value {
        let mut job = self.extended(name);
        assert!(["inherit", "only", "except", "parallel"].iter().all(|key| job.get(key).is_none()), "{name}: {job}");
        for (keyword, value) in self.0["default"].as_object().into_iter().flatten() {
            job.as_object_mut().unwrap().entry(keyword).or_insert(value.clone());
        }
        let own = job["variables"].as_object().cloned();
        let variables = [self.0["variables"].as_object().cloned(), own].into_iter().flatten().flatten();
        job["variables"] = variables.collect::<Map<_, _>>().into();
        job
    }

    fn extended(&self, name: &str) -> Value {
        let own = self.0.get(name).unwrap_or_else(|| panic!("there is no job {name}"));
        let mut job = Value::Null;
        texts(&own["extends"]).iter().for_each(|parent| merge(&mut job, self.extended(parent)));
        merge(&mut job, own.clone());
        job
    }

    /// The job's `when`, if a pipeline with these variables has the job.
    pub(super) fn when(&self, job: &Value, variables: &Variables) -> Option<String> {
        let decide = |holder: &Value| {
            let usual = holder.get("when").map_or("on_success".into(), text);
            let Some(rules) = holder["rules"].as_array() else { return Some(usual) };
            let rule = rules.iter().find(|rule| rule.get("if").is_none_or(|test| holds(&text(test), variables)))?;
            Some(rule.get("when").map_or(usual, text)).filter(|when| when != "never")
        };
        // Such a job has GitLab's default, `only: [branches, tags]`.
        let has_no_rules = job["rules"].is_null() && self.0["workflow"]["rules"].is_null();
        if has_no_rules && variables["CI_PIPELINE_SOURCE"] == "merge_request_event" {
            return None;
        }
        decide(&self.0["workflow"]).and(decide(job))
    }
}

fn read(repository: &Path, file: &Path, inputs: &Value) -> Value {
    let source = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let to_json = |document| serde_json::from_str(&json::dump(&document, None, false).unwrap()).unwrap();
    let mut documents: Vec<Value> = yaml::load_all(&source).unwrap().into_iter().map(to_json).collect();
    let mut own = documents.pop().unwrap();
    if let Some(header) = documents.pop() {
        own = filled(own, &settled(&header["spec"]["inputs"], inputs));
    }
    let mut whole = Value::Null;
    for include in one_or_many(&own["include"]) {
        // A component or another project's file can only be hostwright's own.
        let component = include["component"].as_str().map(|address| address.split('@').next().unwrap());
        let path = match component {
            Some(address) => format!("templates/{}.yml", address.rsplit('/').next().unwrap()),
            None => text(include.get("local").or(include.get("file")).unwrap_or(include)),
        };
        let path = path.trim_start_matches('/');
        let file = Some(repository.join(path)).filter(|file| file.exists());
        let file = file.unwrap_or_else(|| tests_path(&format!("../{path}")).into());
        merge(&mut whole, read(repository, &file, &include["inputs"]));
    }
    merge(&mut whole, own);
    whole
}

fn settled(declared: &Value, given: &Value) -> Variables {
    for name in given.as_object().into_iter().flat_map(Map::keys) {
        assert!(declared.get(name).is_some(), "there is no input {name}");
    }
    let settle = |(name, spec): (&String, &Value)| {
        let value = given.get(name).or(spec.get("default")).unwrap_or_else(|| panic!("the input {name} is missing"));
        assert!(if spec["type"] == "boolean" { value.is_boolean() } else { value.is_string() }, "{name} is {value}");
        (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    declared.as_object().unwrap().iter().map(settle).collect()
}

fn filled(node: Value, inputs: &Variables) -> Value {
    let fill = |text: &str| {
        let mut pieces = text.split("$[[ inputs.");
        let first = pieces.next().unwrap().to_owned();
        pieces.map(|piece| piece.split_once(" ]]").unwrap()).fold(first, |all, (name, rest)| all + &inputs[name] + rest)
    };
    match node {
        Value::String(text) => fill(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| filled(item, inputs)).collect(),
        Value::Object(entries) => entries.into_iter().map(|(key, value)| (fill(&key), filled(value, inputs))).collect(),
        other => other,
    }
}

/// Mappings merge, and anything else is replaced.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

/// `==`, `!=`, `&&`, `||` and a bare variable.
fn holds(test: &str, variables: &Variables) -> bool {
    let value = |word: &str| match word.trim() {
        "null" => None,
        word if word.starts_with(['"', '\'']) && word.ends_with(['"', '\'']) => {
            Some(word[1..word.len() - 1].to_owned())
        }
        word => {
            let name = word.strip_prefix('$').filter(|name| name.chars().all(is_in_name));
            variables.get(name.unwrap_or_else(|| panic!("cannot evaluate the rule {test}"))).cloned()
        }
    };
    let compare = |term: &str| match (term.split_once("=="), term.split_once("!=")) {
        (Some((left, right)), _) => value(left) == value(right),
        (_, Some((left, right))) => value(left) != value(right),
        _ => value(term).is_some_and(|text| !text.is_empty()),
    };
    test.split("||").any(|terms| terms.split("&&").all(compare))
}

/// Replaces `$NAME` and `${NAME}`. `$$` is a dollar.
pub(super) fn expand(text: &str, variables: &Variables) -> String {
    let Some((before, rest)) = text.split_once('$') else { return text.to_owned() };
    let (name, rest) = match rest.strip_prefix('{') {
        Some(inside) => inside.split_once('}').unwrap(),
        None => rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len())),
    };
    match name {
        "" => format!("{before}${}", expand(rest.strip_prefix('$').unwrap_or(rest), variables)),
        _ => format!("{before}{}{}", variables.get(name).map_or("", String::as_str), expand(rest, variables)),
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn one_or_many(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(one_or_many).collect(),
        one => vec![one],
    }
}

pub(super) fn texts(value: &Value) -> Vec<String> {
    one_or_many(value).into_iter().map(text).collect()
}

pub(super) fn text(value: &Value) -> String {
    assert!(value.is_string() || value.is_number(), "text is expected here: {value}");
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
