//! Certificates, keys and kubeconfigs, made afresh for each lab.

use anyhow::Result;
use k8s_openapi::ByteString;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::folder::{CA_CERT, Folder, SERVER_CERT, SERVER_KEY, TOKEN_KEY, TOKEN_PUBLIC_KEY};

/// What clients need. The authority's key is not kept, so no further certificate can be issued.
#[derive(Clone)]
pub struct Credentials {
    authority: String,
    /// The `user` entry of a kubeconfig.
    pub admin: Value,
}

impl Credentials {
    /// Makes the credentials, and writes those that the servers read.
    pub fn generate(folder: &Folder) -> Result<Self> {
        let mut authority = named("bellows-lab-ca", &[])?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        folder.write(CA_CERT, authority.pem())?;

        let mut server = named("bellows-lab-server", &["127.0.0.1", "localhost"])?;
        server.extended_key_usages = vec![ServerAuth];
        let server_key = KeyPair::generate()?;
        folder.write(SERVER_CERT, server.signed_by(&server_key, &authority)?.pem())?;
        folder.write(SERVER_KEY, server_key.serialize_pem())?;

        let token_key = KeyPair::generate()?;
        folder.write(TOKEN_KEY, token_key.serialize_pem())?;
        folder.write(TOKEN_PUBLIC_KEY, token_key.public_key_pem())?;

        let mut admin = named("admin", &[])?;
        admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
        admin.extended_key_usages = vec![ClientAuth];
        let admin_key = KeyPair::generate()?;
        let admin = json!({
            "client-certificate-data": base64(admin.signed_by(&admin_key, &authority)?.pem()),
            "client-key-data": base64(admin_key.serialize_pem()),
        });
        Ok(Self { authority: authority.pem(), admin })
    }

    /// A self-contained kubeconfig for one user.
    pub fn kubeconfig(&self, server: &str, user: &Value) -> Result<String> {
        let name = "bellows-lab";
        let cluster = json!({ "server": server, "certificate-authority-data": base64(self.authority.clone()) });
        Ok(serde_json::to_string_pretty(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": name, "cluster": cluster }],
            "users": [{ "name": name, "user": user }],
            "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
            "current-context": name,
        }))?)
    }
}

fn named(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

fn base64(pem: String) -> ByteString {
    ByteString(pem.into_bytes())
}
