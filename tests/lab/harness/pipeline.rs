//! Stands in for a GitLab runner: runs a job's real scripts on the lab's network. The job's image is this machine.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::gitlab_config::{Config, Variables, expand, text, texts};
use super::run::Running;
use super::{Finished, Lab};

/// Below the scratch folder.
const REPOSITORY: &str = "repository";
const ARTIFACTS: &str = "artifacts";
const BUILD: &str = "builds/estate";

/// What started a pipeline.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Trigger {
    /// To the default branch.
    Push,
    MergeRequest,
    Schedule,
}

pub(crate) struct Pipeline<'a> {
    lab: &'a Lab,
    /// Those in the project's settings, which win over the file's.
    variables: Variables,
}

impl Lab {
    /// A project whose repository starts empty. Fill it with [`Pipeline::commit`] or [`Pipeline::commit_folder`].
    pub(crate) fn pipeline(&self) -> Pipeline<'_> {
        // Its one commit only gives the branch a head. A job gets the files as they lie in the folder.
        self.here(&format!(
            "mkdir -p {REPOSITORY} {BUILD}.tmp; cd {REPOSITORY}; git init -qb main; git remote add origin $PWD
            git -c user.name=lab -c user.email=lab@example.com commit -qm first --allow-empty"
        ));
        let commit = self.here(&format!("git -C {REPOSITORY} rev-parse HEAD")).trim().to_owned();
        // In place of this machine's SSH settings. It has no key and knows no host.
        self.write(
            "image_ssh_config",
            "IdentityFile /nonexistent\nUserKnownHostsFile /dev/null\nGlobalKnownHostsFile /dev/null\n",
        );
        let settings = [
            ("ANSIBLE_SSH_ARGS", format!("-F {}", self.path("image_ssh_config").display())),
            ("ANSIBLE_TIMEOUT", "120".to_owned()),
            ("CI_COMMIT_SHA", commit),
        ];
        Pipeline { lab: self, variables: settings.map(|(name, value)| (name.to_owned(), value)).into() }
    }
}

