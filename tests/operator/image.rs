//! The Containerfile's steps, run without a container engine on the binary that is under test.

use std::path::Path;
use std::process::Command;

use crate::terminal::BELLOWS;

#[test]
fn the_image_holds_all_that_the_program_needs_under_its_four_names() {
    let file = include_str!("../../Containerfile").replace("\\\n", "");
    let last = |instruction: &str| file.lines().rev().find_map(|line| line.strip_prefix(instruction)).unwrap();
    assert!(last("USER ").split(':').all(|id| id.parse::<u32>().is_ok_and(|id| id != 0)));
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    printed(Command::new("sh").args(["-c", last("RUN ")]).env("BINARY", BELLOWS).env("ROOT", root));

    // The image's own loader, kept from the libraries of this machine.
    let linked = printed(Command::new("ldd").arg(BELLOWS));
    let inside: Vec<String> =
        linked.split_whitespace().filter(|word| word.starts_with('/')).map(|path| format!("{root}{path}")).collect();
    let loader = inside.iter().find(|path| path.contains("/ld")).unwrap();
    let libraries = std::env::join_paths(inside.iter().map(|path| Path::new(path).parent().unwrap())).unwrap();
    let run = |options: &[&str], name: &str, arguments: &[&str]| {
        let mut command = Command::new(loader);
        command.env_clear().arg("--library-path").arg(&libraries).args(options);
        let path = Path::new(last("ENV PATH=")).join(name);
        printed(command.arg(format!("{root}{}", path.display())).args(arguments))
    };
    let loaded = run(&["--list"], "bellows", &[]);
    let mut sources = loaded.lines().filter_map(|line| line.split_once("=> ")).peekable();
    assert!(sources.peek().is_some() && sources.all(|(_, path)| path.starts_with(root)), "{loaded}");

    let [entry_point]: [String; 1] = serde_json::from_str(last("ENTRYPOINT ")).unwrap();
    assert!(run(&[], &entry_point, &["--version"]).contains(env!("CARGO_PKG_VERSION")));
    assert!(run(&[], "cluster-autoscaler", &["--help"]).contains("--max-nodes-total"));
    assert!(run(&[], "cluster-autoscaler-operator", &["-alsologtostderr", "--help"]).contains("WEBHOOKS_PORT"));
    assert!(run(&[], "/cluster-proportional-autoscaler", &["--help"]).contains("--default-params"));
    assert!(run(&[], &entry_point, &["--configmap=dns", "--target=deployment/dns", "-h"]).contains("--default-params"));
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
