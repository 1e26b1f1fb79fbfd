//! `helm_template`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{self, Claim};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together, summary};
use hostwright_host::failure::Result;
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;

use super::chart::{self, Chart};
use super::program::{self, Helm};
use crate::Clusters;

pub(crate) struct Observed {
    helm: Rc<Helm>,
    rendered: proto::HelmResult,
    /// The files that `output_dir` lacks, or has with other content.
    stale: Vec<PathBuf>,
}

pub(crate) enum Change {
    Refresh,
    Write(Rc<Helm>, Vec<PathBuf>),
}

fn output_folder(task: &proto::HelmTemplate, context: &Context) -> Option<PathBuf> {
    task.output_dir.as_ref().map(|folder| expand::path(folder, context.environment))
}

fn render(
    task: &proto::HelmTemplate,
    helm: &Helm,
    into: Option<&Path>,
    context: &Context,
) -> Result<proto::HelmResult> {
    let chart = Chart::new(&task.chart, helm, context)?;
    let template =
        chart.flags_for(helm.command(&["template"], context)?).args(task.include_crds().then_some("--include-crds"));
    let template = template.args(task.show_only.iter().map(|file| format!("--show-only={file}")));
    let template = template.args(task.release_namespace.iter().map(|name| format!("--namespace={name}")));
    let template = template.args(into.map(|folder| format!("--output-dir={}", folder.display())));
    let mut returns = proto::HelmResult { rc: Some(0), ..Default::default() };
    program::perform(template.arg("--").args(&task.release_name).arg(&chart.reference), &mut returns)?;
    Ok(returns)
}

impl StateModule<Clusters> for proto::HelmTemplate {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::HelmResult;

    fn preliminaries(&self) -> Vec<(Change, Vec<Effect>)> {
        Vec::from_iter(chart::needs_refresh(&self.chart).then_some((Change::Refresh, Vec::new())))
    }

    fn observe(&self, context: &Context) -> Result<Observed> {
        let helm = Rc::new(Helm::find(&self.binary_path, &None, context)?);
        let Some(folder) = output_folder(self, context) else {
            return Ok(Observed { rendered: render(self, &helm, None, context)?, helm, stale: Vec::new() });
        };
        let trial = WorkFolder::private()?;
        let mut rendered = render(self, &helm, Some(trial.path()), context)?;
        let written = rendered
            .stdout()
            .lines()
            .filter_map(|line| Path::new(line.strip_prefix("wrote ")?).strip_prefix(trial.path()).ok());
        let is_stale =
            |file: &&Path| std::fs::read(trial.path().join(file)).ok() != std::fs::read(folder.join(file)).ok();
        let mut stale = Vec::from_iter(written.filter(is_stale).map(|file| folder.join(file)));
        stale.dedup();
        for text in [&mut rendered.stdout, &mut rendered.command].into_iter().flatten() {
            *text = text.replace(&trial.path().display().to_string(), &folder.display().to_string());
        }
        Ok(Observed { helm, rendered, stale })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.returns = seen.rendered.clone();
        Ok(Vec::from_iter((!seen.stale.is_empty()).then(|| Change::Write(seen.helm.clone(), seen.stale.clone()))))
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let Change::Write(_, files) = change else { return Vec::new() };
        let lines: String = files.iter().map(|file| format!("write {}\n", file.display())).collect();
        let above = files.iter().flat_map(|file| file.ancestors().skip(1));
        let new_folders = BTreeSet::from_iter(above.filter(|folder| folder.file_name().is_some() && !folder.exists()));
        let folders = new_folders.into_iter().map(|folder| Effect::create(claim::node(folder)));
        let files = files.iter().map(|file| Effect::create_or_update(file.exists(), claim::file(file)));
        shown_together(folders.chain(files), summary(lines))
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Refresh => chart::refresh(&Helm::find(&self.binary_path, &None, door)?, &self.chart, door),
            Change::Write(helm, _) => render(self, helm, output_folder(self, door).as_deref(), door).map(drop),
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Clusters> for proto::HelmTemplate {
    fn healing(&self) -> Healing {
        Healing::Uncovered("it renders a chart")
    }
}
