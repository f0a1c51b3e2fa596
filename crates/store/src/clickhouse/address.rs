//! The store's URL. Errors never quote it, since it may hold a password.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::{Result, StoreError};

pub(super) struct Address {
    /// The HTTP interface, without credentials.
    pub url: String,
    pub is_secure: bool,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    pub compress: bool,
}

impl Address {
    /// Credentials that the URL lacks are taken from `environment`.
    pub fn parse(url: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let invalid = |fault: &str| {
            StoreError::Invalid(format!("the store's URL {fault}; expected clickhouse://HOST:8123/DATABASE"))
        };
        let url = Url::parse(url).map_err(|error| invalid(&format!("is malformed ({error})")))?;
        let (is_secure, scheme, usual_port) = match url.scheme() {
            "clickhouse" => (false, "http", 8123),
            "clickhouses" => (true, "https", 8443),
            _ => return Err(invalid("has an unknown scheme")),
        };
        let host = url.host_str().ok_or_else(|| invalid("has no host"))?;
        let database = url.path().trim_matches('/');
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        if database.is_empty() || !database.bytes().all(is_plain) || url.fragment().is_some() {
            return Err(invalid("needs a database name of letters, digits, - and _"));
        }
        let mut compress = true;
        for (name, value) in url.query_pairs() {
            let flag = value.parse().ok().filter(|_| name == "compress");
            compress = flag.ok_or_else(|| invalid("has an option other than compress=true or compress=false"))?;
        }
        let credential = |written: &str, variable| match written {
            "" => environment(variable),
            _ => Some(percent_decode_str(written).decode_utf8_lossy().into_owned()),
        };
        Ok(Self {
            url: format!("{scheme}://{host}:{}", url.port().unwrap_or(usual_port)),
            is_secure,
            database: database.into(),
            user: credential(url.username(), "HOPSCOPE_STORE_USER").unwrap_or_else(|| "default".into()),
            password: credential(url.password().unwrap_or_default(), "HOPSCOPE_STORE_PASSWORD"),
            compress,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_comes_before_the_environment() {
        let parse = |url| {
            let found = Address::parse(url, |variable| Some(variable[15..].into())).unwrap();
            format!("{} {} {} {} {}", found.url, found.database, found.user, found.password.unwrap(), found.compress)
        };
        assert_eq!(parse("clickhouses://ann:p%40ss@db.test/runs"), "https://db.test:8443 runs ann p@ss true");
        assert_eq!(parse("clickhouse://[::1]:9/a-b/?compress=false"), "http://[::1]:9 a-b USER PASSWORD false");
    }

    #[test]
    fn no_error_holds_the_password() {
        for url in [
            "postgres://u:hunter2@host/db",
            "clickhouse://u:hunter2@host",
            "clickhouse://u:hunter2/x@host/db",
            "clickhouse://u:1/hunter2@host/db",
            "clickhouse://u:1/a#hunter2@host/db",
            "clickhouse://host/db?password=hunter2",
            "hunter2",
        ] {
            let error = Address::parse(url, |_| None).err().unwrap().to_string();
            assert!(error.contains("expected clickhouse://") && !error.contains("hunter2"), "{error}");
        }
    }
}
