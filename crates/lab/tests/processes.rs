//! A lab's processes and files: how they start, fail and end.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use bellows_lab::{Lab, Options};
use bellows_testkit::lab::*;

#[tokio::test]
async fn a_lab_keeps_its_folder_to_itself_and_ends_when_dropped() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { dir: Some(dir.path().to_owned()), ..quick() };
    let lab = Lab::start(options.clone()).await.unwrap();
    for entry in fs::read_dir(dir.path()).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?} is not private");
    }
    let second = Lab::start(options).await.err().unwrap();
    assert!(second.to_string().contains("already running"), "{second}");

    // Each program holds a lock on its log while it lives.
    let logs = ["etcd.log", "kube-apiserver.log", "kube-scheduler.log", "kube-controller-manager.log"];
    let alive = || logs.map(|log| File::open(dir.path().join(log)).unwrap().try_lock_shared().is_err());
    assert_eq!(alive(), [true; 4]);
    drop(lab);
    assert_eq!(alive(), [false; 4]);
}

#[tokio::test]
async fn a_file_that_the_lab_did_not_make_is_not_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("ca.crt"), "mine").unwrap();
    let error = Lab::start(Options { dir: Some(dir.path().to_owned()), ..quick() }).await.err().unwrap();
    assert!(error.to_string().contains("ca.crt was not made by a lab"), "{error}");
    assert_eq!(fs::read_to_string(dir.path().join("ca.crt")).unwrap(), "mine");
}

#[tokio::test]
async fn a_program_that_fails_to_start_shows_its_log() {
    let bin = tempfile::tempdir().unwrap();
    // The shell refuses etcd's flags, and says so.
    std::os::unix::fs::symlink("/bin/sh", bin.path().join("etcd")).unwrap();
    let error =
        Lab::start(Options { bin_dir: Some(bin.path().to_owned()), ..quick() }).await.err().unwrap().to_string();
    assert!(error.starts_with("etcd ended") && error.contains("option"), "{error}");
}
