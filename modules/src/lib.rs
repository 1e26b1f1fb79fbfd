//! What hostwright runs on a host. It knows no playbook, template or transport.
//!
//! [`run`] and [`claims`] look a task up in the list below and hand it to `driver`, which holds the shape that every
//! module has: observe, decide, apply, claims. `host` is how modules reach the system (programs, accounts by name,
//! downloads), and `files` also holds the changes to files that other subjects share.
//! `context` is what the agent tells a module, `failure` why a task failed, `healing` what the resident agent needs to pin
//! and repair a task, `locks` what keeps two tasks apart, and `look` which tasks may be asked early.
//! `value` and `mask` serve what a task returns.
//! The other folders are subjects. A query only reads, and a recipe is made of other tasks.

mod accounts;
mod archives;
mod certificates;
mod cluster;
mod commands;
mod context;
mod driver;
mod edits;
mod facts;
mod failure;
mod files;
mod firewall;
mod healing;
mod host;
mod kernel;
mod locks;
mod look;
mod mask;
mod node;
mod openstack;
mod packages;
mod storage;
mod system;
#[cfg(test)]
mod testing;
mod transfers;
mod value;

use hostwright_proto as proto;

pub use context::{Context, Intent, Link, Reserved, Stream};
use driver::Module as _;
pub use facts::facts_now;
pub use files::draft::{Draft, TEMPORARY};
pub use firewall::is_pruned_by;
pub use healing::{
    Folding, Healing, Health, Settled, Source, agree, command_words, edits_from_nothing, folding, idle_among,
    inherits_from, named_by_command, settle, source, survives, tend_together, unit_wishes,
};
pub use host::expand::{Environment, claimed as claimed_path};
pub use host::program::SYSTEM_PATH;
pub use look::may_be_look;
pub use mask::{MASK, mask_spans};
pub use node::{KubernetesVersion, RKE2_CONFIG, node_status};
pub use storage::fstab::unescape as unescape_mount_field;

/// Ties each variant of `Task` and `Detail` to the code for its message.
macro_rules! register {
    (modules: [$($module:ident,)*] queries: [$($query:ident,)*] recipes: [$($recipe:ident,)*]) => {
        /// Runs one task to its end. It may be called from several threads at once.
        pub fn run(task: &proto::Task, context: &Context) -> proto::Outcome {
            use proto::{detail::Module as Detail, task::Module as Task};
            match &task.module {
                $(Some(Task::$module(module)) => driver::converge(module, context, Detail::$module),)*
                $(Some(Task::$query(query)) => driver::answer(query, context, Detail::$query),)*
                $(Some(Task::$recipe(recipe)) => node::recipe::converge(recipe, context, Detail::$recipe),)*
                None => proto::Outcome {
                    failed: true,
                    msg: Some("this agent does not know the task's module".into()),
                    ..Default::default()
                },
            }
        }

        /// What the task owns on its host. Commands and reads own nothing.
        pub fn claims(task: &proto::Task, environment: &Environment) -> Vec<proto::Claim> {
            let kinds = match &task.module {
                $(Some(proto::task::Module::$module(module)) => module.claims(environment),)*
                $(Some(proto::task::Module::$query(_)) => Vec::new(),)*
                $(Some(proto::task::Module::$recipe(_)) => {
                    return parts(task).iter().flat_map(|part| claims(part, environment)).collect();
                })*
                None => Vec::new(),
            };
            kinds.into_iter().map(|kind| proto::Claim { kind: Some(kind) }).collect()
        }

        /// What the resident agent may do about the task's drift, going by the module alone.
        pub fn healing(task: &proto::Task) -> Healing {
            match &task.module {
                $(Some(proto::task::Module::$module(module)) => module.healing(),)*
                $(Some(proto::task::Module::$query(_)) => Healing::Reads,)*
                $(Some(proto::task::Module::$recipe(_)) => node::recipe::UNSETTLED,)*
                None => Healing::Uncovered("this agent does not know the module"),
            }
        }

        /// The task as one task for each of its claims, if its module can split it.
        pub fn parts(task: &proto::Task) -> Vec<proto::Task> {
            use proto::task::Module as Task;
            let parts: Vec<Task> = match &task.module {
                $(Some(Task::$module(module)) => module.parts().into_iter().map(Task::$module).collect(),)*
                _ => return node::recipe::finest_parts(task),
            };
            parts.into_iter().map(|part| proto::Task { module: Some(part) }).collect()
        }

        /// The unit that the task restarts when it changes that unit's settings.
        pub fn restarts(task: &proto::Task) -> Option<&'static str> {
            match &task.module {
                $(Some(proto::task::Module::$module(module)) => module.restarts(),)*
                _ => None,
            }
        }

        /// `None` unless the task is a recipe.
        fn recipe_parts(task: &proto::Task, context: &Context) -> Option<failure::Result<Vec<proto::Task>>> {
            match &task.module {
                $(Some(proto::task::Module::$recipe(recipe)) => Some(node::recipe::Recipe::parts(recipe, context)),)*
                _ => None,
            }
        }

        fn replay(task: &proto::Task, content: Option<&[u8]>) -> Option<failure::Result<Option<Vec<u8>>>> {
            match &task.module {
                $(Some(proto::task::Module::$module(module)) => module.replay(content),)*
                _ => None,
            }
        }

        fn edit_target(task: &proto::Task) -> Option<edits::Target<'_>> {
            match &task.module {
                $(Some(proto::task::Module::$module(module)) => module.edit_target(),)*
                _ => None,
            }
        }

        /// Looks for one task's drift, and with [`Intent::Apply`] repairs it.
        pub fn tend(task: &proto::Task, context: &Context) -> Result<Health, String> {
            match &task.module {
                $(Some(proto::task::Module::$module(module)) => driver::tend(module, context).map_err(|failure| failure.msg),)*
                _ => Err("this agent cannot heal the task's module".into()),
            }
        }

        $(node::recipe::into_task!($module);)*
        $(node::recipe::into_task!($query);)*
    };
}

