//! Ties each variant of `Task` and `Detail` to the code for its message.

use hostwright_host::failure::Result;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::detail::Module as Detail;
use proto::task::Module as Task;

use crate::driver::healing::{Healing, Health, Target};
use crate::driver::kinds::{ActModule, Healable, QueryModule, StateModule};
use crate::driver::recipe::{self, Recipe};
use crate::driver::{self, act, state};

macro_rules! register {
    (states: [$($state:ident,)*] acts: [$($act:ident,)*] queries: [$($query:ident,)*] recipes: [$($recipe:ident,)*]) => {
        /// Runs one task to its end. It may be called from several threads at once.
        pub fn run(task: &proto::Task, context: &Context) -> proto::Outcome {
            match &task.module {
                $(Some(Task::$state(module)) => state::converge(module, context, Detail::$state),)*
                $(Some(Task::$act(module)) => act::perform(module, context, Detail::$act),)*
                $(Some(Task::$query(module)) => driver::answer(module, context, Detail::$query),)*
                $(Some(Task::$recipe(module)) => recipe::converge(module, run, context, Detail::$recipe),)*
                None => proto::Outcome {
                    failed: true,
                    msg: Some("this agent does not know the task's module".into()),
                    ..Default::default()
                },
            }
        }

        /// Looks for one task's drift, and with [`hostwright_host::Intent::Apply`] repairs it.
        pub fn reconcile(task: &proto::Task, context: &Context) -> std::result::Result<Health, String> {
            match &task.module {
                $(Some(Task::$state(module)) => state::reconcile(module, context).map_err(|failure| failure.msg),)*
                _ => Err("this agent cannot heal the task's module".into()),
            }
        }

        /// What the task owns on its host. Commands and reads own nothing.
        pub fn claims(task: &proto::Task, environment: &Environment) -> Vec<proto::Claim> {
            let kinds = match &task.module {
                $(Some(Task::$state(module)) => module.claims(environment),)*
                $(Some(Task::$act(module)) => module.claims(environment),)*
                $(Some(Task::$recipe(_)) => {
                    return parts(task).iter().flat_map(|part| claims(part, environment)).collect();
                })*
                _ => Vec::new(),
            };
            kinds.into_iter().map(|kind| proto::Claim { kind: Some(kind) }).collect()
        }

        /// Whether the controller may ask about the task before its turn.
        pub fn may_be_look(task: &proto::Task, is_preview: bool) -> bool {
            match &task.module {
                $(Some(Task::$state(module)) => module.may_be_look(),)*
                $(Some(Task::$act(module)) => module.may_be_look(is_preview),)*
                $(Some(Task::$query(module)) => module.may_be_look(),)*
                _ => false,
            }
        }

        /// What the resident agent may do about the task's drift, going by the module alone.
        pub fn healing(task: &proto::Task) -> Healing {
            match &task.module {
                $(Some(Task::$state(module)) => module.healing(),)*
                $(Some(Task::$act(module)) => module.healing(),)*
                $(Some(Task::$query(_)) => Healing::Reads,)*
                // This keeps it from being a handler that the agent runs. A pin holds its parts.
                $(Some(Task::$recipe(_)) => Healing::Watched("a node module as a whole"),)*
                None => Healing::Uncovered("this agent does not know the module"),
            }
        }

        /// The task as one task for each of its claims, if its module can split it.
        pub fn parts(task: &proto::Task) -> Vec<proto::Task> {
            let parts: Vec<Task> = match &task.module {
                $(Some(Task::$state(module)) => module.parts().into_iter().map(Task::$state).collect(),)*
                _ => return finest_parts(task),
            };
            parts.into_iter().map(|part| proto::Task { module: Some(part) }).collect()
        }

        /// The unit that the task restarts when it changes that unit's settings.
        pub fn restarts(task: &proto::Task) -> Option<&'static str> {
            match &task.module {
                $(Some(Task::$state(module)) => module.restarts(),)*
                _ => None,
            }
        }

        /// `None` unless the task is a recipe.
        pub(crate) fn recipe_parts(task: &proto::Task, context: &Context) -> Option<Result<Vec<proto::Task>>> {
            match &task.module {
                $(Some(Task::$recipe(module)) => Some(Recipe::parts(module, context)),)*
                _ => None,
            }
        }

        pub(crate) fn replay(task: &proto::Task, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
            match &task.module {
                $(Some(Task::$state(module)) => module.replay(content),)*
                _ => None,
            }
        }

        pub(crate) fn edit_target(task: &proto::Task) -> Option<Target<'_>> {
            match &task.module {
                $(Some(Task::$state(module)) => module.edit_target(),)*
                _ => None,
            }
        }
    };
}

/// A recipe's parts, each split as far as it goes. There are none for another task, or for bad arguments.
pub(crate) fn finest_parts(task: &proto::Task) -> Vec<proto::Task> {
    let split = |part: proto::Task| Some(parts(&part)).filter(|finer| !finer.is_empty()).unwrap_or(vec![part]);
    let whole = recipe_parts(task, &Context::unlinked(hostwright_host::Intent::Preview)).and_then(Result::ok);
    whole.into_iter().flatten().flat_map(split).collect()
}

register! {
    states: [
        Alternatives,
        Apt,
        AptKey,
        AptRepository,
        AptSource,
        Archive,
        Assemble,
        AuthorizedKey,
        BlockInFile,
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
        K8sJsonPatch,
        K8sScale,
        K8sTaint,
        KernelBlacklist,
        KnownHosts,
        KubeadmInit,
        KubeadmJoin,
        KubeadmMembership,
        KubeadmNode,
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
        Replace,
        Rke2Service,
        RpmKey,
        Seboolean,
        Sefcontext,
        Selinux,
        SelinuxCapability,
        Seport,
        Service,
        SharedMounts,
        Sudoers,
        SwapOff,
        Sysctl,
        Systemd,
        Timezone,
        Ufw,
        Unarchive,
        User,
        VolumeFilesystem,
        VolumeMount,
        X509Certificate,
        YumRepository,
        ZoneRules,
    ]
    acts: [
        Command,
        K8sExec,
        Kube,
        KubeadmInvitation,
        KubeadmStep,
        Raw,
        Script,
        Shell,
        Synchronize,
        Tempfile,
        Uri,
        ZoneVerdict,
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
