//! The real binary, as a process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Lab, NAMESPACE, eventually};

const PASSES: &str = "cluster_autoscaler_function_duration_seconds_count{function=\"main\"}";
const LOG_TAIL_LINES: usize = 70;

/// A process that is killed when dropped, and shows its log if the test has failed.
pub struct Child {
    process: std::process::Child,
    log: PathBuf,
}

impl Child {
    /// The environment is emptied, so that no kubeconfig or proxy of the user's is picked up.
    pub fn spawn(lab: &Lab, command: &mut Command) -> Self {
        Child::spawn_with(lab, command, &[])
    }

    pub fn spawn_with(lab: &Lab, command: &mut Command, variables: &[(&str, &str)]) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let log = lab.dir().join(format!("child-{}.log", COUNT.fetch_add(1, Ordering::Relaxed)));
        Child {
            process: command
                .env_clear()
                .envs(variables.iter().copied())
                .stderr(File::create(&log).unwrap())
                .spawn()
                .unwrap(),
            log,
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Waits for a line with these words, and returns what follows them.
    pub async fn await_log(&self, words: &str) -> String {
        let rest = || Some(self.log().split_once(words)?.1.split_once('\n')?.0.to_owned());
        eventually(&format!("{words:?} in the log"), true, async || rest().is_some()).await;
        rest().unwrap()
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    pub fn cpu_time(&self) -> Duration {
        cpu_time(self.id())
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub async fn ended(&mut self) -> ExitStatus {
        let process = std::cell::RefCell::new(&mut self.process);
        eventually("the end of the process", true, async || process.borrow_mut().try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}\n", lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n"));
        }
    }
}

pub struct Autoscaler {
    pub child: Child,
    pub address: String,
}

impl Autoscaler {
    /// Passes often, and runs without a lease unless the flags ask for one, so that a successor need not wait.
    pub async fn start(lab: &Lab, flags: &str) -> Self {
        let flags = format!("--leader-elect=false --scan-interval=300ms --v=1 {flags}");
        Autoscaler::start_with(lab, lab.autoscaler_kubeconfig(), flags.split_whitespace()).await
    }

    pub async fn start_with(lab: &Lab, kubeconfig: &Path, flags: impl IntoIterator<Item = &str>) -> Self {
        Autoscaler::start_in(lab, kubeconfig, flags, &[]).await
    }

    /// Calls the binary by the name that the stock Deployment uses.
    pub async fn start_in(
        lab: &Lab,
        kubeconfig: &Path,
        flags: impl IntoIterator<Item = &str>,
        variables: &[(&str, &str)],
    ) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
        std::os::unix::process::CommandExt::arg0(&mut command, "cluster-autoscaler");
        command.args(["--address=127.0.0.1:0", "--namespace", NAMESPACE, "--kubeconfig"]).arg(kubeconfig).args(flags);
        let child = Child::spawn_with(lab, &mut command, variables);
        let port = child.await_log("/health-check on 127.0.0.1:").await;
        let port: String = port.chars().take_while(char::is_ascii_digit).collect();
        Autoscaler { child, address: format!("127.0.0.1:{port}") }
    }

    /// The sum of the series that start like this.
    pub async fn metric(&self, start: &str) -> f64 {
        let page = fetch(&self.address, "/metrics").await;
        let series = page.lines().filter(|line| line.starts_with(start));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub async fn nodes_ordered(&self) -> f64 {
        self.metric("cluster_autoscaler_scaled_up_nodes_total").await
    }

    /// Waits for several more passes: long enough to do whatever it is going to do, however slow the machine.
    pub async fn settle(&self) {
        let enough = self.metric(PASSES).await + 8.0;
        eventually("more passes", true, async || self.metric(PASSES).await >= enough).await;
    }

    /// Stops it as a kubelet would.
    pub async fn stop(mut self) {
        self.child.signal("TERM");
        assert!(self.child.ended().await.success());
    }
}

/// The body of a reply.
pub async fn fetch(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// User and system time, of all its threads.
pub fn cpu_time(process: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    // In hundredths of a second.
    let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    Duration::from_millis(10 * times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

/// A field of a process' memory status, such as `VmHWM:`.
pub fn mebibytes(process: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let kibibytes = status.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap();
    kibibytes.parse::<f64>().unwrap() / 1024.0
}
