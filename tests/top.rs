//! `bellows top` on dumps and scenarios, in a real pseudo-terminal.

#[path = "lab/harness/screen.rs"]
#[allow(dead_code, reason = "the lab's tests use the rest")]
mod screen;

use std::io::BufRead;
use std::process::Command;

use screen::Screen;
use serde_json::json;

const SHOP: &str = "top --from docs/samples/shop.json.gz";
const DOWN: &str = "\u{1b}[B";
const ESCAPE: &str = "\u{1b}";

fn has_colour(screen: &Screen) -> bool {
    let now = screen.now();
    let mut cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
    cells.any(|(row, column)| now.cell(row, column).unwrap().fgcolor() != vt100::Color::Default)
}

fn first_node(shown: &str) -> &str {
    shown.lines().skip_while(|line| !line.starts_with("NODE")).nth(1).unwrap()
}

#[tokio::test]
async fn every_pane_fits_80_by_24_and_follows_the_window() {
    let screen = Screen::start("top --example playground --at 30m --speed 1", &[]);
    let totals = ["10 nodes, 165 pods, 10 pending", "1.92 USD an hour", "nodes 10 of 10", "q quit"];
    screen.shows(&totals).await;
    screen.shows(&["worker-1c", "96%", "limit on nodes is 10", "joined worker-1d"]).await;
    assert!(has_colour(&screen));
    screen.resize(40, 140);
    screen.shows(&["ip-10-0-0-1.ec2.internal", "m6i.xlarge"]).await;
    screen.resize(2, 5);
    screen.resize(24, 80);
    screen.shows(&totals).await;
    screen.press("q");
    screen.ends_with(0).await;
}

#[tokio::test]
async fn the_keys_sort_filter_and_explain() {
    let screen = Screen::start(SHOP, &[]);
    screen.shows(&["20 nodes", "3.84", "of 20", "sort: state"]).await;
    screen.press("s");
    let sorted = screen.shows(&["sort: ", "!sort: state"]).await;
    screen.press("r");
    screen.shows(&[&format!("!{}", first_node(&sorted)), "q quit"]).await;

    screen.press("/no-such-name");
    screen.shows(&["Filter: no-such-name_", "!%"]).await;
    screen.press(&"\u{7f}".repeat(12));
    screen.press("0-0-18.\r");
    screen.shows(&["Esc clear \"0-0-18.\"", "!of 20"]).await;
    screen.press("\r");
    screen.shows(&["Node ip-10-0-0-18.ec2.internal", "Esc back"]).await;
    screen.press(ESCAPE);
    screen.shows(&["Esc clear"]).await;
    screen.press(ESCAPE);
    screen.shows(&["/ filter", "1-", "of 20"]).await;
    screen.press(&DOWN.repeat(30));
    screen.shows(&["-20 of 20"]).await;
    screen.press("\u{3}");
    screen.ends_with(0).await;
}

#[tokio::test]
async fn a_scenario_plays_to_its_end_and_can_be_paused() {
    let screen = Screen::start("top --example playground --at 40m10s --speed 1", &[]);
    screen.shows(&["at 1x", "unneeded"]).await;
    screen.press(" ");
    screen.shows(&["paused"]).await;
    screen.press(" ++++++++++++");
    screen.shows(&["1:40:00 of 1:40:00", "8 nodes", "was removed"]).await;
}

#[tokio::test]
async fn no_color_is_heeded() {
    let screen = Screen::start(SHOP, &[("NO_COLOR", "1")]);
    screen.shows(&["20 nodes", "q quit"]).await;
    assert!(!has_colour(&screen));
}

#[tokio::test]
async fn the_terminal_is_restored_after_a_signal_and_after_a_failure() {
    for signal in ["TERM", "INT", "HUP", "QUIT"] {
        let screen = Screen::start(SHOP, &[]);
        screen.shows(&["q quit"]).await;
        assert!(screen.now().alternate_screen());
        screen.signal(signal);
        screen.ends_with(0).await;
    }
    // It connects once the view is up, to a port that was ours a moment ago.
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = json!({
        "clusters": [{ "name": "c", "cluster": { "server": format!("http://{address}") } }],
        "contexts": [{ "name": "c", "context": { "cluster": "c" } }],
        "current-context": "c",
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    let screen = Screen::start("top", &[("KUBECONFIG", file.path().to_str().unwrap())]);
    assert!(screen.ends_with(1).await.contains("error: "));
}

#[tokio::test]
async fn names_are_shown_as_text_in_a_terminal_and_in_a_pipe() {
    let status = json!({ "allocatable": { "cpu": "4", "memory": "16Gi", "pods": "110" } });
    let node = json!({ "kind": "Node", "metadata": { "name": "a\u{1b}[?1049l\u{202e}\nb" }, "status": status });
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, node.to_string()).unwrap();
    let arguments = format!("top --from {}", file.path().display());
    let screen = Screen::start(&arguments, &[]);
    screen.shows(&["1 node", "q quit"]).await;
    screen.press("\r");
    screen.shows(&["[?1049l", "Esc back", "!\u{202e}"]).await;
    assert!(screen.now().alternate_screen());

    let output = Command::new(env!("CARGO_BIN_EXE_bellows")).args(arguments.split(' ')).output().unwrap();
    let frame = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && first_node(&frame).contains("[?1049l"), "{frame}");
    assert!(!frame.contains(['\u{1b}', '\u{202e}']) && frame.matches("bellows top").count() == 1, "{frame}");
}

#[tokio::test]
async fn it_ends_when_its_terminal_is_closed() {
    let (pty, pts) = pty_process::blocking::open().unwrap();
    pty.resize(pty_process::Size::new(24, 80)).unwrap();
    let command = pty_process::blocking::Command::new(env!("CARGO_BIN_EXE_bellows")).env("TERM", "xterm");
    let mut top = command.current_dir(env!("CARGO_MANIFEST_DIR")).args(SHOP.split(' ')).spawn(pts).unwrap();
    assert!(std::io::BufReader::new(pty).split(b'%').nth(3).is_some_and(|read| read.is_ok()));
    for _ in 0..600 {
        if top.try_wait().unwrap().is_some() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    top.kill().unwrap();
    assert_eq!(top.wait().unwrap().to_string(), "exit status: 0");
}
