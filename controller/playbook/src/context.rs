//! What a task inherits from the play, roles, blocks and includes round it.

use std::sync::Arc;

use hostwright_lang::{Map, Result, Scope, Templar, Value};

use super::{Keyword, Role};

/// One level's keywords, linked to the level outside it.
#[derive(Clone, Default)]
pub struct Context {
    pub(super) parent: Option<Arc<Context>>,
    pub(super) keywords: Vec<(Keyword, Value)>,
    pub(super) vars: Option<Arc<Map>>,
    /// A dynamic include's variables outrank facts and `set_fact`.
    pub(super) vars_are_parameters: bool,
    /// Its own and those it inherits.
    pub tags: Arc<[String]>,
    pub role: Option<Arc<Role>>,
    /// The identity of the dynamic include that brought it.
    pub(super) included_by: Option<Arc<str>>,
    /// The folder of the file that this level was written in, if that level includes or imports another.
    pub(super) including_folder: Option<std::path::PathBuf>,
    /// The folder part of the name that it gave for the other file.
    pub(super) written_folder: Option<std::path::PathBuf>,
}

impl Context {
    pub(super) fn child(self: &Arc<Self>) -> Self {
        let (tags, role, included_by) = (self.tags.clone(), self.role.clone(), self.included_by.clone());
        Self { parent: Some(self.clone()), tags, role, included_by, ..Self::default() }
    }

    /// This level and those outside it, nearest first.
    pub(super) fn levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |level| level.parent.as_deref())
    }

    /// Every level's value for a keyword, nearest first.
    pub fn values(&self, keyword: Keyword) -> impl Iterator<Item = &Value> {
        self.all_values().filter(move |(known, _)| *known == keyword).map(|(_, value)| value)
    }

    /// Whether any level gives the keyword.
    pub fn has(&self, keyword: Keyword) -> bool {
        self.values(keyword).next().is_some()
    }

    /// The nearest value for a keyword, rendered. A level whose value is omitted leaves it to the next.
    pub fn evaluate(&self, keyword: Keyword, templar: &Templar, scope: &Arc<dyn Scope>) -> Result<Option<Value>> {
        let mut rendered = self.values(keyword).map(|value| templar.render(value, scope));
        Ok(rendered.find(|value| !matches!(value, Ok(Value::Omit))).transpose()?.filter(|value| !value.is_null()))
    }

    pub(crate) fn all_values(&self) -> impl Iterator<Item = &(Keyword, Value)> {
        self.levels().flat_map(|level| &level.keywords)
    }

    /// The values of a keyword that accumulates, such as `when`, outermost first and with lists spread out.
    pub fn accumulated(&self, keyword: Keyword) -> Vec<&Value> {
        let levels: Vec<&Value> = self.values(keyword).collect();
        levels.into_iter().rev().flat_map(|value| value.one_or_many()).collect()
    }

    /// The `vars` of every level, outermost first; or only those that are an include's parameters.
    pub(crate) fn var_layers(&self, only_parameters: bool) -> Vec<Arc<Map>> {
        let levels = self.levels().filter(|level| level.vars_are_parameters || !only_parameters);
        let mut layers: Vec<Arc<Map>> = levels.filter_map(|level| level.vars.clone()).collect();
        layers.reverse();
        layers
    }
}
