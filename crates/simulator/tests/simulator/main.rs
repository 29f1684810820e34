//! Whole simulations. Every plan in them passes through the independent checker.

mod cases;
mod comparing;
mod controllers;
mod dumps;
mod examples;
mod inputs;
mod load;
mod mutations;
mod policy;
mod proportional;
mod rig;
mod scheduling;
