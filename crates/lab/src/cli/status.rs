//! `bellows lab status`, which is also what `up` prints.

use std::fmt;
use std::path::{Path, PathBuf};

use bellows_ingest::settings::resources::ClusterAutoscaler;
use serde::{Serialize, Serializer};

use super::supervisor::State;
use crate::folder::{ADMIN_KUBECONFIG, AUTOSCALER_KUBECONFIG, Folder};
use crate::programs::{ALL, CONTROL_PLANE, OPERATOR};
use crate::{NAMESPACE, Release};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    state: Phase,
    dir: PathBuf,
    running_programs: Vec<&'static str>,
    /// The programs that should be running.
    #[serde(skip)]
    expected: Vec<&'static str>,
    /// The folder of the example that the lab was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    example: Option<PathBuf>,
    #[serde(flatten)]
    access: Option<Access>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Phase {
    Stopped,
    Starting,
    Running,
    /// A program has died under the supervisor.
    Degraded,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    server: String,
    kubernetes: Option<String>,
    #[serde(serialize_with = "by_name", skip_serializing_if = "Option::is_none")]
    release: Option<Release>,
    supervisor_pid: u32,
    admin_kubeconfig: PathBuf,
    autoscaler_kubeconfig: PathBuf,
}

impl Status {
    pub fn of(folder: &Folder) -> Self {
        let running_programs: Vec<_> =
            ALL.into_iter().filter(|program| folder.is_running(*program)).map(|p| p.name).collect();
        let operator = folder.log(OPERATOR).exists().then_some(OPERATOR);
        let expected: Vec<_> = CONTROL_PLANE.into_iter().chain(operator).map(|program| program.name).collect();
        let claimed = folder.is_claimed();
        let access = State::read(folder).filter(|_| claimed).and_then(|state| {
            Some(Access {
                server: state.server?,
                kubernetes: state.kubernetes,
                release: state.release,
                supervisor_pid: state.pid,
                admin_kubeconfig: folder.file(ADMIN_KUBECONFIG),
                autoscaler_kubeconfig: folder.file(AUTOSCALER_KUBECONFIG),
            })
        });
        let state = match &access {
            Some(_) if expected.iter().all(|program| running_programs.contains(program)) => Phase::Running,
            Some(_) => Phase::Degraded,
            None if claimed => Phase::Starting,
            None => Phase::Stopped,
        };
        let example = super::example::applied(folder).filter(|_| claimed);
        Self { state, dir: folder.path().to_owned(), running_programs, expected, example, access }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dir = self.dir.display();
        match self.state {
            Phase::Stopped => write!(f, "No lab is running in {dir}. `bellows lab up` starts one.")?,
            Phase::Starting => write!(f, "A lab is starting in {dir}.")?,
            Phase::Running => write!(f, "A lab is running in {dir}.")?,
            Phase::Degraded => write!(f, "The lab in {dir} has lost a program.")?,
        }
        for program in &self.expected {
            match (&self.state, self.running_programs.contains(program)) {
                (Phase::Degraded, false) => write!(f, "\n{program} has ended; see {program}.log there.")?,
                (Phase::Stopped, true) => write!(f, "\n{program} has not ended yet.")?,
                _ => {}
            }
        }
        let Some(access) = &self.access else { return Ok(()) };
        if let (Some(release), Some(running)) = (access.release, &access.kubernetes) {
            write!(f, "\nIt stands in for OpenShift {release}, on Kubernetes {running}.")?;
            let own = format!("1.{}", release.kubernetes());
            if !running.starts_with(&format!("v{own}.")) {
                write!(f, " That release has Kubernetes {own}; to run it, give its programs with --bin-dir.")?;
            }
        }
        let (admin, autoscaler) = (shell_word(&access.admin_kubeconfig), shell_word(&access.autoscaler_kubeconfig));
        writeln!(f, "\n\nReach it at {} with oc or kubectl:\n  export KUBECONFIG={admin}", access.server)?;
        if !self.expected.contains(&OPERATOR.name) {
            return write!(f, "\nStart the autoscaler with:\n  {}", run_command(access.release, &autoscaler));
        }
        write!(
            f,
            "\nWhile a ClusterAutoscaler exists, the autoscaler runs, and logs to autoscaler.log in that folder."
        )?;
        match &self.example {
            Some(example) => {
                let step = shell_word(&example.join("steps/2-burst"));
                write!(f, " Try:\n  oc apply -k {step}\n  oc get ca,ma -n {NAMESPACE}\n  bellows explain")
            }
            None => write!(f, "\n`bellows lab up --example playground` starts a lab with machines and an autoscaler."),
        }
    }
}

fn by_name<S: Serializer>(release: &Option<Release>, serializer: S) -> Result<S::Ok, S::Error> {
    release.map(|release| release.to_string()).serialize(serializer)
}

/// The command that runs the autoscaler, as the release's operator would for an empty ClusterAutoscaler.
fn run_command(release: Option<Release>, kubeconfig: &str) -> String {
    let Some(installation) = release.map(Release::installation) else {
        return format!("bellows run --kubeconfig {kubeconfig} --namespace={NAMESPACE}");
    };
    let variables: String = installation.variables().iter().map(|(name, value)| format!("{name}={value} ")).collect();
    let arguments = ClusterAutoscaler::default().arguments(&installation).join(" ");
    format!("{variables}bellows run --kubeconfig {kubeconfig} --address=127.0.0.1:8085 {arguments}")
}

/// A path as it can be pasted into a shell.
fn shell_word(path: &Path) -> String {
    let path = path.display().to_string();
    let is_plain = path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
