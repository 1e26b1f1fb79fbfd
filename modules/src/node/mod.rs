//! The `hostwright.node` modules. Each is a `recipe` of other tasks, and `packages` gives those that install something.

mod containerd;
mod disks;
mod kubeadm;
mod kubernetes;
mod longhorn;
mod nvidia;
pub(crate) mod packages;
pub(crate) mod recipe;
mod zone;

pub use kubeadm::node_status;
pub use kubernetes::Version as KubernetesVersion;
