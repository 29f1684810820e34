//! `bellows run` on real control planes, with no more rights than OpenShift gives its own autoscaler.

mod harness;

mod clouds;
mod cluster_api;
mod controllers;
mod derived;
mod differences;
mod disputes;
mod drift;
mod examples;
mod explain;
mod faults;
mod history;
mod monitoring;
mod playground;
mod proportional;
mod races;
mod releases;
mod removals;
mod settings;
mod shadow;
mod sizing;
mod steering;
