//! The built-in actions: the modules that need the controller. All others go straight to the host.
//!
//! [`register`] lists them. Some never leave the controller (`messages`, `variables`, `flow`), some prepare a request
//! from the project's files (`copy`, `script`, `uri`), and some send several (`fetch`, `reboot`, `firewall_trial`).
//! `kinds` makes an action of a plain function, and `forward` hands arguments to another module. The `bridge` runs what
//! is none of ours.

mod argument_spec;
mod bridge;
mod cluster;
mod cluster_lookup;
mod cluster_secrets;
mod copy;
mod fetch;
mod firewall_trial;
mod flow;
mod forward;
mod gather_facts;
mod include_vars;
mod kinds;
mod load_vars;
mod messages;
mod package;
mod reboot;
mod script;
mod shell;
mod synchronize;
mod system;
mod uri;
mod variables;

use std::sync::Arc;

pub use cluster_lookup::look_up as look_up_in_cluster;
use hostwright_catalog::{builtin, modules};
use hostwright_engine::{Action, Actions};
use kinds::{Foreseeable, Immediate, Interactive, Offering};

pub fn register(actions: &mut Actions) {
    actions.bridging = Some(bridge::execute);
    for module in modules().iter().filter(|module| module.spec.cluster) {
        actions.add(module, Arc::new(cluster::Cluster(|_, _| Ok(()))));
    }
    let own: Vec<(&str, Arc<dyn Action>)> = vec![
        ("add_host", Arc::new(Immediate(variables::add_host))),
        ("assemble", Arc::new(copy::Assemble)),
        ("assert", Arc::new(messages::Assert)),
        ("async_status", Arc::new(Interactive(|context, bound| Box::pin(flow::async_status(context, bound))))),
        ("copy", Arc::new(copy::Copy)),
        ("deb822_repository", Arc::new(system::Deb822Repository)),
        ("debug", Arc::new(messages::Debug)),
        ("dnf5", Arc::new(package::Dnf5)),
        ("expect", Arc::new(system::Expect)),
        ("fail", Arc::new(Immediate(messages::fail))),
        ("fetch", Arc::new(Interactive(|context, bound| Box::pin(fetch::fetch(context, bound))))),
        ("firewall_zone", Arc::new(Interactive(firewall_trial::change))),
        ("gather_facts", Arc::new(Interactive(|context, bound| Box::pin(gather_facts::gather_facts(context, bound))))),
        ("group_by", Arc::new(Immediate(variables::group_by))),
        ("helm_info", Arc::new(cluster::Cluster(cluster::read_release))),
        ("helm_template", Arc::new(cluster::Cluster(cluster::hide_manifests))),
        ("include_role", Arc::new(Foreseeable(flow::include))),
        ("include_tasks", Arc::new(Foreseeable(flow::include))),
        ("include_vars", Arc::new(include_vars::Include)),
        ("load_vars", Arc::new(Immediate(|context, bound| Ok(kinds::or_failure(load_vars::load(context, bound)))))),
        ("meta", Arc::new(Immediate(flow::meta))),
        ("mount_facts", Arc::new(system::MountFacts)),
        ("nftables", Arc::new(Interactive(firewall_trial::change))),
        ("package", Arc::new(package::Package)),
        ("pause", Arc::new(Interactive(|context, bound| Box::pin(flow::pause(context, bound))))),
        ("reboot", Arc::new(Interactive(|context, bound| Box::pin(reboot::reboot(context, bound))))),
        ("script", Arc::new(Offering(script::script))),
        ("set_fact", Arc::new(Foreseeable(variables::set_fact))),
        ("set_stats", Arc::new(Immediate(variables::set_stats))),
        ("shell", Arc::new(shell::Shell)),
        ("slurp", Arc::new(Interactive(|context, bound| Box::pin(fetch::slurp(context, bound))))),
        ("synchronize", Arc::new(Interactive(|context, bound| Box::pin(synchronize::synchronize(context, bound))))),
        ("template", Arc::new(copy::Template)),
        ("unarchive", Arc::new(copy::Unarchive)),
        ("uri", Arc::new(Offering(uri::uri))),
        ("user", Arc::new(system::User)),
        ("validate_argument_spec", Arc::new(Foreseeable(argument_spec::validate))),
        (
            "wait_for_connection",
            Arc::new(Interactive(|context, bound| Box::pin(reboot::wait_for_connection(context, bound)))),
        ),
    ];
    for (name, action) in own {
        actions.add(builtin(name), action);
    }
}
