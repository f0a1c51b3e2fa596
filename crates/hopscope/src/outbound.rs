//! How this program makes requests: to a server from the command line, and to a sink.

use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Url};

use crate::access::is_loopback;

/// A client for this address only. It follows no redirect, which would take a secret elsewhere.
pub fn client_for(url: &Url) -> ClientBuilder {
    let mut builder = ClientBuilder::new().redirect(Policy::none());
    if url.scheme() == "http" {
        // Loading the system's certificates would take longer than most commands.
        builder = builder.tls_certs_only([]);
    }
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    builder
}
