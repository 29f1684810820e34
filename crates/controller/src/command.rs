//! `bellows run`: ties the controller to this process' arguments, signals, streams and sockets.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};
use bellows_client::log::{self, MakeWriterExt, Output};
use bellows_client::{Api, Clock, Connection, Registry, client, http};
use bellows_ingest::settings::flags::{self, Logging, Settings};
use bellows_output::Stdout;
use kube::Config;
use tokio::signal::unix::{SignalKind, signal};

use crate::observe::endpoints;
use crate::{Controller, Health, Servers};

/// Runs the autoscaler with the stock autoscaler's arguments, until a signal. Call it outside any async runtime.
pub fn run(arguments: impl IntoIterator<Item = String>) -> Result<()> {
    run_with(Vec::from_iter(arguments), |name| std::env::var(name).ok(), "Settings from the command line")
}

/// Like [`run`], with other variables than the process'. `source` says where they and the arguments came from.
pub fn run_with(arguments: Vec<String>, variable: impl Fn(&str) -> Option<String>, source: &str) -> Result<()> {
    let settings = Settings::read(&arguments, variable)?;
    if settings.help {
        return Ok(write!(Stdout, "{}", flags::help())?);
    }
    start_log(&settings.logging)?;
    log::info!(1, "Cluster Autoscaler: bellows {}", env!("CARGO_PKG_VERSION"));
    let deciding = flags::deciding_arguments(arguments.iter().map(String::as_str)).join(" ");
    let deciding = if deciding.is_empty() { "the defaults" } else { &deciding };
    log::info!(0, "{source}: {deciding}. The policy is read from the namespace {}", settings.namespace);
    settings.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    // The planner has this thread to itself. One more keeps up with the watches, the lease and the writes.
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?
        .block_on(serve(settings, arguments))
}

async fn serve(settings: Settings, arguments: Vec<String>) -> Result<()> {
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::quit())?];
    let (metrics, health) = (Registry::default(), Health::default());
    let servers = connect(&settings.connection).await?;
    let listener = http::listen(&settings.address)
        .await
        .with_context(|| format!("cannot listen on {}; give another --address", settings.address))?;
    log::info!(0, "Serving /metrics and /health-check on {}", listener.local_addr()?);
    tokio::spawn(endpoints::serve(listener, metrics.clone(), health.clone()));

    // A container keeps its name and process id through a restart, and so resumes its own lease. Two processes of one
    // host differ.
    let host = std::env::var_os("POD_NAME").map_or_else(hostname::get, Ok)?;
    let identity = format!("{}_{}", host.to_string_lossy(), std::process::id());
    let stop = async {
        futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        log::info!(1, "Received a signal; finishing the writes under way");
    };
    Controller { settings, arguments, servers, clock: Clock::system(), identity, metrics, health }.run(stop).await
}

async fn connect(flags: &flags::Connection) -> Result<Servers> {
    let workload = Api::new(match (&flags.kubeconfig, &flags.server) {
        (None, Some(url)) => client(Config::new(url.parse().with_context(|| format!("--kubernetes: {url:?}"))?))?,
        _ => Connection { kubeconfig: flags.kubeconfig.clone(), context: flags.context.clone() }.client().await?,
    });
    let management = match &flags.cloud_config {
        Some(path) => Api::new(Connection { kubeconfig: Some(path.clone()), context: None }.client().await?),
        None if flags.cloud_config_authoritative => Api::new(client(Config::incluster().context(
            "--clusterapi-cloud-config-authoritative needs --cloud-config, or a pod in the management cluster",
        )?)?),
        None => workload.clone(),
    };
    Ok(Servers { workload, management })
}

fn start_log(logging: &Logging) -> Result<()> {
    let output = match logging.file.as_ref().filter(|_| !logging.to_stderr) {
        None => Output::new(io::stderr),
        Some(path) => {
            let file = File::options().create(true).append(true).open(path);
            let file = file.with_context(|| format!("--log-file: cannot write {}", path.display()))?;
            if logging.also_to_stderr { Output::new(file.and(io::stderr)) } else { Output::new(file) }
        }
    };
    log::start(logging.verbosity, logging.json, output);
    Ok(())
}
