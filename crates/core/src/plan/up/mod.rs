//! Scale-up: one plan, across all groups, for every pod that has no room.
//!
//! The plan that a pass ends on is seated from scratch, exactly as the next pass will seat the same pods on the nodes
//! then on their way. So the next pass finds nothing more to buy, and needs no memory to know it.

mod bids;
mod classes;
mod disputes;
mod headroom;
mod offers;
mod outcome;
mod requests;
mod shop;
mod thrift;
mod wave;

use std::sync::Arc;

pub(super) use headroom::spare_pods;
pub(super) use offers::may_order;

use self::classes::{Errand, Triage};
use self::shop::{Basket, Shop};
use super::desk::Desk;
use super::survey::Survey;
use crate::fit::{Board, SlotId};
use crate::model::Pod;
use crate::report::PendingPods;

pub(super) struct Bought {
    pub pending: Vec<PendingPods>,
    /// The nodes that this pass orders.
    pub basket: Basket,
    /// The nodes whose room makes up the headroom.
    pub headroom: Vec<SlotId>,
}

pub(super) fn scale_up<'a>(
    survey: &'a Survey<'a>,
    board: &mut Board<'a>,
    desk: &mut Desk,
    spare_pods: &'a [(Arc<Pod>, usize)],
) -> Bought {
    let Triage { mut settled, nominated, pending, waiting } = Triage::of(survey, desk);
    let mut shop = Shop::open(survey, board, desk, &nominated);
    let bookings = requests::bookings(survey, desk);
    shop.admit(Errand::Booked, bookings);
    shop.admit(Errand::Pods, pending);
    settled.extend(shop.review_disputes(desk));
    shop.raise_to_minimums();
    shop.settle_pods(desk);
    shop.serve_requests(desk);

    shop.admit(Errand::Waiting, waiting);
    let spare = spare_pods.iter().flat_map(|(pod, count)| std::iter::repeat_n(pod, *count));
    if !shop.admit(Errand::Headroom, spare.collect()) {
        shop.settle(desk);
    }
    shop.order(desk);
    let headroom = shop.seats_of(Errand::Headroom).collect();
    settled.extend(shop.verdicts());
    Bought { pending: settled, basket: shop.basket, headroom }
}
