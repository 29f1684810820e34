use std::fs;
use std::path::Path;

use bellows_ingest::manifests::{parse, read};

use crate::{CLUSTER, cluster};

#[test]
fn documents_and_lists_are_unpacked_with_their_lines() {
    let text = "---\n# nothing\n---\nkind: Node\n---\nkind: PodList\napiVersion: v1\nitems: [{}, {kind: Job}]\n---\n\
                {\"kind\": \"List\", \"items\": null}\n";
    let found = parse(Path::new("a.yaml"), text).unwrap();
    let found: Vec<_> = found.iter().map(|one| (one.line, one.object["kind"].as_str().unwrap())).collect();
    assert_eq!(found, [(4, "Node"), (6, "Pod"), (6, "Job")]);
}

#[test]
fn a_fault_names_the_file_and_line() {
    for (text, start) in [
        ("kind: Node\n---\nkind: Pod\nspec: a: b\n", "a.yaml:4: "),
        ("kind: Node\nkind: Pod\n", "a.yaml:2: duplicate"),
        ("kind: Node\n---\nname: a\n", "a.yaml:3: this object has no kind"),
        (&format!("kind: Node\nspec: {}{}", "[".repeat(200), "]".repeat(200)), "a.yaml:2: "),
    ] {
        let error = parse(Path::new("a.yaml"), text).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!("\u{feff}{}", CLUSTER.replace('\n', "\r\n"));
    fs::write(folder.path().join("a.YAML"), &text).unwrap();
    fs::write(folder.path().join("b.yml"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    fs::write(folder.path().join("._a.yaml"), b"\0\x05\x16").unwrap();
    let objects: Vec<_> = read(folder.path()).unwrap().into_iter().map(|manifest| manifest.object).collect();
    assert_eq!(objects, [cluster(), cluster()].concat());
}
