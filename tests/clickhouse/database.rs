//! A database of its own for a test, on the server that `HOPSCOPE_TEST_CLICKHOUSE` names.

use reqwest::Url;

pub const VARIABLE: &str = "HOPSCOPE_TEST_CLICKHOUSE";

/// Dropped with this value.
pub struct Database {
    pub url: Url,
    name: String,
}

impl Database {
    pub fn new() -> Self {
        let server =
            std::env::var(VARIABLE).unwrap_or_else(|_| panic!("{VARIABLE} is not set; run tests/clickhouse/test"));
        let (mut url, name) = (Url::parse(&server).unwrap(), format!("hopscope_test_{:016x}", fastrand::u64(..)));
        url.set_path(&name);
        Self { url, name }
    }

    /// Runs SQL in it, and gives the answer as tab-separated text.
    pub fn sql(&self, sql: &str) -> Result<String, String> {
        #[expect(deprecated, reason = "the store uses the same provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut url = Url::parse(&self.url.as_str().replacen("clickhouse", "http", 1)).unwrap();
        url.set_path("/");
        url.set_query(Some(&format!("database={}", self.name)));
        let builder = reqwest::blocking::Client::builder().no_proxy();
        let http = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build().unwrap();
        let response = http.post(url).body(sql.to_owned()).send().map_err(|error| error.to_string())?;
        let (succeeded, text) = (response.status().is_success(), response.text().unwrap_or_default());
        if succeeded { Ok(text.trim_end().into()) } else { Err(text) }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // It may never have been made.
        let _ = self.sql(&format!("DROP DATABASE {} SYNC", self.name));
    }
}
