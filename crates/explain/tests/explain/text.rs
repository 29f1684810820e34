//! Whatever names and messages hold, they stay text.

use bellows_explain::{Extent, Question, Style};
use serde_json::json;

use crate::cluster::*;

const ODD: &str = "x\u{1b}[2J\nforged line\u{202e}\u{9b}'$(id)";

#[test]
fn control_characters_are_shown_as_escapes() {
    let mut cluster = Cluster::new();
    cluster.group(ODD, (0, 3), 1)["spec"]["replicas"] = json!(2);
    cluster.machine(ODD, "bad")["status"] = json!({"phase": "Failed", "errorMessage": ODD, "lastUpdated": stamp(0)});
    cluster.pod(ODD, "100m", Some(&format!("{ODD}-0")))["spec"]["volumes"] = json!([{"name": ODD, "emptyDir": {}}]);
    cluster.pod(ODD, "4", None);
    for question in [Question::Cluster, node("forged"), group("forged"), pod(ODD)] {
        let text = cluster.text(question);
        assert!(text.contains(r"x\u{1b}[2J\nforged"), "{text}");
        assert!(text.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{text:?}");
        assert!(!text.lines().any(|line| line.starts_with("forged")), "{text}");
    }
}

#[test]
fn colour_adds_nothing_but_colour() {
    let answer = crate::cases::two_nodes().case().unwrap().answer(&Question::Cluster, Extent::Screen).unwrap();
    let (plain, coloured) = (answer.text(&Style::default()), answer.text(&Style { colour: true, ..Style::default() }));
    let mut pieces = coloured.split('\u{1b}');
    let stripped: String =
        pieces.next().into_iter().chain(pieces.map(|piece| piece.split_once('m').unwrap().1)).collect();
    assert!(coloured != plain && stripped == plain);
}
