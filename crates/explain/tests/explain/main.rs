//! Questions put to small clusters, each read from manifests as a dump would be.

mod cases;
mod clouds;
mod cluster;
mod next_node;
mod nodes;
mod outdated;
mod playground;
mod refusals;
mod settings;
mod text;
mod verdict;
