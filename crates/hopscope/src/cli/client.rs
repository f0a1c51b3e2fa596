//! How commands talk to a server.

use anyhow::{Context, anyhow, bail};
use hopscope_model::ProjectName;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;

use super::write_bytes;
use crate::access::PROJECT_HEADER;
use crate::outbound;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ClientOptions {
    /// The server to talk to
    #[arg(long, global = true, env = "HOPSCOPE_URL", default_value = "http://127.0.0.1:4318")]
    pub url: Url,
    /// An API key, if the server needs one
    #[arg(long, global = true, env = "HOPSCOPE_KEY", hide_env_values = true)]
    pub key: Option<String>,
    /// The project, if not the key's own or `default`
    #[arg(long, global = true, env = "HOPSCOPE_PROJECT")]
    pub project: Option<ProjectName>,
    /// Print the server's answer as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Client {
    pub options: ClientOptions,
    http: reqwest::blocking::Client,
}

impl Client {
    pub fn new(options: ClientOptions) -> anyhow::Result<Self> {
        if !matches!(options.url.scheme(), "http" | "https") {
            bail!("{:?} must start with http:// or https://", options.url.as_str());
        }
        let builder = reqwest::blocking::ClientBuilder::from(outbound::client_for(&options.url))
            .timeout(None)
            .connect_timeout(std::time::Duration::from_secs(10));
        Ok(Self { options, http: builder.build()? })
    }

    /// The server's address, with no slash at the end.
    pub fn url(&self) -> &str {
        self.options.url.as_str().trim_end_matches('/')
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.http.request(method, format!("{}{path}", self.url()));
        if let Some(key) = &self.options.key {
            request = request.bearer_auth(key);
        }
        if let Some(project) = &self.options.project {
            request = request.header(PROJECT_HEADER, project.as_str());
        }
        request
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub fn delete(&self, path: &str) -> RequestBuilder {
        self.request(Method::DELETE, path)
    }

    /// The answer, whatever its status.
    pub fn exchange(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        request.send().map_err(|error| {
            let hint =
                if error.is_connect() { " (is `hopscope serve` running? --url names another server)" } else { "" };
            let error = anyhow::Error::new(error);
            anyhow!("cannot reach {}: {}{hint}", self.url(), error.root_cause())
        })
    }

    /// A successful answer. Any other becomes an error in the server's words.
    pub fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = self.exchange(request)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: serde_json::Value = response.json().unwrap_or_default();
        match body["error"].as_str() {
            Some(message) => bail!("{message}"),
            None => bail!("{} answered {status}", self.url()),
        }
    }

    pub fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        self.send(request)?.json().with_context(|| format!("{} did not answer as Hopscope does", self.url()))
    }

    /// Prints the answer: as it is with `--json`, and otherwise through `for_people`.
    pub fn show<T: DeserializeOwned>(&self, request: RequestBuilder, for_people: impl FnOnce(T)) -> anyhow::Result<()> {
        if self.options.json {
            write_bytes(&self.send(request)?.bytes()?);
            write_bytes(b"\n");
        } else {
            for_people(self.fetch(request)?);
        }
        Ok(())
    }
}

/// A user's text as one segment of a path.
pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
