//! Compares our answers to the probes with those that `record.py` took from real Ansible.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_lang::{
    AnsibleVersion, FileOptions, Map, Options, Pos, Result, Scope, Source, Templar, Text, Value, builtin_plugins, json,
    vault, yaml,
};
use hostwright_secrets::vault::Passwords;

fn tests() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

/// The variables of one of the recorder's two hosts.
fn host(name: &str) -> Map {
    let project = tests().join("project");
    let source = Source::read(&project.join("vars.yml"), &vault::Secrets::default()).unwrap();
    let mut variables = yaml::parse(&source).unwrap().root.to_value().as_map().unwrap().clone();
    variables.extend([("inventory_hostname", name), ("playbook_dir", project.to_str().unwrap())]);
    variables
}

fn scope() -> Arc<dyn Scope> {
    let hostvars: Map = ["n1", "n2"].into_iter().map(|name| (name, Value::Scope(Arc::new(host(name))))).collect();
    let mut variables = host("n1");
    variables.insert("hostvars", Value::Scope(Arc::new(hostvars)));
    Arc::new(variables)
}

pub(crate) fn authored(text: &str) -> Value {
    Text::authored(text, Pos::new(Source::new("probe.yml", text), 1, 1)).into()
}

fn answer(templar: &Templar, probe: &str, scope: &Arc<dyn Scope>) -> Result<Value> {
    let probe = probe.replace('⏎', "\n");
    let value = match probe.split_once(": ").unwrap_or_default() {
        ("when", condition) => templar.condition(&authored(condition), scope)?.into(),
        ("text", template) => authored(template),
        ("file", template) => {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, template).unwrap();
            templar.render_file(file.path(), &FileOptions::default(), scope)?.into()
        }
        (kind, terms) if kind.starts_with("with_") => {
            templar.lookup(&kind[5..], &yaml::parse(&Source::new("probe.yml", terms))?.root.to_value(), scope)?.into()
        }
        _ => authored(&format!("{{{{ {probe} }}}}")),
    };
    templar.render(&vec![value].into(), scope)
}

/// Every probe gives Ansible's answer, except those in `differences.txt`, which must not.
fn compare(series: &str, version: AnsibleVersion) {
    let secrets = Arc::new(vault::Secrets::new(Passwords::one("default", b"probe password".to_vec())));
    let plugins = builtin_plugins().with(hostwright_secrets::plugins());
    let templar = Templar::new(Options { version, secrets, ..Options::default() }, plugins);
    let (scope, project) = (scope(), tests().join("project"));
    let differences = std::fs::read_to_string(tests().join("differences.txt")).unwrap();
    let differences = differences.lines().filter_map(|line| line.split_once(" => "));
    let differences: Vec<&str> =
        differences.filter(|(versions, _)| versions.contains(series)).map(|(_, probe)| probe).collect();
    let (mut compared, mut faults) = (0, String::new());
    for file in tests().join("answers").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if !file.to_str().unwrap().ends_with(&format!("-{series}.jsonl")) {
            continue;
        }
        for line in std::fs::read_to_string(file).unwrap().lines() {
            let pair = json::parse(line).unwrap();
            let [probe, expected] = pair.as_list().unwrap() else { panic!("{line}") };
            let (probe, expected) = (probe.to_string(), json::dump(expected, None, false).unwrap());
            let result = answer(&templar, &probe, &scope).and_then(|value| json::dump(&value, None, false));
            let ours = result.clone().unwrap_or("\"error\"".into()).replace(project.to_str().unwrap(), "PROJECT");
            if (ours == expected) == differences.contains(&probe.as_str()) {
                faults += &format!(
                    "{probe}\n  Ansible: {expected}\n  ours:    {}\n",
                    result.map_or_else(|e| e.to_string(), |_| ours)
                );
            }
            compared += 1;
        }
    }
    assert!(compared > 100 && faults.is_empty(), "of {compared} probes for {series}:\n{faults}");
}

/// Runs a test on the stack that the templar asks for.
pub(crate) fn on_big_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn answers_as_2_22_does() {
    on_big_stack(|| compare("2.22", AnsibleVersion::V2_22));
}

#[test]
fn answers_as_2_19_does() {
    on_big_stack(|| compare("2.19", AnsibleVersion::V2_19));
}

#[test]
fn answers_as_2_18_does() {
    on_big_stack(|| compare("2.18", AnsibleVersion::V2_18));
}

#[test]
fn answers_as_2_17_does() {
    on_big_stack(|| compare("2.17", AnsibleVersion::V2_17));
}
