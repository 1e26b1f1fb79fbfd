//! A scratch folder and a stand-in for the controller, for the tests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, io};

use hostwright_host::files::node;
use hostwright_host::{Context, Intent, Link, Stream};
use hostwright_proto as proto;
use ring::digest::{SHA256, digest};

pub(crate) struct Bench {
    folder: tempfile::TempDir,
    pub(crate) environment: BTreeMap<String, String>,
    /// What the controller has. Fetching anything else breaks off halfway.
    pub(crate) blobs: Vec<Vec<u8>>,
    pub(crate) live_output: Mutex<Vec<u8>>,
    /// The task counts as cancelled once its live output ends in this.
    pub(crate) cancel_after: Option<&'static str>,
    pub(crate) unread_values: Vec<String>,
}

impl Link for Bench {
    fn fetch(&self, wanted: &proto::Blob, into: &mut dyn io::Write) -> io::Result<()> {
        match self.blobs.iter().find(|content| blob(content) == *wanted) {
            Some(content) => into.write_all(content),
            None => into.write_all(b"half").and(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn output(&self, _: Stream, bytes: &[u8]) {
        self.live_output.lock().unwrap().extend(bytes);
    }

    fn unread_values(&self) -> &[String] {
        &self.unread_values
    }

    fn cancelled(&self) -> bool {
        self.cancel_after.is_some_and(|end| self.live_output.lock().unwrap().ends_with(end.as_bytes()))
    }
}

pub(crate) fn run(task: &proto::Task, context: &Context) -> proto::Outcome {
    crate::find(task).unwrap().run(context, run)
}

pub(crate) fn blob(content: &[u8]) -> proto::Blob {
    proto::Blob { sha256: digest(&SHA256, content).as_ref().into(), size: content.len() as u64, sha1: String::new() }
}

impl Bench {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            folder,
            environment: BTreeMap::new(),
            blobs: Vec::new(),
            live_output: Mutex::default(),
            cancel_after: None,
            unread_values: Vec::new(),
        }
    }

    pub(crate) fn context(&self, intent: Intent) -> Context<'_> {
        Context { intent, diff: true, environment: &self.environment, link: self }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A path as an argument.
    pub(crate) fn arg(&self, name: &str) -> Option<String> {
        Some(self.path(name).display().to_string())
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Everything in the folder, with its inode and attributes.
    pub(crate) fn snapshot(&self) -> Vec<(PathBuf, node::Node)> {
        let mut found = Vec::new();
        node::walk(self.folder.path(), |path, node| {
            found.push((path, node::Node { accessed: (0, 0), ..node }));
            Ok(())
        })
        .unwrap();
        found
    }

    pub(crate) fn run(&self, module: &proto::task::Module, intent: Intent) -> proto::Outcome {
        run(&proto::Task { module: Some(module.clone()) }, &self.context(intent))
    }

    /// Checks what holds for every module: a preview writes nothing and foretells the run, and a second run is idle.
    #[track_caller]
    pub(crate) fn converge(&self, module: &proto::task::Module) -> proto::Outcome {
        let before = self.snapshot();
        let preview = self.run(module, Intent::Preview);
        assert_eq!(self.snapshot(), before);
        let first = self.run(module, Intent::Apply);
        assert!(first.changed && !first.failed, "{first:?}");
        assert_eq!((preview.changed, &preview.diffs), (true, &first.diffs));
        let after = self.snapshot();
        let second = self.run(module, Intent::Apply);
        assert!(!second.changed && !second.failed, "{second:?}");
        assert_eq!(self.snapshot(), after);
        first
    }

    /// Checks that the task fails and leaves everything as it was. Returns its message.
    #[track_caller]
    pub(crate) fn refusal(&self, module: &proto::task::Module) -> String {
        let before = self.snapshot();
        let outcome = self.run(module, Intent::Apply);
        assert!(outcome.failed && !outcome.changed, "{outcome:?}");
        assert_eq!(self.snapshot(), before);
        outcome.msg.unwrap()
    }
}
