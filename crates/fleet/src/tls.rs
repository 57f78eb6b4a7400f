//! TLS that trusts the system's certificates, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.

use std::net::TcpStream;
use std::sync::Arc;

use anyhow::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme, StreamOwned,
};

use crate::{Refusal, Server};

pub fn secure(socket: TcpStream, server: &Server) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    let (trusted, mut roots) = (rustls_native_certs::load_native_certs().certs, RootCertStore::empty());
    roots.add_parsable_certificates(trusted.iter().cloned());
    if roots.is_empty() {
        let why =
            "there is no certificate to trust; install ca-certificates, or set SSL_CERT_FILE to a PEM file";
        return Err(Refusal(why.into()).into());
    }
    // It has no post-quantum key exchange, but the provider that has takes minutes to compile.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build()?;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { usual, trusted }))
        .with_no_client_auth();
    let name =
        ServerName::try_from(server.host.clone()).map_err(|error| Refusal(format!("{server}: {error}")))?;
    Ok(StreamOwned::new(ClientConnection::new(Arc::new(config), name)?, socket))
}

/// `None` unless a certificate is at fault.
pub fn advice(error: &Error) -> Option<&'static str> {
    use CertificateError::*;
    let Error::InvalidCertificate(error) = error else { return None };
    Some(match error {
        NotValidForName | NotValidForNameContext { .. } => {
            "its certificate needs this host as a subjectAltName"
        }
        UnknownIssuer | BadSignature => {
            "set SSL_CERT_FILE to its authority's certificate, or its own if self-signed"
        }
        _ => "give the server a valid X.509 version 3 certificate",
    })
}

/// `openssl req -x509` makes the certificate of an authority, which rustls does not take from a server. This
/// takes it if it is itself among the trusted.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            // The dates have been checked by then, and the name has not.
            Err(Error::InvalidCertificate(CertificateError::Other(error)))
                if matches!(error.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) =>
            {
                if !self.trusted.contains(own) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signature {
        self.usual.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signature {
        self.usual.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

type Signature = Result<HandshakeSignatureValid, Error>;
