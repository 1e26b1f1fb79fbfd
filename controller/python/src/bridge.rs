//! The helper of one command, its idle workers, and what they have found out.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hostwright_common::config::{Config, Setting};
use hostwright_common::paths;
use hostwright_lang::sync::lock;
use hostwright_lang::{Error, Map, Pos, Result, Value, vault};
use hostwright_screen::{Screen, Tone};

use crate::conversation::{Conversation, Turn, Worker};
use crate::helper::Helper;
use crate::modules::Packed;
use crate::variables::Reading;
use crate::{Folders, Installation};

/// More idle workers than this are ended.
const MOST_IDLE: usize = 16;

/// One task on one host.
#[derive(Clone, Copy, Default)]
struct Job {
    /// From 1. What is rendered outside any task shares the 0.
    number: u64,
    patience: Option<Duration>,
}

tokio::task_local! {
    static JOB: Job;
}

/// The plugins that `work` calls in templates see nothing that others have left behind in their process. `patience`
/// replaces `plugin_timeout` for them.
pub fn as_one_job<F: Future>(patience: Option<Duration>, work: F) -> impl Future<Output = F::Output> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    JOB.scope(Job { number: NEXT.fetch_add(1, Ordering::Relaxed), patience }, work)
}

/// Worked out by the first who asks, while the others wait.
type Once<T> = Arc<OnceLock<Result<T>>>;

pub struct Bridge {
    pub folders: Folders,
    pub(crate) secrets: Arc<vault::Secrets>,
    pub(crate) screen: Arc<Screen>,
    pub(crate) enabled_vars_plugins: Vec<String>,
    pub(crate) enabled_inventory_plugins: Vec<String>,
    helper_settings: Vec<(&'static str, OsString)>,
    verbosity: u64,
    patience: Option<Duration>,
    installation: OnceLock<Option<Installation>>,
    /// An error if it does not start, which is tried only once.
    helper: Mutex<Option<Result<Helper>>>,
    idle: Mutex<Vec<Worker>>,
    remembered: Mutex<HashMap<Value, Once<Value>>>,
    pub(crate) packed: Mutex<HashMap<String, Once<Arc<Packed>>>>,
    /// What has gone through the bridge, in words.
    announced: Mutex<HashSet<String>>,
}

impl Bridge {
    pub fn new(config: &Config, secrets: Arc<vault::Secrets>, screen: Arc<Screen>) -> Arc<Self> {
        Arc::new(Self {
            folders: Folders::new(config),
            secrets,
            screen,
            enabled_vars_plugins: config.list(Setting::VarsPluginsEnabled),
            enabled_inventory_plugins: config.list(Setting::InventoryPluginsEnabled),
            helper_settings: crate::helper::settings(config),
            verbosity: config.number(Setting::Verbosity).unwrap_or(0),
            patience: config.number(Setting::PluginTimeout).filter(|seconds| *seconds > 0).map(Duration::from_secs),
            installation: OnceLock::new(),
            helper: Mutex::default(),
            idle: Mutex::default(),
            remembered: Mutex::default(),
            packed: Mutex::default(),
            announced: Mutex::default(),
        })
    }

    pub fn installation(&self) -> Option<&Installation> {
        self.installation.get_or_init(Installation::find).as_ref()
    }

    /// Starts the helper, if that has not been tried. The error says why there is no Ansible to use.
    pub fn start(&self) -> Result<()> {
        self.with_helper(|_| ())
    }

    fn with_helper<T>(&self, work: impl FnOnce(&mut Helper) -> T) -> Result<T> {
        let start = || Helper::start(self.installation().ok_or_else(Installation::none)?, &self.helper_settings);
        lock(&self.helper).get_or_insert_with(start).as_mut().map(work).map_err(|error| error.clone())
    }

    fn new_worker(&self) -> Result<Worker> {
        let attempt = || self.with_helper(|helper| helper.fork().and_then(Worker::greet));
        if let Ok(worker) = attempt()? {
            return Ok(worker);
        }
        // A plugin has killed it.
        *lock(&self.helper) = None;
        attempt()?.map_err(|error| Error::new(format!("cannot start a process for Ansible's plugins: {error}")))
    }

