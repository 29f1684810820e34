//! `bellows lab up --example`: the cluster that a built-in scenario starts from.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bellows_platform::cloud;
use include_dir::Dir;
use serde::Deserialize;

use crate::folder::{ADMIN_KUBECONFIG, EXAMPLES, Folder};
use crate::programs::{OC, locate};
use crate::{Platform, read_manifests};

/// Among the unpacked examples, the file that names the one that was applied.
const APPLIED: &str = ".applied";

/// The folder of the example that a lab was started with.
pub fn applied(folder: &Folder) -> Option<PathBuf> {
    let root = folder.file(EXAMPLES);
    Some(root.join(std::fs::read_to_string(root.join(APPLIED)).ok()?))
}

#[derive(Deserialize)]
struct Scenario {
    start: Vec<PathBuf>,
}

pub struct Example<'a> {
    all: &'a Dir<'a>,
    name: String,
    start: Vec<PathBuf>,
    oc: PathBuf,
}

impl<'a> Example<'a> {
    /// Finds all that is needed, before a lab is started for it.
    pub fn find(all: &'a Dir<'a>, name: String, bin_dir: Option<&Path>) -> Result<Self> {
        let read =
            |name: &str| serde_saphyr::from_str(all.get_file(format!("{name}/scenario.yaml"))?.contents_utf8()?).ok();
        let Scenario { start } = read(&name).with_context(|| {
            let names: Vec<_> =
                all.dirs().filter_map(|dir| dir.path().to_str()).filter(|name| read(name).is_some()).collect();
            format!("the lab has no example {name:?}; choose one of {}", names.join(", "))
        })?;
        Ok(Example { all, name, start, oc: locate(OC, bin_dir)? })
    }

    /// Unpacks the examples into the lab's folder, and applies this one's start.
    pub fn apply(self, folder: &Folder, platform: Platform) -> Result<()> {
        let root = folder.file(EXAMPLES);
        std::fs::create_dir(&root).and_then(|()| self.all.extract(&root)).context("cannot unpack the examples")?;
        move_machines(self.all, &root, platform)?;
        let home = root.join(&self.name);
        for path in self.start.iter().map(|part| home.join(part)) {
            let mut oc = Command::new(&self.oc);
            oc.args(["apply", if path.join("kustomization.yaml").exists() { "-k" } else { "-f" }]).arg(&path);
            oc.arg("--cache-dir").arg(root.join(".cache")).env("KUBECONFIG", folder.file(ADMIN_KUBECONFIG));
            let output = oc.output().context("cannot run oc")?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "the lab runs, but {} was refused: {}", path.display(), complaint.trim());
        }
        Ok(std::fs::write(root.join(APPLIED), self.name)?)
    }
}

/// Rewrites the unpacked files that have Machines or MachineSets, which are written for AWS.
fn move_machines(examples: &Dir<'_>, root: &Path, platform: Platform) -> Result<()> {
    let has_machines = |text: &str| text.contains("providerSpec:") && text.contains("kind: Machine");
    for file in examples.files().filter(|file| file.path().extension().is_some_and(|extension| extension == "yaml")) {
        if file.contents_utf8().is_some_and(has_machines) {
            let path = root.join(file.path());
            let mut objects = read_manifests(&path)?;
            if objects.iter_mut().map(|object| cloud::move_to(platform.0, object)).filter(|moved| *moved).count() > 0 {
                std::fs::write(&path, serde_saphyr::to_string_multiple(&objects)?)?;
            }
        }
    }
    examples.dirs().try_for_each(|folder| move_machines(folder, root, platform))
}
