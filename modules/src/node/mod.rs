//! The `hostwright.node` modules. Each is a `recipe` of other tasks, and `packages` gives those that install something.

mod kubeadm;
mod kubernetes;
pub(crate) mod packages;
pub(crate) mod recipe;
