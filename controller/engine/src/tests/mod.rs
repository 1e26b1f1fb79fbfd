//! The engine with no host: `harness` stands in for the actions, and records the events.

mod blocks;
mod failures;
mod handlers;
mod harness;
mod hooks;
mod steps;
mod strategies;
