//! ClickHouse's HTTP interface. Every request has a time limit.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use hopscope_model::Text;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING};

use super::address::Address;
use super::transport::Transport;
use super::wire::Get;
use crate::{Result, StoreError};

pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(60);
const MAX_ERROR_BYTES: u64 = 64 << 10;

/// What our queries rely on, whatever the user's profile says.
const SETTINGS: [(&str, &str); 10] = [
    // A failure is then a status, and never an answer that stops short.
    ("wait_end_of_query", "1"),
    // An answer that is held back would otherwise always go through a file.
    ("http_response_buffer_size", "4194304"),
    // Writes come in batches already, and each is waited for.
    ("async_insert", "0"),
    // Writing the same rows again is how they are given a later version.
    ("deduplicate_insert", "disable"),
    ("max_partitions_per_insert_block", "0"),
    ("max_query_size", "268435456"),
    ("use_skip_indexes_if_final_exact_mode", "1"),
    ("enable_shared_storage_snapshot_in_query", "1"),
    ("mutations_sync", "0"),
    ("timeout_overflow_mode", "throw"),
];

#[derive(Clone)]
pub(super) struct Client {
    http: Arc<Transport>,
    address: Arc<Address>,
    time: Duration,
    settings: Vec<(&'static str, String)>,
}

pub(super) enum Failure {
    /// ClickHouse answered with one of its error codes.
    Rejected {
        code: u32,
        message: String,
    },
    Other(StoreError),
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Rejected { message, .. } => Self::Unavailable(format!("ClickHouse says: {message}")),
            Failure::Other(error) => error,
        }
    }
}

impl Client {
    pub fn new(address: Address) -> Result<Self> {
        let http = Arc::new(Transport::new(address.is_secure).map_err(|error| no_answer(&address, &error))?);
        let settings = SETTINGS.map(|(name, value)| (name, value.into())).into();
        Ok(Self { http, address: Arc::new(address), time: LONGEST_REQUEST, settings })
    }

    pub fn database(&self) -> &str {
        &self.address.database
    }

    pub fn within(&self, time: Duration) -> Self {
        Self { time, ..self.clone() }
    }

    pub fn with(mut self, setting: &'static str, value: impl ToString) -> Self {
        self.settings.push((setting, value.to_string()));
        self
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.each(sql, |_: u8| Ok(()))
    }

    /// `target` is what follows `INSERT INTO`.
    pub fn insert(&self, target: &str, rows: Vec<u8>) -> Result<()> {
        if !rows.is_empty() {
            let mut answer = self.send(("query", &format!("INSERT INTO {target}")), rows)?;
            std::io::copy(&mut answer, &mut std::io::sink()).map_err(|error| no_answer(&self.address, &error))?;
        }
        Ok(())
    }

    pub fn each<T: Get>(&self, sql: &str, visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        self.read(self.ask(sql, "RowBinary")?, visit)
    }

    pub fn rows<T: Get>(&self, sql: &str) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn row<T: Get>(&self, sql: &str) -> Result<T> {
        self.rows(sql)?.pop().ok_or_else(|| StoreError::Unavailable("ClickHouse gave an empty answer".into()))
    }

    pub fn ask(&self, sql: &str, format: &str) -> Result<Box<dyn BufRead>, Failure> {
        self.send(("default_format", format), sql.into())
    }

    fn read<T: Get>(&self, mut answer: Box<dyn BufRead>, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let failed = |error| no_answer(&self.address, &error);
        while !answer.fill_buf().map_err(failed)?.is_empty() {
            visit(T::get(&mut answer).map_err(failed)?)?;
        }
        Ok(())
    }

    fn send(&self, option: (&str, &str), mut body: Vec<u8>) -> Result<Box<dyn BufRead>, Failure> {
        let Address { url, user, password, compress, .. } = &*self.address;
        let failed = |error: &(dyn std::error::Error + 'static)| Failure::Other(no_answer(&self.address, error));
        let mut request = self.http.post(url).basic_auth(user, password.as_ref()).query(&[option]);
        request = request.query(&self.settings).query(&[("max_execution_time", self.time.as_secs_f64())]);
        if *compress {
            body = zstd::bulk::compress(&body, 1).map_err(|error| failed(&error))?;
            request = request.header(CONTENT_ENCODING, "zstd").header(ACCEPT_ENCODING, "zstd");
            request = request.query(&[("enable_http_compression", 1), ("http_zlib_compression_level", 1)]);
        }
        // A little longer than ClickHouse's own limit, whose error says more.
        let request = request.timeout(self.time + self.time / 8).body(body);
        let response = self.http.send(request).map_err(|error| failed(&error))?;
        let (status, headers) = (response.status(), response.headers());
        let succeeded = status.is_success() && !headers.contains_key("x-clickhouse-exception-code");
        let is_packed = headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "zstd");
        let mut answer: Box<dyn BufRead> = Box::new(self.http.body(response));
        if is_packed && !answer.fill_buf().map_err(|error| failed(&error))?.is_empty() {
            answer = Box::new(BufReader::new(zstd::Decoder::with_buffer(answer).map_err(|error| failed(&error))?));
        }
        if succeeded {
            return Ok(answer);
        }
        let mut reason = Vec::new();
        answer.take(MAX_ERROR_BYTES).read_to_end(&mut reason).map_err(|error| failed(&error))?;
        let reason = String::from_utf8_lossy(&reason);
        Err(rejection(&reason).unwrap_or_else(|| {
            Failure::Other(StoreError::Unavailable(format!(
                "{url} answered {status}: {}",
                Text::shortened(&reason, 200)
            )))
        }))
    }
}

/// Reads `Code: 62. DB::Exception: Syntax error…`, less the query that it goes on to quote.
fn rejection(reason: &str) -> Option<Failure> {
    let (code, rest) = reason.split_once("Code: ")?.1.split_once('.')?;
    let message = rest.trim().trim_start_matches("DB::Exception: ");
    let ends = [" In scope ", " in scope ", " Expected one of", " Stack trace", " (version "];
    let end = ends.into_iter().filter_map(|end| message.find(end)).min().unwrap_or(message.len());
    let message = Text::shortened(message[..end].trim_end_matches([':', '.']), 400).to_string();
    Some(Failure::Rejected { code: code.parse().ok()?, message })
}

/// Only the root cause, because the errors around it quote the whole request.
fn no_answer(address: &Address, error: &(dyn std::error::Error + 'static)) -> StoreError {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    StoreError::Unavailable(format!("no answer from ClickHouse at {}: {cause}", address.url))
}
