//! Carries out one module call. Most go straight to the host; those named here need the controller.

mod argument_spec;
mod background;
mod cluster;
mod cluster_lookup;
mod cluster_secrets;
mod copy;
mod fetch;
mod firewall_trial;
mod flow;
mod host;
mod include_vars;
mod kubeadm;
mod load_vars;
mod messages;
mod node_secrets;
mod package;
mod reboot;
mod rke2;
mod script;
mod synchronize;
mod talos;
mod uri;
mod variables;

pub(crate) use cluster_lookup::look_up as look_up_in_cluster;
pub(crate) use copy::Hashes;
use hostwright_lang::{Error, Map};
pub(crate) use include_vars::include as include_vars;
pub(crate) use kubeadm::Turns;

use crate::catalog::Module;
use crate::engine::{Step, Stop, TaskResult};
use crate::playbook::Keyword;

const NEVER_ASYNC: &[&str] = &[
    "add_host",
    "assert",
    "debug",
    "etcd_snapshot",
    "fail",
    "fetch",
    "firewall_zone",
    "group_by",
    "include_vars",
    "kubeadm_init",
    "kubeadm_join",
    "kubeadm_upgrade",
    "load_vars",
    "nftables",
    "pause",
    "reboot",
    "rke2",
    "set_fact",
    "set_stats",
    "talos_bootstrap",
    "talos_config",
    "wait_for_connection",
];

/// The actions that only prepare a task for the host, and so can render a handler without running it.
const PINNED_ACTIONS: [&str; 8] = ["assemble", "copy", "package", "script", "service", "template", "unarchive", "uri"];

/// The actions that a scout may perform, since they have no effect beyond their result or their one request.
const SCOUTED_ACTIONS: [&str; 6] = ["assert", "copy", "package", "service", "set_fact", "template"];

type Performed = Result<TaskResult, Stop>;

/// Whether an argument is evaluated by its action, and so must reach it unrendered.
pub(crate) fn takes_raw(module: &Module, argument: &str) -> bool {
    matches!((module.short_name(), argument), ("assert", "that") | ("include_tasks" | "include_role", "apply"))
}

pub(crate) async fn perform(step: &Step<'_>, module: &'static Module, arguments: &Map) -> Performed {
    step.templar().options().secrets.remember_inline_values();
    module.secrets_in(arguments).iter().for_each(|secret| step.job.shared.screen.hide(secret));
    let is_repository = matches!(module.short_name(), "apt_repository" | "deb822_repository" | "yum_repository");
    if module.is_our_own() || module.name().starts_with("openstack.") || is_repository {
        node_secrets::hide(arguments, &step.job.shared.screen);
    }
    let filled = cluster::covers(module).then(|| cluster::without_blanks(arguments));
    filled.iter().for_each(|arguments| cluster_secrets::hide_credentials(arguments, &step.job.shared.screen));
    // As a result and not a stop, these mistakes are open to `failed_when` and `until`.
    let as_result = |error| Ok(TaskResult::from(Stop::Failed(error)));
    let bound = match module.bind(filled.as_ref().unwrap_or(arguments)) {
        Ok(bound) => bound,
        Err(error) => return as_result(error),
    };
    if matches!(module.short_name(), "command" | "shell" | "raw" | "script")
        && let Some(line) = arguments.get("cmd").and_then(|line| line.as_str())
    {
        step.job.shared.screen.hide_words_of_secrets_in(line);
    }
    if NEVER_ASYNC.contains(&module.short_name()) && step.number(Keyword::Async)?.is_some_and(|seconds| seconds > 0) {
        return Err(Error::new(format!("{} cannot be `async`", module.short_name())).into());
    }
    let rendered: &[&str] = if step.job.scout.is_some() { &SCOUTED_ACTIONS } else { &PINNED_ACTIONS };
    if matches!(module.short_name(), "meta" | "pause") && !step.job.only_renders {
        crate::engine::ahead::disturb();
    }
    match module.short_name() {
        name @ ("assert" | "debug") if step.job.only_renders && !rendered.contains(&name) => Ok(TaskResult::default()),
        name if step.job.only_renders && !rendered.contains(&name) => {
            host::run(step, bound.task()?, &host::Offer::new()).await
        }
        "add_host" => Ok(variables::add_host(step, &bound)?),
        "assemble" => copy::assemble(step, &bound).await,
        "assert" => Ok(messages::assert(step, &bound)?),
        "async_status" => background::status(step, &bound).await,
        "copy" => copy::copy(step, &bound).await,
        "debug" => Ok(messages::debug(step, &bound, arguments)?),
        "etcd_snapshot" => Box::pin(kubeadm::snapshot(step, &bound)).await,
        "fail" => Ok(messages::fail(&bound)),
        "fetch" => fetch::fetch(step, &bound).await,
        "firewall_zone" | "nftables" => firewall_trial::change(step, &bound).await,
        "gather_facts" => host::gather_facts(step, bound.rest).await,
        "group_by" => Ok(variables::group_by(step, &bound)?),
        "include_role" | "include_tasks" => Ok(flow::include(step, bound)),
        "include_vars" => include_vars::include(step, &bound).or_else(as_result),
        "kubeadm_init" => kubeadm::init(step, &bound).await,
        "kubeadm_join" => kubeadm::join(step, &bound).await,
        "kubeadm_upgrade" => Box::pin(kubeadm::upgrade(step, &bound)).await,
        "load_vars" => load_vars::load(step, &bound).or_else(as_result),
        "meta" => Ok(flow::meta(step, &bound)?),
        "package" => package::package(step, bound).await,
        "pause" => Ok(flow::pause(step, &bound).await?),
        "reboot" => reboot::reboot(step, &bound).await,
        "rke2" => rke2::rke2(step, &bound).await,
        "script" => script::script(step, &bound).await,
        "service" => host::run(step, bound.task()?, &host::Offer::new()).await,
        "set_fact" => Ok(variables::set_fact(step, &bound)?),
        "set_stats" => Ok(variables::set_stats(&bound)?),
        "slurp" => fetch::slurp(step, &bound).await,
        "synchronize" => synchronize::synchronize(step, &bound).await,
        "talos_bootstrap" => talos::bootstrap(step, &bound).await,
        "talos_config" => talos::config(step, &bound).await,
        "template" => copy::template(step, &bound).await,
        "unarchive" => copy::unarchive(step, &bound).await,
        "uri" => uri::uri(step, &bound).await,
        "validate_argument_spec" => Ok(argument_spec::validate(step, &bound)?),
        "wait_for_connection" => reboot::wait_for_connection(step, &bound).await,
        _ if cluster::covers(module) => cluster::run(step, &bound).await,
        _ => host::run(step, bound.task()?, &host::Offer::new()).await,
    }
}

fn search_path(step: &Step) -> Vec<std::path::PathBuf> {
    step.job.task.search_path(&step.job.play.folder)
}
