//! Whole simulations. Every plan in them passes through the independent checker.

mod cases;
mod comparing;
mod controllers;
mod cron_jobs;
mod dumps;
mod examples;
mod hpas;
mod inputs;
mod load;
mod manifests;
mod mutations;
mod policy;
mod proportional;
mod rig;
mod scheduling;