impl<'a> Pipeline<'a> {
    pub(crate) fn commit(&self, file: &str, text: &str) {
        let path = self.lab.path(REPOSITORY).join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Adds all that is in a folder, such as an example, at the repository's root.
    pub(crate) fn commit_folder(&self, folder: &str) {
        self.lab.here(&format!("cp -R {}/. {REPOSITORY}", shell_words::quote(folder)));
    }

    pub(crate) fn variable(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
    }

    /// As the runner writes it: with no final newline, for anyone to read.
    pub(crate) fn file_variable(&mut self, name: &str, text: &str) {
        let path = self.lab.path(&format!("{BUILD}.tmp/{name}"));
        fs::write(&path, text.trim_end()).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o666)).unwrap();
        self.variable(name, path.to_str().unwrap());
    }

    /// The jobs of such a pipeline, in the file's order. A manual one is `NAME (manual)`.
    pub(crate) fn jobs(&self, trigger: Trigger) -> Vec<String> {
        let config = self.config();
        let listed = |name| {
            let job = config.job(name);
            let when = config.when(&job, &self.variables_of(name, &job, trigger))?;
            Some(if when == "manual" { format!("{name} (manual)") } else { name.to_owned() })
        };
        config.job_names().filter_map(listed).collect()
    }

    /// A job's keywords, after includes, `extends` and `default`.
    pub(crate) fn job(&self, name: &str) -> Value {
        self.config().job(name)
    }

    /// Runs a job that such a pipeline must have, and checks that it left each report that it declares.
    /// The output is without colours and section markers.
    pub(crate) fn run(&self, name: &str, trigger: Trigger) -> Finished {
        let Finished { status, output } = self.start(name, trigger).finish_slowly();
        for report in self.job(name)["artifacts"]["reports"].as_object().into_iter().flat_map(|all| all.values()) {
            for file in texts(report) {
                assert!(self.build().join(&file).is_file(), "{name} left no {file}:\n{output}");
            }
        }
        let kept = format!("{ARTIFACTS}/{}", shell_words::quote(name));
        for folder in texts(&self.job(name)["artifacts"]["paths"]) {
            self.lab.here(&format!("rm -rf {kept}; mkdir -p {kept}; cp -R {BUILD}/{folder} {kept}/"));
        }
        Finished { status, output: plain(&output) }
    }

    /// Starts a job in a fresh checkout that anyone can write to, as the Docker executor does. It gets the artifacts
    /// of its `dependencies`.
    pub(crate) fn start(&self, name: &str, trigger: Trigger) -> Running<'a> {
        let (config, job) = (self.config(), self.job(name));
        let variables = self.variables_of(name, &job, trigger);
        assert!(config.when(&job, &variables).is_some(), "a pipeline for {trigger:?} has no job {name}");
        assert!(job["after_script"].is_null(), "after_script is not run here");
        self.lab.here(&format!("rm -rf {BUILD}; cp -R {REPOSITORY} {BUILD}; chmod -R a+rwX {BUILD}"));
        for other in texts(&job["dependencies"]).iter().map(|other| format!("{ARTIFACTS}/{other}")) {
            if self.lab.path(&other).exists() {
                self.lab.here(&format!("cp -R {}/. {BUILD}", shell_words::quote(&other)));
            }
        }

        let programs = Path::new(env!("CARGO_BIN_EXE_hostwright")).parent().unwrap().to_str().unwrap();
        let mut lines = vec![format!("set -eo pipefail; umask 0000; PATH={}:$PATH", shell_words::quote(programs))];
        lines.extend(variables.iter().map(|(name, value)| format!("export {name}={}", shell_words::quote(value))));
        lines.push(format!("cd {BUILD}"));
        lines.extend([texts(&job["before_script"]), texts(&job["script"])].concat());
        self.lab.write("job.sh", &lines.join("\n"));
        self.lab.program("bash").args(&["job.sh"]).start()
    }

    /// A file that the last job left, by its path from the repository's root.
    pub(crate) fn artifact(&self, file: &str) -> String {
        self.lab.read(&format!("{BUILD}/{file}"))
    }

    fn build(&self) -> PathBuf {
        self.lab.path(BUILD)
    }

    fn config(&self) -> Config {
        Config::read(&self.lab.path(REPOSITORY))
    }

    fn variables_of(&self, name: &str, job: &Value, trigger: Trigger) -> Variables {
        let build = self.build();
        let (source, place) = match trigger {
            Trigger::Push => ("push", ("CI_COMMIT_BRANCH", "main")),
            Trigger::MergeRequest => ("merge_request_event", ("CI_MERGE_REQUEST_IID", "1")),
            Trigger::Schedule => ("schedule", ("CI_COMMIT_BRANCH", "main")),
        };
        let predefined = [
            ("CI", "true"),
            ("GITLAB_CI", "true"),
            ("CI_DEFAULT_BRANCH", "main"),
            ("CI_JOB_NAME", name),
            ("CI_PIPELINE_SOURCE", source),
            ("CI_PROJECT_DIR", build.to_str().unwrap()),
            place,
        ];
        let mut variables = Variables::from(predefined.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables.extend(self.variables.clone());
        for (name, given) in job["variables"].as_object().unwrap() {
            let value = text(given.get("value").unwrap_or(given));
            if !self.variables.contains_key(name) {
                variables
                    .insert(name.clone(), if given["expand"] == false { value } else { expand(&value, &variables) });
            }
        }
        variables
    }
}

/// A log as GitLab shows it.
fn plain(log: &str) -> String {
    let mut pieces = log.split("\x1b[");
    let first = pieces.next().unwrap().to_owned();
    let shown = pieces.map(|piece| piece.split_once(['m', 'K']).unwrap().1).filter(|text| !text.ends_with('\r'));
    shown.fold(first, |all, text| all + text)
}
