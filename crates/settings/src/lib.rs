//! `bellows config` and `bellows pool`: the autoscaler's settings, under the `rosa` CLI's flag names.
//! `bellows install` and `bellows uninstall` move those settings between the stock autoscaler and ours.
//! `bellows prices` writes the policy's price list, and `bellows derive` prints derived groups as manifests.
//!
//! A command works out its changes, checks them here, has the server check them all, and only then writes.
//! `docs/settings.md` is the manual.

mod change;
pub mod config;
pub mod derive;
pub mod install;
mod json;
mod managed;
pub mod pool;
pub mod prices;
mod session;
