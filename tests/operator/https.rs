//! A strict TLS client for the operator's ports on loopback.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion};

#[derive(Clone)]
pub struct Https {
    pub port: u16,
    /// In PEM.
    pub authority: Vec<u8>,
    /// The name that the certificate must have.
    pub name: String,
    pub versions: &'static [&'static SupportedProtocolVersion],
}

impl Https {
    pub fn new(port: &str, authority: Vec<u8>) -> Self {
        Https { port: port.parse().unwrap(), authority, name: "127.0.0.1".into(), versions: rustls::ALL_VERSIONS }
    }

    pub fn only_tls_1_2(&self) -> Self {
        const VERSIONS: &[&SupportedProtocolVersion] = &[&rustls::version::TLS12];
        Https { versions: VERSIONS, ..self.clone() }
    }

    /// The status code and the body. `start` is a method and a path.
    pub fn ask(&self, start: &str, token: Option<&str>, body: &str) -> io::Result<(u16, String)> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&self.authority).unwrap()).unwrap();
        #[allow(deprecated, reason = "it is the provider that the program links")]
        let provider = rustls::crypto::ring::default_provider();
        let config =
            ClientConfig::builder_with_provider(provider.into()).with_protocol_versions(self.versions).unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let connection = ClientConnection::new(config.into(), self.name.clone().try_into().unwrap()).unwrap();
        let mut stream = StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", self.port))?);

        let credentials = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
        let request = format!("{start} HTTP/1.0\r\n{credentials}Content-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes())?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.into()))
    }

    pub fn connects(&self) -> bool {
        self.ask("GET /", None, "").is_ok()
    }
}
