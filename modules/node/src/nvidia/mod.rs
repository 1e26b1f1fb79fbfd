//! `hostwright.node.nvidia_runtime`. It sets containerd's keys itself: nvidia-ctk would rewrite or copy the others.

mod driver;
mod toolkit;

use hostwright_core_modules::driver::recipe::Recipe;
use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_proto as proto;
use proto::detail::Module as Detail;
use proto::value::Kind;

use super::containerd;
use super::packages::{self, Family, Vendor};
use crate::Nodes;

/// They must all have one version.
const PACKAGES: [&str; 4] =
    ["nvidia-container-toolkit", "nvidia-container-toolkit-base", "libnvidia-container-tools", "libnvidia-container1"];

impl Recipe<Nodes> for proto::NvidiaRuntime {
    type Returns = proto::NvidiaRuntimeResult;

    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>> {
        let mut parts = vec![proto::NvidiaDriver {}.into_task()];
        let installs = packages::installs(self.source.as_ref());
        if installs {
            let family = Family::of_host()?;
            parts.push(packages::vendor_repository(&family, self.source.as_ref(), &nvidia(&family))?);
            parts.push(containerd::packages_at(&family, &PACKAGES, self.version.as_deref())?);
        }
        let cdi = self.cdi.unwrap_or(true);
        parts.push(proto::NvidiaToolkit { cdi }.into_task());

        let default = self.default.map(|is_default| Kind::Text(if is_default { "nvidia" } else { "runc" }.into()));
        let mut keys = Vec::from_iter(default.map(|name| containerd::key("cri.containerd.default_runtime_name", name)));
        if cdi {
            keys.push(containerd::key("cri.enable_cdi", Kind::Boolean(true)));
        }
        let runtimes = [("nvidia".into(), toolkit::runtime_path(installs, context))].into();
        parts.extend(containerd::in_force(proto::ContainerdSettings { keys, runtimes, ..Default::default() }));
        Ok(parts)
    }

    fn returns(&self, details: Vec<Detail>, _: &Context) -> Self::Returns {
        let restarted = Some(containerd::restarted(&details));
        let found = details.into_iter().find_map(|detail| match detail {
            Detail::NvidiaDriver(found) => Some(found),
            _ => None,
        });
        proto::NvidiaRuntimeResult { restarted, ..found.unwrap_or_default() }
    }
}

fn nvidia(family: &Family) -> Vendor<'static> {
    let path = if let Family::Apt { .. } = family { "stable/deb/$(ARCH)" } else { "stable/rpm/$basearch" };
    Vendor {
        name: "nvidia-container-toolkit",
        base: "https://nvidia.github.io/libnvidia-container",
        path: path.into(),
        key: "gpgkey".into(),
        signs_index: true,
        ..Vendor::default()
    }
}
