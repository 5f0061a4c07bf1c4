//! The one way to make a web client.

use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

/// For requests to this address. It follows no redirect, which could lead to another host, and takes
/// any status as an answer.
pub fn agent(url: &str, timeout: Duration) -> ureq::Agent {
    let mut config = ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .user_agent(concat!("git-ralph/", env!("CARGO_PKG_VERSION")))
        // A company's own server has a certificate that only the system knows.
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .http_status_as_error(false)
        .max_redirects(0)
        // The server may drop a connection while an agent works.
        .max_idle_connections(0);
    let is_local = |uri: Uri| matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if url.parse().is_ok_and(is_local) {
        config = config.proxy(None);
    }
    config.build().into()
}
