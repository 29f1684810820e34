//! Questions put to small clusters, each read from manifests as a dump would be.

mod cases;
mod cluster;
mod nodes;
mod playground;
mod settings;
mod text;
