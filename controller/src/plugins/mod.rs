//! All the plugins of templates: those of the language and of secrets, the controller's two lookups, and the bridged ones.

mod url;

use std::sync::Arc;

use hostwright_lang::plugin::{BUILTIN, Plugin, PluginKind, Registry, Table};
use hostwright_lang::{Error, Map, Result, Value, builtin_plugins};
use hostwright_python::{Bridge, Fallback, ProjectsOwn};
use hostwright_screen::Screen;

/// The screen learns the secrets that the `k8s` lookup reads.
pub(crate) fn for_run(screen: Arc<Screen>, python: &Arc<Bridge>) -> Registry {
    let ours = registry(move |options| hostwright_actions::look_up_in_cluster(options, &screen));
    ours.under(ProjectsOwn::new(python.clone())).with(Fallback(python.clone()))
}

/// For a command that only lists their names.
pub(crate) fn for_listing() -> Registry {
    registry(|_| Err(Error::new("no cluster can be reached from here")))
}

fn registry(read_cluster: impl Fn(&Map) -> Result<Vec<Value>> + Send + Sync + 'static) -> Registry {
    let k8s = [Plugin::from_closure("k8s", "**", move |call| {
        let options = call.context.finish(&call.rest.named.clone().into())?;
        Ok(read_cluster(&options.as_map().cloned().unwrap_or_default())?.into())
    })
    .with_effects()];
    let mut own = Table::default();
    own.add(PluginKind::Lookup, BUILTIN, url::LOOKUPS);
    own.add(PluginKind::Lookup, "kubernetes.core", &k8s);
    own.add(PluginKind::Lookup, "community.kubernetes", &k8s);
    builtin_plugins().with(hostwright_secrets::plugins()).with(own)
}
