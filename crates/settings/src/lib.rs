//! `bellows config` and `bellows pool`: the autoscaler's settings, under the `rosa` CLI's flag names.
//! `bellows install` and `bellows uninstall` move those settings between the stock autoscaler and ours.
//!
//! A command works out its changes, checks them here, has the server check them all, and only then writes.
//! `docs/settings.md` is the manual.

mod change;
pub mod config;
pub mod install;
mod json;
mod managed;
pub mod pool;
mod session;
