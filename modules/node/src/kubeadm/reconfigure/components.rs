//! Brings one node's static pods and its kubelet to the cluster's settings and to its own.

use std::path::Path as FilePath;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::Result;
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use serde_json::Value;

use super::registration::Registration;
use super::trial::{self, Patience, Restart};
use super::{addons, config_maps, kubelet, shared, static_pods};
use crate::Nodes;
use crate::kubeadm::config::{CLUSTER, Config, KUBELET};
use crate::kubeadm::evidence::Evidence;
use crate::kubeadm::patches::{self, Patches};
use crate::kubeadm::setting::{self, Path};

/// One document of the cluster.
#[derive(Default)]
pub(super) struct Wanted {
    pub(super) settings: Value,
    /// Those that the task names.
    pub(super) named: Vec<Path>,
    /// Those, and the ones that every node follows.
    pub(super) paths: Vec<Path>,
}

/// What is found out about a node, one component after the other.
pub(crate) struct Plan {
    pub(super) host: Evidence,
    pub(super) restarts: Vec<Restart>,
    pub(super) unmet: Vec<Failure>,
    pub(super) warnings: Vec<String>,
    patience: Patience,
    recorded: Patches,
    /// As they will be.
    patches: Patches,
    /// The task speaks of them, and so the files have to match them.
    converges_patches: bool,
    has_unfinished_trial: bool,
}

impl Plan {
    pub(super) fn folder(&self) -> Option<&str> {
        self.patches.directory.as_deref()
    }

    /// Whether a component's file has to be compared even where no setting is named.
    pub(super) fn has_patches(&self) -> bool {
        self.converges_patches && (self.patches.directory.is_some() || !self.recorded.settings.is_empty())
    }

    /// What patches set in a component's file, or used to. `write` gives that file for a folder of patches.
    pub(super) fn patched(
        &mut self,
        component: &str,
        wanted: &Value,
        write: &dyn Fn(Option<&str>) -> Result<Value>,
    ) -> Result<Vec<Path>> {
        if !self.has_patches() {
            return Ok(Vec::new());
        }
        let now = setting::differing(&write(None)?, wanted);
        let earlier = self.patches.settings.remove(component).unwrap_or_default();
        if !now.is_empty() {
            self.patches.settings.insert(component.into(), now.clone());
        }
        Ok([now, earlier].concat())
    }
}

pub(crate) enum Change {
    TakeBack(Patience),
    Try(Vec<Restart>, Patience),
    Record(Patches),
}

impl StateModule<Nodes> for proto::KubeadmComponents {
    type Observed = Plan;
    type Change = Change;
    type Returns = proto::KubeadmComponentsResult;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Plan> {
        let given = Config::given(self.registration.as_ref())?;
        let registration = Registration::of(&given, self.is_first);
        let recorded = Patches::recorded()?;
        let mut plan = Plan {
            host: Evidence::gather(None)?,
            restarts: Vec::new(),
            unmet: Vec::new(),
            warnings: Vec::new(),
            patience: Patience {
                static_pod: registration.patience("controlPlaneComponentHealthCheck"),
                kubelet: registration.patience("kubeletHealthCheck"),
            },
            patches: recorded.clone(),
            recorded,
            converges_patches: registration.patches().is_some(),
            has_unfinished_trial: trial::is_unfinished(),
        };
        if self.only_takes_back || plan.has_unfinished_trial {
            return Ok(plan);
        }
        let address = self.registration.as_ref().and_then(|given| given.advertise_address.as_deref());
        registration.check_fixed(address, &plan.host, context)?;

        if let Some(folder) = registration.patches() {
            plan.patches.directory = folder;
        }
        if let Some(folder) = plan.folder().filter(|folder| !FilePath::new(folder).is_dir()) {
            let lack = Failure::lacks_folder(folder, format!("this host has no folder {folder} for its patches"));
            plan.unmet.push(lack);
            return Ok(plan);
        }
        if let Some(folder) = plan.folder().filter(|_| plan.converges_patches) {
            foresight::note_content(folder.as_ref(), context);
            patches::check_names(folder)?;
        }
        kubelet::plan(&mut plan, &wanted(self, &given, KUBELET)?, &registration, context)?;
        if plan.host.is_control_plane() {
            if plan.converges_patches {
                addons::check(&mut plan, context)?;
            }
            static_pods::plan(&mut plan, &wanted(self, &given, CLUSTER)?, context)?;
        }
        Ok(plan)
    }

    fn decide(&self, plan: &Plan, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        if plan.has_unfinished_trial {
            return Ok(vec![Change::TakeBack(plan.patience)]);
        }
        report.unmet.clone_from(&plan.unmet);
        report.warnings.clone_from(&plan.warnings);
        report.returns.restarted = plan.restarts.iter().map(|restart| restart.component.into()).collect();
        report.returns.has_record_to_write = plan.patches != plan.recorded;
        let mut changes = Vec::new();
        if !plan.restarts.is_empty() {
            changes.push(Change::Try(plan.restarts.clone(), plan.patience));
        }
        if plan.patches != plan.recorded {
            changes.push(Change::Record(plan.patches.clone()));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Plan, _: &Context) -> Vec<Effect> {
        match change {
            Change::TakeBack(_) => {
                let line = "+ put back the files from before a change that was cut short\n";
                vec![Effect::update(resource("cluster", "this node's settings")).shown_as_text(line)]
            }
            Change::Try(restarts, _) => restarts.iter().flat_map(Restart::effects).collect(),
            Change::Record(_) => Vec::new(),
        }
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::TakeBack(patience) => trial::recover(*patience, door),
            Change::Try(restarts, patience) => trial::run(restarts, *patience, door),
            Change::Record(patches) => patches.record(door),
        }
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("kubeadm".into())]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Nodes> for proto::KubeadmComponents {
    fn healing(&self) -> Healing {
        crate::kubeadm::NOT_PINNED
    }
}

fn wanted(task: &proto::KubeadmComponents, given: &Config, kind: &str) -> Result<Wanted> {
    let Some(document) = task.settings.as_ref().and_then(|settings| settings.documents.get(kind)) else {
        return Ok(Wanted::default());
    };
    let ((settings, followed), named) = (config_maps::open(document)?, shared::named(given, kind));
    Ok(Wanted { settings, paths: setting::distinct([&named[..], &followed].concat()), named })
}
