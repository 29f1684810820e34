//! `bellows config` and `bellows pool`: the autoscaler's settings, under the `rosa` CLI's flag names.
//!
//! A command works out its changes, checks them here, has the server check them all, and only then writes.
//! `docs/settings.md` is the manual.

mod change;
pub mod config;
mod json;
mod managed;
pub mod pool;
mod session;
