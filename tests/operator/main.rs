//! The operator, the settings commands and the installation, on real control planes and through the real `oc`.

#[path = "../lab/harness/mod.rs"]
mod harness;
mod https;
mod operator_cluster;
mod pod;
mod terminal;

mod autoscaler;
mod beside;
mod config;
mod crds;
mod docs;
mod groups;
mod image;
mod install;
mod playground;
mod pools;
mod releases;
mod serving;
