//! `bellows top`: a cluster's nodes, pending pods and decisions in a terminal, kept up to date.
//!
//! ```text
//! Feed (a live cluster, a dump, a scenario) ─ Update ─ View ─ draw ─ terminal | one frame as text
//! ```

mod draw;
mod feed;
mod rows;
mod terminal;
mod view;

pub use draw::one_frame;
pub use feed::{Feed, Playback, Update};
pub use rows::Sort;
pub use terminal::show;
pub use view::Options;
