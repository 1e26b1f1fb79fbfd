//! Runs every recorded case, and compares exit status, recap and files with what real Ansible gave.

use std::error::Error;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use base64::Engine;
use libtest_mimic::{Arguments, Trial};
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SETS: [(&str, &str); 4] =
    [("cases", "2.22"), ("cases-2.19", "2.19"), ("cases-2.18", "2.18"), ("cases-2.17", "2.17")];
/// Its cases need Ansible, so they are ignored unless `tests/bridge.sh` runs them.
const BRIDGED: &str = "cases-bridged";
/// Where a preview differs from Ansible's on purpose, since it knows what the earlier tasks would do.
const DELIBERATE: &str = "check.diff";
const EXPECTED: &str = "expected.json";
/// Turns a hang into a failure.
const TIME_LIMIT: &str = "300";

fn main() -> Result<ExitCode> {
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    let mut trials = Vec::new();
    for (set, version) in SETS.into_iter().chain([(BRIDGED, "2.22")]) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/conformance").join(set);
        for entry in WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name() {
            let case = entry?.into_path();
            let name = format!("{set}/{}", case.file_name().unwrap_or_default().display());
            for (ending, looks_ahead) in [("", "true"), (" (no look-ahead)", "false")] {
                let case = case.clone();
                let trial = Trial::test(format!("{name}{ending}"), move || Ok(check(&case, version, looks_ahead)?));
                trials.push(trial.with_ignored_flag(set == BRIDGED));
            }
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn check(case: &Path, version: &str, looks_ahead: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [work, out, home] =
        ["case", "out", "home"].map(|name| scratch.path().canonicalize().unwrap_or_default().join(name));
    copy_case(case, &work)?;
    [&out, &home].into_iter().try_for_each(fs::create_dir)?;
    let inventory = ["hosts.ini", "hosts.yml", "inventory"].into_iter().find(|name| case.join(name).exists());
    let extra = if case.join("args").exists() { fs::read_to_string(case.join("args"))? } else { String::new() };
    let expected: Value = serde_json::from_str(&fs::read_to_string(case.join(EXPECTED))?)?;

    let python = match case.parent().is_some_and(|set| set.ends_with(BRIDGED)) {
        true => std::env::var("TEST_PYTHON").map_err(|_| "tests/bridge.sh sets TEST_PYTHON")?,
        false => "/no/python".into(),
    };

    let mut left_by_preview = Map::new();
    let runs = [("check", case.join("check").exists()), ("first", true), ("second", case.join("twice").exists())];
    for (run, _) in runs.into_iter().filter(|(_, wanted)| *wanted) {
        let inherited = std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy();
            !name.starts_with("ANSIBLE_") && !name.starts_with("HOSTWRIGHT_")
        });
        let output = Command::new("timeout")
            .args([TIME_LIMIT, env!("CARGO_BIN_EXE_hostwright"), "run", "--ansible-version", version])
            .args(["-i", inventory.ok_or("the case has no inventory")?, "play.yml", "-e"])
            .arg(format!("out={}", out.display()))
            .args(extra.lines())
            .args((run == "check").then_some("--check"))
            .current_dir(&work)
            .env_clear()
            .envs(inherited)
            .envs([("HOME", &home), ("PWD", &work)])
            .envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC"), ("HOSTWRIGHT_LOOK_AHEAD", looks_ahead)])
            .envs([("HOSTWRIGHT_PYTHON", &python), ("ANSIBLE_PYTHON_INTERPRETER", &python)])
            .stdin(Stdio::null())
            .output()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut files = tree(&out)?;
        if run == "check" {
            left_by_preview = files.clone();
        } else {
            // What the preview has written was compared then, with its deliberate differences.
            for (name, file) in files.iter_mut().filter(|(name, file)| left_by_preview.get(*name) == Some(file)) {
                *file = expected["check"]["tree"][name].clone();
            }
        }
        let actual = json!({"exit": output.status.code(), "recap": recap(&stdout), "tree": files});
        let difference = difference(&expected[run], &actual);
        let deliberate = case.join(DELIBERATE);
        let is_deliberate = run == "check" && deliberate.exists();
        if difference != if is_deliberate { fs::read_to_string(deliberate)? } else { String::new() } {
            return Err(format!(
                "{stdout}{}\nThe {run} run differs:\n{difference}",
                String::from_utf8_lossy(&output.stderr)
            )
            .into());
        }
    }
    Ok(())
}

/// Empty if they are the same.
fn difference(ansibles: &Value, ours: &Value) -> String {
    let [ansibles, ours] = [ansibles, ours].map(|result| {
        let mut sorted = result.clone();
        sorted.sort_all_objects();
        format!("{sorted:#}\n").replace("\\n", "\\n\n")
    });
    let lines = similar::TextDiff::from_lines(&ansibles, &ours);
    lines.unified_diff().context_radius(2).header("Ansible", "hostwright").to_string()
}

/// Copies a case without its answers, with modes that do not depend on the checkout.
fn copy_case(case: &Path, work: &Path) -> Result<()> {
    for entry in WalkDir::new(case).follow_links(true).into_iter().filter_entry(|entry| entry.file_name() != EXPECTED) {
        let entry = entry?;
        let copy = work.join(entry.path().strip_prefix(case)?);
        if entry.file_type().is_dir() {
            fs::create_dir(&copy)?;
        } else {
            fs::copy(entry.path(), &copy)?;
        }
        let is_executable = entry.metadata()?.permissions().mode() & 0o100 != 0;
        fs::set_permissions(&copy, fs::Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))?;
    }
    Ok(())
}

fn recap(stdout: &str) -> Map<String, Value> {
    let host = |line: &str| {
        let (host, counters) = line.split_once(" : ")?;
        let counter = |word: &str| {
            word.split_once('=').and_then(|(name, count)| Some((name.into(), count.parse::<u64>().ok()?.into())))
        };
        Some((host.trim().to_owned(), Value::Object(counters.split_whitespace().map(counter).collect::<Option<_>>()?)))
    };
    stdout.rsplit_once("PLAY RECAP").into_iter().flat_map(|(_, recap)| recap.lines()).filter_map(host).collect()
}

fn tree(out: &Path) -> Result<Map<String, Value>> {
    let mut tree = Map::new();
    for entry in WalkDir::new(out).min_depth(1) {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let mode = format!("{:04o}", entry.metadata()?.permissions().mode() & 0o7777);
        let description = if kind.is_symlink() {
            json!({"type": "link", "target": fs::read_link(path)?})
        } else if !kind.is_file() {
            json!({"type": if kind.is_dir() { "directory" } else { "other" }, "mode": mode})
        } else {
            match String::from_utf8(fs::read(path)?) {
                Ok(content) => json!({"type": "file", "mode": mode, "content": content}),
                Err(binary) => {
                    json!({"type": "file", "mode": mode, "base64": base64::engine::general_purpose::STANDARD.encode(binary.as_bytes())})
                }
            }
        };
        tree.insert(path.strip_prefix(out)?.display().to_string(), description);
    }
    Ok(tree)
}
