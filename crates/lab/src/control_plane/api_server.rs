//! kube-apiserver on a free loopback port, and its etcd.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Client, Config};
use serde_json::json;

use super::credentials::Credentials;
use super::{Process, Programs};
use crate::folder::{
    ADMIN_KUBECONFIG, CA_CERT, ETCD_DATA, ETCD_PEER_SOCKET, ETCD_SOCKET, Folder, SERVER_CERT, SERVER_KEY, TOKEN_KEY,
    TOKEN_PUBLIC_KEY,
};
use crate::programs::{API_SERVER, ETCD};

pub struct ApiServer {
    server: Process,
    _etcd: Process,
    programs: Programs,
    port: u16,
    more_flags: Vec<String>,
    url: String,
    credentials: Credentials,
    config: Config,
    client: Client,
}

impl ApiServer {
    /// Starts both programs, writes the admin kubeconfig, and waits until the API server is ready.
    pub async fn start(programs: &Programs, folder: &Folder, more_flags: &[String]) -> Result<Self> {
        let credentials = Credentials::generate(folder)?;
        // Another process can take a port between our finding it free and the program binding it.
        let mut retries = 0..3;
        loop {
            match Self::start_on_free_port(programs, folder, &credentials, more_flags).await {
                Err(error) if error.to_string().contains("address already in use") && retries.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn start_on_free_port(
        programs: &Programs,
        folder: &Folder,
        credentials: &Credentials,
        more_flags: &[String],
    ) -> Result<Self> {
        let port = free_port().context("cannot find a free loopback port")?;
        let url = format!("https://127.0.0.1:{port}");
        let kubeconfig = folder.write(ADMIN_KUBECONFIG, credentials.kubeconfig(&url, &credentials.admin)?)?;
        let mut config =
            Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        config.default_retry = false;
        config.disable_compression = true;
        let client = Client::try_from(config.clone())?;

        let mut etcd = spawn_etcd(programs, folder)?;
        // The API server backs off for a second if its first connection is refused.
        etcd.wait_until(|| async { folder.file(ETCD_SOCKET).exists() }).await?;
        let mut server = spawn_api_server(programs, folder, port, more_flags)?;
        let ready = server.wait_until(|| is_ready(&client)).await;
        etcd.ensure_running().and(ready)?;
        Ok(Self {
            server,
            _etcd: etcd,
            programs: programs.clone(),
            port,
            more_flags: more_flags.to_vec(),
            url,
            credentials: credentials.clone(),
            config,
            client,
        })
    }

    /// Kills the API server and starts it again, on the same port and data.
    pub async fn restart(&mut self, folder: &Folder) -> Result<()> {
        self.server.stop();
        self.server = spawn_api_server(&self.programs, folder, self.port, &self.more_flags)?;
        self.server.wait_until(|| is_ready(&self.client)).await
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The admin's settings, for a client on another runtime.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    pub fn write_token_kubeconfig(&self, folder: &Folder, name: &str, token: &str) -> Result<()> {
        folder.write(name, self.credentials.kubeconfig(&self.url, &json!({ "token": token }))?).map(drop)
    }
}

async fn is_ready(client: &Client) -> bool {
    let Ok(request) = Request::new("/readyz").list(&Default::default()) else { return false };
    client.request_text(request).await.is_ok()
}

/// A loopback port that nothing listens on at the moment.
pub fn free_port() -> std::io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// etcd listens on sockets in the lab's folder. They are private to the user without TLS, which a port is not.
fn spawn_etcd(programs: &Programs, folder: &Folder) -> Result<Process> {
    let flags = [
        &format!("--data-dir={ETCD_DATA}"),
        "--unsafe-no-fsync",
        "--logger=zap",
        "--log-level=warn",
        &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        &format!("--listen-peer-urls=unix://{ETCD_PEER_SOCKET}"),
        &format!("--initial-advertise-peer-urls=unix://{ETCD_PEER_SOCKET}"),
        &format!("--initial-cluster=default=unix://{ETCD_PEER_SOCKET}"),
    ];
    Process::spawn(ETCD, &programs.etcd, &flags, folder)
}

fn spawn_api_server(programs: &Programs, folder: &Folder, port: u16, more_flags: &[String]) -> Result<Process> {
    let flags = [
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        // An Endpoints object may not hold a loopback address.
        "--endpoint-reconciler-type=none",
        &format!("--secure-port={port}"),
        &format!("--tls-cert-file={SERVER_CERT}"),
        &format!("--tls-private-key-file={SERVER_KEY}"),
        &format!("--client-ca-file={CA_CERT}"),
        "--authorization-mode=RBAC",
        &format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        "--service-account-issuer=https://kubernetes.default.svc",
        &format!("--service-account-key-file={TOKEN_PUBLIC_KEY}"),
        &format!("--service-account-signing-key-file={TOKEN_KEY}"),
        "--service-cluster-ip-range=172.30.0.0/16",
        // No simulated node has such an address, so a request for logs never leaves this machine.
        "--kubelet-preferred-address-types=ExternalDNS",
        "--allow-privileged",
        "--profiling=false",
    ];
    let flags: Vec<&str> = flags.into_iter().chain(more_flags.iter().map(String::as_str)).collect();
    Process::spawn(API_SERVER, &programs.api_server, &flags, folder)
}
