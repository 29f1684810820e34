//! `bellows proportional` as a process in a lab, for the tests and the benchmark.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::harness::*;

pub const BELLOWS: &str = env!("CARGO_BIN_EXE_bellows");

/// A lab whose audited account has the original's role.
pub async fn under_the_original_role() -> TestCluster {
    let rbac = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/proportional/role.yaml");
    TestCluster::start(Options { rbac: Some(rbac), release: Some(Release::MAIN), ..quick() }).await
}

/// `words` are a container's command and arguments.
pub async fn start(lab: &Lab, kubeconfig: &Path, words: &[&str]) -> Autoscaler {
    start_program(lab, Path::new(BELLOWS), kubeconfig, words).await
}

pub async fn start_program(lab: &Lab, program: &Path, kubeconfig: &Path, words: &[&str]) -> Autoscaler {
    let mut command = Command::new(program);
    command.arg0(words[0]).args(&words[1..]).args(["--address=127.0.0.1:0", "--kubeconfig"]).arg(kubeconfig);
    let child = Child::spawn_with(lab, &mut command, &[("MY_POD_NAMESPACE", "default")]);
    Autoscaler { address: child.await_log("/metrics on ").await, child }
}

pub async fn await_replicas(lab: &Lab, url: &str, name: &str, replicas: usize) {
    let read = async || get(lab, url, name).await["spec"]["replicas"].clone();
    eventually(&format!("the replicas of {name}"), replicas, read).await;
}
