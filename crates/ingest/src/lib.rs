//! Turns everything that enters bellows from outside into the core's types. Nothing here talks to a server or prints.
//!
//! The three jobs are [`objects`], [`settings`] and [`dump`], each of which may use those before it. They share the
//! reading of [`manifests`] and [`units`]. [`price_lists`], [`history`] and [`dry_run`] are file formats
//! that stand apart.

pub mod dry_run;
pub mod dump;
pub mod history;
pub mod manifests;
pub mod objects;
pub mod price_lists;
pub mod settings;
pub mod units;
