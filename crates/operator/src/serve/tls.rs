//! TLS as the certificate files and the cluster's profile are at the moment of each connection.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bellows_client::log;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CipherSuite, ServerConfig, SupportedCipherSuite};
use serde_json::Value;
use tokio_rustls::TlsAcceptor;

use crate::cache::{items, text};
use crate::environment::Environment;

type Files = [Vec<u8>; 2];

pub struct Certificates {
    folder: PathBuf,
    /// The files as last read, and the last pair that was good.
    current: Mutex<(Files, Arc<CertifiedKey>)>,
}

impl Certificates {
    pub fn open(folder: &Path) -> Result<Self> {
        let files = read(folder)?;
        let pair = parse(&files).with_context(|| format!("cannot use the certificate in {}", folder.display()))?;
        Ok(Certificates { folder: folder.to_owned(), current: Mutex::new((files, pair)) })
    }

    pub fn acceptor(&self, profile: &Value) -> TlsAcceptor {
        let provider = CryptoProvider { cipher_suites: suites(profile), ..provider() };
        let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.expect("every profile leaves a TLS 1.3 suite").with_no_client_auth();
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(self.pair())));
        config.session_storage = Arc::new(NoServerSessionStorage {});
        Arc::new(config).into()
    }

    /// While the files are being replaced they may not match, and then the old pair serves.
    fn pair(&self) -> Arc<CertifiedKey> {
        let (seen, pair) = &mut *self.current.lock().unwrap();
        if let Some(files) = read(&self.folder).ok().filter(|files| files != seen) {
            match parse(&files) {
                Ok(new) => *pair = new,
                Err(error) => log::warn!("Keeping the old certificate: {error:#}"),
            }
            *seen = files;
        }
        pair.clone()
    }
}

/// The APIServer's TLS profile if it binds this operator, else null, which means Intermediate.
pub fn profile<'a>(environment: &Environment, api_server: &'a Value) -> &'a Value {
    let spec = &api_server["spec"];
    // As in library-go, a value that we do not know counts as strict. The operator of 4.22 does not read the field.
    let is_exempt = matches!(text(&spec["tlsAdherence"]), "" | "LegacyAdheringComponentsOnly") && environment.since(23);
    if is_exempt { &Value::Null } else { &spec["tlsSecurityProfile"] }
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, but is the provider that the client links")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

fn read(folder: &Path) -> Result<Files> {
    let file =
        |name| fs::read(folder.join(name)).with_context(|| format!("cannot read {}", folder.join(name).display()));
    Ok([file("tls.crt")?, file("tls.key")?])
}

fn parse([chain, key]: &Files) -> Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().context("tls.crt is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key).context("tls.key holds no PEM key")?;
    let pair = CertifiedKey::from_der(chain, key, &provider());
    Ok(Arc::new(pair.context("tls.crt and tls.key are not a pair")?))
}

/// Nothing below TLS 1.2 is ever offered, so the profile Old gets what Intermediate does.
fn suites(profile: &Value) -> Vec<SupportedCipherSuite> {
    let (kind, custom) = (text(&profile["type"]), &profile["custom"]);
    let (mut modern, mut older): (Vec<SupportedCipherSuite>, _) =
        ring::DEFAULT_CIPHER_SUITES.iter().partition(|suite| suite.tls13().is_some());
    if kind == "Custom" {
        let is_listed =
            |suite: &SupportedCipherSuite| items(&custom["ciphers"]).iter().any(|name| name == openssl_name(suite));
        older.retain(is_listed);
        // Go cannot choose among the suites of TLS 1.3, so most lists leave them out and mean all.
        if modern.iter().any(is_listed) {
            modern.retain(is_listed);
        }
    }
    if kind != "Modern" && (kind != "Custom" || custom["minTLSVersion"] != "VersionTLS13") {
        modern.extend(older);
    }
    modern
}

fn openssl_name(suite: &SupportedCipherSuite) -> &'static str {
    match suite.suite() {
        CipherSuite::TLS13_AES_128_GCM_SHA256 => "TLS_AES_128_GCM_SHA256",
        CipherSuite::TLS13_AES_256_GCM_SHA384 => "TLS_AES_256_GCM_SHA384",
        CipherSuite::TLS13_CHACHA20_POLY1305_SHA256 => "TLS_CHACHA20_POLY1305_SHA256",
        CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 => "ECDHE-ECDSA-AES128-GCM-SHA256",
        CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 => "ECDHE-ECDSA-AES256-GCM-SHA384",
        CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 => "ECDHE-ECDSA-CHACHA20-POLY1305",
        CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 => "ECDHE-RSA-AES128-GCM-SHA256",
        CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 => "ECDHE-RSA-AES256-GCM-SHA384",
        CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256 => "ECDHE-RSA-CHACHA20-POLY1305",
        _ => "unnamed",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_custom_profile_narrows_each_version_by_its_own_names() {
        let offered = |version, ciphers: &[&str]| {
            let profile = json!({ "type": "Custom", "custom": { "minTLSVersion": version, "ciphers": ciphers } });
            suites(&profile).iter().map(openssl_name).collect::<Vec<_>>()
        };
        let (new, old) = ("TLS_AES_128_GCM_SHA256", "ECDHE-RSA-AES256-GCM-SHA384");
        assert_eq!(offered("VersionTLS12", &[old, new, "DES-CBC3-SHA"]), [new, old]);
        assert_eq!(offered("VersionTLS13", &[old, new]), [new]);
        assert_eq!(offered("VersionTLS10", &["DES-CBC3-SHA"]).len(), 3);
        assert_eq!(suites(&Value::Null).len(), 9);
    }
}
