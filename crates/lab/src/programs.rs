//! Finding the programs that the lab runs, and installing those that are missing from conda-forge.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const KUBERNETES_SERVER: &str = "kubernetes-server=1.34";

/// A program, and the conda-forge package that has it.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// The executable's file name.
    pub name: &'static str,
    /// A package name, with a version if it matters: `kubernetes-server=1.34`.
    pub package: &'static str,
}

/// The API server's database.
pub const ETCD: Program = Program { name: "etcd", package: "etcd" };
/// The API server.
pub const API_SERVER: Program = Program { name: "kube-apiserver", package: KUBERNETES_SERVER };
/// The scheduler.
pub const SCHEDULER: Program = Program { name: "kube-scheduler", package: KUBERNETES_SERVER };
/// The controllers of Deployments, DaemonSets, disruption budgets and the rest.
pub const CONTROLLER_MANAGER: Program = Program { name: "kube-controller-manager", package: KUBERNETES_SERVER };
/// OpenShift's client.
pub const OC: Program = Program { name: "oc", package: "openshift-cli" };
/// Kubernetes' client.
pub const KUBECTL: Program = Program { name: "kubectl", package: "kubernetes-client=1.34" };
/// The metrics server.
pub const PROMETHEUS: Program = Program { name: "prometheus", package: "prometheus" };
/// The manifest templater.
pub const HELM: Program = Program { name: "helm", package: "kubernetes-helm" };

// These two are bellows itself, and are never looked for.
pub(crate) const OPERATOR: Program = Program { name: "operator", package: "" };
pub(crate) const AUTOSCALER: Program = Program { name: "autoscaler", package: "" };

pub(crate) const ALL: [Program; 6] = [ETCD, API_SERVER, SCHEDULER, CONTROLLER_MANAGER, OPERATOR, AUTOSCALER];
pub(crate) const CONTROL_PLANE: [Program; 4] = [ETCD, API_SERVER, SCHEDULER, CONTROLLER_MANAGER];

/// The path of a program: in `bin_dir` (or else `BELLOWS_LAB_BIN`), else on `PATH`, else [`install`]ed.
pub fn locate(program: Program, bin_dir: Option<&Path>) -> Result<PathBuf> {
    match in_bin_dir(program.name, bin_dir)?.or_else(|| on_path(program.name)) {
        Some(found) => Ok(found),
        None => installed(program.name, program.package, "on PATH or in"),
    }
}

/// The same for one version of a program. `PATH` is passed over, since it could have any.
pub(crate) fn locate_in_package(program: Program, bin_dir: Option<&Path>, package: &str) -> Result<PathBuf> {
    in_bin_dir(program.name, bin_dir)?.map_or_else(|| installed(program.name, package, "in"), Ok)
}

fn in_bin_dir(name: &str, bin_dir: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(folder) = bin_dir.map(Path::to_owned).or_else(|| env_path("BELLOWS_LAB_BIN")) else { return Ok(None) };
    ensure!(folder.is_dir(), "{} is not a folder; check --bin-dir and BELLOWS_LAB_BIN", folder.display());
    Ok(executable(&folder, name))
}

fn installed(name: &str, package: &str, places: &str) -> Result<PathBuf> {
    let folder = install(package).with_context(|| {
        format!("{name} is missing; put it {places} the folder named by --bin-dir or BELLOWS_LAB_BIN")
    })?;
    executable(&folder, name).with_context(|| format!("the conda-forge package {package} has no program {name}"))
}

/// Installs a conda-forge package into the user's cache, unless it is there already, and returns its `bin` folder.
///
/// `install("kubernetes-server=1.30")` gives a folder for [`Options::bin_dir`](crate::Options::bin_dir).
pub fn install(package: &str) -> Result<PathBuf> {
    let cache = user_folder("XDG_CACHE_HOME", ".cache")?.join("programs");
    let name = package.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let prefix = cache.join(&name);
    let complete = prefix.join(".complete");
    if complete.exists() {
        return Ok(prefix.join("bin"));
    }
    let micromamba = on_path("micromamba")
        .with_context(|| format!("micromamba, which would install {package} from conda-forge, is not on PATH"))?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    // Tests start labs side by side: one installs, and the others wait for it.
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !complete.exists() {
        eprintln!("Installing {package} from conda-forge into {}", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(&prefix).context("cannot remove an interrupted installation")?;
        }
        let output = Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "--prefix"])
            .arg(&prefix)
            .arg(package)
            .stdin(Stdio::null())
            .output()
            .context("cannot run micromamba")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "micromamba could not install {package}:\n{}", complaint.trim_end());
        File::create(complete)?;
    }
    Ok(prefix.join("bin"))
}

/// The `bellows` folder under an XDG base directory.
pub(crate) fn user_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let base = env_path(variable).or_else(|| Some(env::home_dir()?.join(under_home)));
    Ok(base.with_context(|| format!("there is no home folder; set HOME or {variable}"))?.join("bellows"))
}

fn env_path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| executable(&folder, name))
}

fn executable(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = path::absolute(folder.join(name)).ok()?;
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.permissions().mode() & 0o111 != 0).then_some(path)
}
