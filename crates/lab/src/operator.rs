//! The real `bellows operator`, as a process beside the control plane.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::{Api, Client};
use serde::{Deserialize, Serialize};

use crate::Release;
use crate::control_plane::{Process, free_port};
use crate::folder::{Folder, OPERATOR_KUBECONFIG, OPERATOR_TLS};
use crate::programs::OPERATOR;

/// How a lab runs the operator, and the autoscaler that it deploys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operator {
    /// The `bellows` executable.
    pub program: PathBuf,
    /// Variables for the operator, over the lab's own.
    pub environment: BTreeMap<String, String>,
}

impl Operator {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), environment: BTreeMap::new() }
    }
}

pub struct RunningOperator {
    process: Process,
    environment: BTreeMap<String, String>,
}

impl RunningOperator {
    /// Returns once it has registered its webhooks, if it has any.
    pub(crate) async fn start(
        operator: &Operator,
        release: Option<Release>,
        folder: &Folder,
        client: Client,
    ) -> Result<Self> {
        let tls = folder.file(OPERATOR_TLS);
        write_certificate(&tls)?;
        let [webhooks, metrics, health] = [free_port()?, free_port()?, free_port()?];
        let own = [
            ("BIND_ADDRESS", "127.0.0.1".to_owned()),
            ("WEBHOOKS_URL", format!("https://127.0.0.1:{webhooks}")),
            ("WEBHOOKS_PORT", webhooks.to_string()),
            ("METRICS_PORT", metrics.to_string()),
            ("HEALTH_PORT", health.to_string()),
            ("WEBHOOKS_CERT_DIR", tls.display().to_string()),
            ("KUBECONFIG", folder.file(OPERATOR_KUBECONFIG).display().to_string()),
        ];
        let mut environment: BTreeMap<_, _> = own.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        environment.extend(release.and_then(Release::version).map(|version| ("RELEASE_VERSION".to_owned(), version)));
        environment.extend(operator.environment.clone());
        let mut process = Process::spawn_with(OPERATOR, &operator.program, &["operator"], &environment, folder)?;
        if environment.get("WEBHOOKS_ENABLED").is_none_or(|is_on| is_on == "true") {
            let registrations = Api::<ValidatingWebhookConfiguration>::all(client);
            process.wait_until(|| async { registrations.get("autoscaling.openshift.io").await.is_ok() }).await?;
        }
        Ok(Self { process, environment })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Its variables, with the ports and the certificate's folder among them.
    pub fn environment(&self) -> &BTreeMap<String, String> {
        &self.environment
    }

    /// Ends it as a kubelet would, and returns whether it ended well.
    pub async fn stop(&mut self) -> bool {
        self.process.terminate().await
    }
}

fn write_certificate(dir: &Path) -> Result<()> {
    DirBuilder::new().mode(0o700).create(dir)?;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    for (name, pem) in
        [("ca.crt", made.cert.pem()), ("tls.crt", made.cert.pem()), ("tls.key", made.signing_key.serialize_pem())]
    {
        fs::write(dir.join(name), pem)?;
    }
    Ok(())
}
