//! The lab suite: the real binary against real sshd, sudo and systemd on disposable hosts. `run.sh` runs it.
//!
//! `harness` boots the hosts and runs the controller. Each other file is one subject.

#![allow(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

mod adoption;
mod algorithms;
mod bad_hosts;
mod bridge;
mod canary;
mod closed_network;
mod cluster;
mod cluster_modules;
mod containerd;
mod day_two;
mod enrolling;
mod escalation;
mod estate;
mod faults;
mod firewalls;
mod flux;
mod hardened;
mod harness;
mod healing;
mod history;
mod homelab;
mod host_keys;
mod interruption;
mod kinds;
mod logins;
mod meeting;
mod nftables;
mod node_preparation;
mod node_storage;
mod openstack;
mod packages;
mod pipeline;
mod plans;
mod playbooks;
mod previews;
mod programs;
mod reconfigure;
mod rehearsal;
mod rke2;
mod routes;
mod running_system;
mod storage;
mod talos;
mod transfers;
mod trust;
mod unprivileged;
mod vm;
mod zones;
