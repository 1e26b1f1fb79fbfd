//! The modules that read and change objects. Each that changes them lists `edit`s, and `plan` carries those out.

mod definitions;
mod edit;
mod k8s;
mod patches;
mod plan;
mod readiness;
mod reads;
mod selector;
