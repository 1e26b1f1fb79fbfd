//! `kubeadm_init` and `kubeadm_join`, as far as one host does them. The controller's half is in its `actions`.
//!
//! `evidence` is what a host has on disk, `cluster` what a control plane's API says, and `standing` what the two make
//! of a host. `launch` runs kubeadm with a `config`. `init` hands a blank host to `found` and a member to
//! `certificates`, and `addresses` checks arguments. The other files are one task each.

mod addresses;
mod certificates;
mod cluster;
mod config;
mod evidence;
mod found;
mod init;
mod invitation;
mod join;
mod launch;
mod membership;
mod node;
mod standing;
mod survey;

const NOT_PINNED: crate::Healing = crate::Healing::Uncovered("the healer never makes or joins a cluster");
