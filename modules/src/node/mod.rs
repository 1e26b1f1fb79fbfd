//! The `hostwright.node` modules. Each is a `recipe` of other tasks, and `packages` gives those that install something.
//! Both firewalls put their changes on `trial`.

mod containerd;
mod disks;
mod kubeadm;
mod kubernetes;
mod longhorn;
mod nftables;
mod nvidia;
pub(crate) mod packages;
mod parts;
mod rke2;
mod trial;
mod zone;

pub use kubeadm::node_status;
pub use kubernetes::Version as KubernetesVersion;
pub use rke2::service::PATH as RKE2_CONFIG;
