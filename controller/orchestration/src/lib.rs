//! The actions that make and change a cluster, which takes more than one host: `kubeadm`, `rke2` and `talos`.
//!
//! They decide on the controller, and ask hosts through their `context`. `turns` is all that the hosts of a run share.

mod context;
mod kubeadm;
mod kubeconfig;
mod rke2;
mod talos;
mod turns;

use std::sync::Arc;

use hostwright_catalog::{Bound, builtin};
use hostwright_engine::{Action, Actions, Context, Execution};

use crate::context::ClusterContext;
use crate::turns::Turns;

type Work = for<'a> fn(&'a ClusterContext<'a>, &'a Bound) -> Execution<'a>;

struct Orchestrated {
    work: Work,
    turns: Arc<Turns>,
}

impl Action for Orchestrated {
    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move { (self.work)(&ClusterContext::new(context, &self.turns), bound).await })
    }
}

pub fn register(actions: &mut Actions) {
    let turns = Arc::new(Turns::default());
    let mut add =
        |name: &str, work: Work| actions.add(builtin(name), Arc::new(Orchestrated { work, turns: turns.clone() }));
    add("etcd_snapshot", |context, bound| Box::pin(kubeadm::snapshot(context, bound)));
    add("kubeadm_init", |context, bound| Box::pin(kubeadm::init(context, bound)));
    add("kubeadm_join", |context, bound| Box::pin(kubeadm::join(context, bound)));
    add("kubeadm_upgrade", |context, bound| Box::pin(kubeadm::upgrade(context, bound)));
    add("rke2", |context, bound| Box::pin(rke2::rke2(context, bound)));
    add("talos_bootstrap", |context, bound| Box::pin(talos::bootstrap(context, bound)));
    add("talos_config", |context, bound| Box::pin(talos::config(context, bound)));
}
