//! `bellows derive`.

use bellows_testkit::manifests::{deployment, group};
use serde_json::json;

use crate::Folder;

#[test]
fn what_it_prints_is_autoscaled_as_it_is_and_is_printed_again_unchanged() {
    let folder = Folder::new();
    folder.write("sets.json", json!([group("w-a", 0, 4, 0), group("w-b", 0, 2, 0), deployment("web", 1, "6")]));
    let command = "derive --from . --like 'w-*' --instance-types m6i.xlarge,c6i.2xlarge";
    let printed = folder.printed(command);
    assert!(
        printed.matches("kind: MachineAutoscaler").count() == 2 && !printed.contains("bellows.dev/deriv"),
        "{printed}"
    );
    folder.write("derived.yaml", &printed);
    assert_eq!(folder.printed(command), printed);
    let other = folder.printed(&command.replace("c6i", "r6i"));
    assert!(other.matches("kind: MachineAutoscaler").count() == 2 && !other.contains("c6i"), "{other}");

    folder.write("scenario.yaml", "{version: 1, duration: 10m, expect: {pending: 0, groups: {w-a-c6i-2xlarge: 1}}}");
    assert!(!folder.printed("simulate .").contains("create"));
}

#[test]
fn what_cannot_be_derived_is_refused_with_the_reason() {
    let folder = Folder::new();
    folder.write("sets.json", group("w", 0, 4, 0));
    for (options, cause) in [
        ("--like w --instance-types m6i.xlarg", "--instance-types: \"m6i.xlarg\" is no known type"),
        ("--like w --instance-types m7g.xlarge", "its boot image is for amd64"),
        ("--like v --instance-types c6i.xlarge", "no autoscaled MachineSet has such a name"),
        ("", "the policy has no derivedGroups"),
    ] {
        folder.refuses(&format!("derive --from sets.json {options}"), &[cause]);
    }
}
