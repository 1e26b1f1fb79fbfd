//! The modules that talk to a cluster, over the host's `kubectl` and `helm`.
//!
//! `api` is the way to the server. `objects` holds the modules that read and change objects, and `helm` those for
//! releases. Both ask `owners` before they change what another tool keeps, and `shown` makes their diffs.

// Tests set their scenes without the door.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod api;
mod drain;
mod exec;
mod flux;
mod helm;
mod json;
mod kube;
mod objects;
mod owners;
mod shown;

use hostwright_core_modules::driver::healing::Healing;

const UNCOVERED: Healing = Healing::Uncovered("it talks to a cluster");

/// Marks this crate's implementations of the kinds of module.
struct Clusters;

hostwright_core_modules::register! {
    states: [
        FluxBootstrap,
        Helm,
        HelmPlugin,
        HelmRepository,
        HelmTemplate,
        K8s,
        K8sDrain,
        K8sJsonPatch,
        K8sScale,
        K8sTaint,
    ]
    acts: [
        K8sExec,
        Kube,
    ]
    queries: [
        ClusterOwners,
        HelmInfo,
        K8sClusterInfo,
        K8sInfo,
        K8sSource,
    ]
    recipes: []
}
