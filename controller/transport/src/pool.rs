//! Connections by key. Callers that arrive during an attempt share it, and its failure.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::runtime::Handle;

use super::{Result, Unreachable};

type Attempt<V> = Shared<BoxFuture<'static, Result<V>>>;

pub(super) struct Pool<K, V> {
    attempts: Mutex<HashMap<K, Attempt<V>>>,
    is_alive: fn(&V) -> bool,
}

impl<K: Clone + Eq + Hash, V: Clone + Send + Sync + 'static> Pool<K, V> {
    pub(super) fn new(is_alive: fn(&V) -> bool) -> Self {
        Self { attempts: Mutex::default(), is_alive }
    }

    pub(super) fn get<F>(&self, runtime: &Handle, key: &K, connect: impl FnOnce() -> F) -> Attempt<V>
    where
        F: Future<Output = Result<V>> + Send + 'static,
    {
        let mut attempts = self.attempts.lock().unwrap_or_else(PoisonError::into_inner);
        let usable = |attempt: &&Attempt<V>| attempt.peek().is_none_or(|done| done.as_ref().is_ok_and(self.is_alive));
        if let Some(attempt) = attempts.get(key).filter(usable) {
            return attempt.clone();
        }
        let task = runtime.spawn(connect());
        let attempt = task.map(|joined| joined.map_err(|error| Unreachable::new(error.to_string()))?).boxed().shared();
        attempts.insert(key.clone(), attempt.clone());
        attempt
    }

    /// The one that is open and alive.
    pub(super) fn peek(&self, key: &K) -> Option<V> {
        let attempts = self.attempts.lock().unwrap_or_else(PoisonError::into_inner);
        attempts.get(key)?.peek()?.as_ref().ok().filter(|open| (self.is_alive)(open)).cloned()
    }

    pub(super) fn remove(&self, key: &K) {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner).remove(key);
    }
}