    /// Whether this is the first time that `text` comes.
    pub fn is_news(&self, text: &str) -> bool {
        lock(&self.announced).insert(text.to_owned())
    }

    /// Under `-v`, says once that a plugin is bridged.
    pub(crate) fn announce(&self, what: String) {
        if self.is_news(&what) && self.verbosity > 0 {
            self.screen.complain(Tone::Faint, &format!("bridged: {what}"));
        }
    }

    /// All that has been announced, sorted.
    pub fn announced(&self) -> Vec<String> {
        let mut all = Vec::from_iter(lock(&self.announced).iter().cloned());
        all.sort();
        all
    }

    fn complete(&self, verb: &str, mut request: Map) -> Map {
        let [plugins, playbooks] =
            self.folders.lists().map(|folders| Value::list(folders.iter().map(|folder| paths::to_value(folder))));
        request.extend([("plugin_folders", plugins), ("playbook_folders", playbooks)]);
        request.extend([("verb", Value::from(verb)), ("verbosity", self.verbosity.into())]);
        request
    }

    /// Starts an action in a worker of its own, as Ansible does. It may take as long as it likes.
    pub fn act(self: &Arc<Self>, request: Map) -> Result<Conversation> {
        Conversation::begin(self.clone(), self.new_worker()?, self.complete("act", request), None)
    }

    /// An idle worker that serves this job or none, or else a new one.
    fn worker_for(&self, job: Option<u64>) -> Result<Worker> {
        let take = || {
            let mut idle = lock(&self.idle);
            let best = idle.iter().rposition(|worker| worker.job == job).or(idle.len().checked_sub(1))?;
            Some(idle.remove(best))
        };
        let is_ready = |worker: &mut Worker| worker.is_waiting() && (worker.job == job || worker.end_job());
        let idle = std::iter::from_fn(take).find_map(|mut worker| is_ready(&mut worker).then_some(worker));
        let mut worker = idle.map_or_else(|| self.new_worker(), Ok)?;
        worker.job = job;
        Ok(worker)
    }

    /// Holds a whole conversation.
    pub(crate) fn converse(
        self: &Arc<Self>,
        verb: &str,
        request: Map,
        author: Option<Pos>,
        mut reading: Option<&mut Reading>,
    ) -> Result<Value> {
        let job = JOB.try_with(|job| *job).unwrap_or_default();
        let worker = self.worker_for((verb == "call").then_some(job.number))?;
        let patience = job.patience.or(self.patience);
        let mut conversation = Conversation::begin(self.clone(), worker, self.complete(verb, request), patience)?;
        conversation.author = author;
        let ending = loop {
            match conversation.next_turn()? {
                Turn::Answer(value) => break Ok(value),
                Turn::Failure(failure) => break Err(failure.error),
                Turn::Question(question) => {
                    let reply = reading.as_mut().and_then(|reading| reading.answer(&question));
                    conversation.reply(reply.ok_or_else(|| Error::new("there is no task here").into()))?;
                }
            }
        };
        if let Some(reading) = reading {
            reading.read.append(&mut conversation.decrypted);
        }
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE {
            idle.push(conversation.worker);
        }
        ending
    }

    pub(crate) fn ask(self: &Arc<Self>, verb: &str, request: Map) -> Result<Value> {
        self.converse(verb, request, None, None)
    }

    /// As `ask`, for what stays the same until the project has more folders.
    pub(crate) fn ask_once(self: &Arc<Self>, verb: &str, request: Map) -> Result<Value> {
        let key = Value::list([verb.into(), self.folders.generation().into(), Value::from(request.clone())]);
        let place = lock(&self.remembered).entry(key).or_default().clone();
        place.get_or_init(|| self.ask(verb, request)).clone()
    }

    /// The versions of ansible-core and of Python.
    pub fn versions(self: &Arc<Self>) -> Result<[String; 2]> {
        let about = self.ask("about", Map::new())?;
        Ok(["version", "python_version"].map(|name| about.get(name).map(Value::to_string).unwrap_or_default()))
    }
}

/// A request's fields.
pub(crate) fn fields<const N: usize>(fields: [(&str, Value); N]) -> Map {
    fields.into_iter().collect()
}