register! {
    modules: [
        Alternatives,
        Apt,
        AptKey,
        AptRepository,
        AptSource,
        Archive,
        Assemble,
        AuthorizedKey,
        BlockInFile,
        Command,
        ContainerdSettings,
        Copy,
        Cron,
        Deb822Repository,
        Debconf,
        Dnf,
        DnfVersionlock,
        DpkgSelections,
        File,
        Filesystem,
        Firewalld,
        FluxBootstrap,
        GetUrl,
        Git,
        Group,
        Helm,
        HelmPlugin,
        HelmRepository,
        HelmTemplate,
        Hostname,
        IniFile,
        Iptables,
        IscsiInitiator,
        K8s,
        K8sDrain,
        K8sExec,
        K8sJsonPatch,
        K8sScale,
        K8sTaint,
        KernelBlacklist,
        KnownHosts,
        Kube,
        KubeadmInit,
        KubeadmInvitation,
        KubeadmJoin,
        KubeadmMembership,
        KubeadmNode,
        KubeadmStep,
        LineInFile,
        LocaleGen,
        Lvg,
        Lvol,
        Modprobe,
        Mount,
        MultipathBlacklist,
        NftablesRules,
        NvidiaToolkit,
        OpensshKeypair,
        OpensslCsr,
        OpensslPrivatekey,
        OpenstackImage,
        OpenstackServerAction,
        PamLimits,
        Pamd,
        Parted,
        Pip,
        RaidArray,
        Raw,
        Replace,
        Rke2Service,
        RpmKey,
        Script,
        Seboolean,
        Sefcontext,
        Selinux,
        SelinuxCapability,
        Seport,
        Service,
        SharedMounts,
        Shell,
        Sudoers,
        SwapOff,
        Synchronize,
        Sysctl,
        Systemd,
        Tempfile,
        Timezone,
        Ufw,
        Unarchive,
        Uri,
        User,
        VolumeFilesystem,
        VolumeMount,
        X509Certificate,
        YumRepository,
        ZoneRules,
    ]
    queries: [
        ClusterOwners,
        CriAnswers,
        Fetch,
        Find,
        Getent,
        HelmInfo,
        K8sClusterInfo,
        K8sInfo,
        K8sSource,
        KubeadmReading,
        KubeadmSurvey,
        KubernetesOffer,
        NvidiaDriver,
        OpenstackImageInfo,
        PackageFacts,
        Ping,
        Rke2Survey,
        ServiceFacts,
        Setup,
        Slurp,
        Stat,
        WaitFor,
        ZoneVerdict,
    ]
    recipes: [
        Containerd,
        Disk,
        FirewallZone,
        Kubernetes,
        KubernetesPackages,
        LonghornPrerequisites,
        Nftables,
        NvidiaRuntime,
        Raid,
        Rke2,
    ]
}
