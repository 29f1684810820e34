use serde_json::json;

use super::*;

#[test]
fn headroom_is_bought_kept_and_bought_again_once_pods_take_it() {
    let played =
        case([group("g", 0, 9, 1), deployment("web", 1, "3"), policy("headroom: [{requests: {cpu: 3}, pods: 2}]")])
            .at("1h", json!({ "scale": { "web": 3 } }))
            .play("2h");
    assert_eq!(played.sizes("g"), [3, 5]);
    assert_eq!(played.seen("1h30s").nodes_of("web").len(), 3, "the new pods waited for no machine");
}

#[test]
fn headroom_in_proportion_follows_the_requests_up_and_down() {
    let played =
        case([group("g", 0, 20, 4), deployment("web", 4, "4"), policy("headroom: [{requests: {cpu: 4}, share: 50%}]")])
            .at("1h", json!({ "scale": { "web": 2 } }))
            .play("2h");
    assert_eq!((played.sizes("g")[0], played.final_sizes()), (6, vec![3]));
}

#[test]
fn a_scheduled_minimum_holds_for_its_hours_and_within_the_maximum() {
    let rules = policy("minimums: [{group: g, min: 9, window: {from: '01:00', to: '02:00'}}]");
    let played = case([group("g", 1, 4, 1), rules]).play("3h");
    assert!((seconds("1h")..seconds("1h1m")).contains(&played.resized_at("g", 4)));
    assert!(played.resizes("g")[1].0 >= seconds("2h"));
    assert_eq!(played.final_sizes(), [1]);
}
