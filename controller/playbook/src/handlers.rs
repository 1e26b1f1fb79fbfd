//! A play's handlers, in the order they run, and the names that they answer to.

use std::collections::HashMap;
use std::sync::Arc;

use hashlink::LinkedHashMap;
use hostwright_lang::Value;

use crate::Task;

#[derive(Default)]
pub struct Handlers {
    all: Vec<Handler>,
    by_name: HashMap<String, usize>,
    /// Each topic's are in reverse order.
    by_topic: HashMap<String, LinkedHashMap<Listener, usize>>,
}

/// Of the listeners with one name, only the winner is kept. Each include of a role adds its handlers again.
#[derive(PartialEq, Eq, Hash)]
enum Listener {
    Named(String),
    Unnamed(usize),
}

struct Handler {
    task: Arc<Task>,
    name: Option<String>,
}

impl Handlers {
    /// Adds one file's handlers. Within it the first of a name wins; it replaces those of earlier files.
    /// `render` gives a name's text, if that can be worked out with no host.
    pub fn add(&mut self, group: &[Arc<Task>], render: &dyn Fn(&Task, &Value) -> Option<String>) {
        let first = self.all.len();
        let name_of =
            |task: &Task| task.name.as_ref().filter(|name| name.is_truthy()).and_then(|name| render(task, name));
        self.all.extend(group.iter().map(|task| Handler { task: task.clone(), name: name_of(task) }));
        for (index, handler) in self.all.iter().enumerate().skip(first).rev() {
            if let Some(name) = &handler.name {
                let roles = handler.task.context.role.iter().flat_map(|role| [role.name.clone(), role.full_name()]);
                self.by_name
                    .extend(roles.map(|role| format!("{role} : {name}")).chain([name.clone()]).map(|key| (key, index)));
            }
            for topic in handler.task.listen.iter().filter_map(|topic| render(&handler.task, topic)) {
                let listener = handler.name.clone().map_or(Listener::Unnamed(index), Listener::Named);
                self.by_topic.entry(topic).or_default().insert(listener, index);
            }
        }
    }

    pub fn get(&self, index: usize) -> &Arc<Task> {
        &self.all[index].task
    }

    pub fn title(&self, index: usize) -> String {
        self.all[index].task.title(self.all[index].name.as_deref().map(Value::from).as_ref())
    }

    /// A name that it answers to: its own, unless another handler has taken that.
    pub fn notification_for(&self, index: usize) -> Option<&str> {
        let own = self.by_name.iter().filter(|(_, named)| **named == index).map(|(name, _)| name.as_str());
        let topics =
            self.by_topic.iter().filter(|(_, listeners)| listeners.values().any(|listener| *listener == index));
        own.min_by_key(|name| name.len()).or_else(|| topics.map(|(topic, _)| topic.as_str()).min())
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn answers_to(&self, notification: &str) -> bool {
        self.by_name.contains_key(notification) || self.by_topic.contains_key(notification)
    }

    /// The handler of this name, and all that listen to it; of listeners with one name, only the winner.
    pub fn answering(&self, notification: &str) -> Vec<usize> {
        let listeners = self.by_topic.get(notification).into_iter().flat_map(|all| all.values().rev().copied());
        listeners.chain(self.by_name.get(notification).copied()).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().chain(self.by_topic.keys()).map(String::as_str)
    }
}
