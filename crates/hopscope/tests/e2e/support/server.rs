//! A real server on a free port, with a folder of its own.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

use super::storage::Storage;
use super::{Span, request, wait_for};

/// Put before a config that has no `[findings]` table of its own.
const QUICK_SETTLING: &str = "findings.settle_after = \"200ms\"\nfindings.incomplete_after = \"1h\"\n";

pub struct Server {
    pub url: String,
    pub grpc_address: String,
    /// The first key, if the server needs keys. Every helper sends it.
    pub key: Option<String>,
    /// Holds `hopscope.toml`, `data` and `server.log`, and is where commands run.
    pub home: TempDir,
    pub http: Client,
    storage: Storage,
    environment: Vec<(String, String)>,
    process: Option<Child>,
}

/// The binary, with none of the developer's settings.
pub fn hopscope() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hopscope"));
    command.env_clear().env("TZ", "UTC").envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

impl Server {
    pub fn start() -> Self {
        Self::with_config("")
    }

    pub fn with_config(config: &str) -> Self {
        Self::with_environment(config, &[])
    }

    pub fn with_environment(config: &str, environment: &[(&str, &str)]) -> Self {
        Self::on(Storage::for_tests(), config, environment)
    }

    pub fn on(storage: Storage, config: &str, environment: &[(&str, &str)]) -> Self {
        #[expect(deprecated, reason = "the binary uses the same provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let home = tempfile::tempdir().unwrap();
        let mut server = Self {
            url: String::new(),
            grpc_address: String::new(),
            key: None,
            http: Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap(),
            storage,
            environment: environment.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            process: None,
            home,
        };
        server.configure(config);
        server.launch();
        server
    }

    /// Takes effect at the next start.
    pub fn configure(&self, config: &str) {
        let settling = if config.contains("[findings]") { "" } else { QUICK_SETTLING };
        std::fs::write(self.path("hopscope.toml"), format!("{settling}{config}")).unwrap();
    }

    /// `hopscope serve` on this server's data.
    pub fn serve_command(&self) -> Command {
        let mut command = hopscope();
        command.current_dir(&self.home).envs(self.environment.iter().cloned());
        command.args(["serve", "--port", "0", "--grpc-port", "0"]).args(&self.storage.arguments);
        command
    }

    pub fn launch(&mut self) {
        let log = File::options().create(true).append(true).open(self.path("server.log")).unwrap();
        let mut process = self.serve_command().stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        self.process = Some(process);
        let mut last_word = || {
            let line = lines.next().unwrap_or_else(|| panic!("the server did not start: {}", self.log())).unwrap();
            line.rsplit(' ').next().unwrap().trim_end_matches(')').to_owned()
        };
        let (url, grpc_address) = (last_word(), last_word());
        let config = std::fs::read_to_string(self.path("hopscope.toml")).unwrap();
        if self.key.is_none() && config.contains("require_keys = true") {
            self.key = [last_word(), last_word()].into_iter().last();
        }
        (self.url, self.grpc_address) = (url, grpc_address);
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// SIGTERM, which must end it cleanly.
    pub fn stop(&mut self) {
        let mut process = self.process.take().unwrap();
        Command::new("sh").args(["-c", &format!("kill {}", process.id())]).status().unwrap();
        assert!(process.wait().unwrap().success(), "{}", self.log());
    }

    /// Kills it and starts it again, on another port.
    pub fn restart(&mut self) {
        self.kill();
        self.launch();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("server.log")).unwrap_or_default()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        success(self.request(Method::GET, path))
    }

    /// A GET with the filter `q`.
    #[track_caller]
    pub fn query(&self, path: &str, filter: &str) -> Value {
        success(self.request(Method::GET, path).query(&[("q", filter)]))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        success(self.request(Method::POST, path).json(body))
    }

    /// Sends the spans as one OTLP/JSON request, of which none may be rejected.
    #[track_caller]
    pub fn send(&self, spans: &[Span]) {
        assert_eq!(self.post("/v1/traces", &request(spans)), serde_json::json!({}));
    }

    /// The run, once it has settled and lists say so too.
    #[track_caller]
    pub fn settled(&self, trace_id: &str) -> Value {
        wait_for("the run to settle", || {
            let listed = self.query("/api/runs", &format!("is:any id:{trace_id}"));
            let run = (listed["runs"][0]["settled"] == true).then(|| self.get(&format!("/api/runs/{trace_id}")))?;
            (run["settled"] == true && run["span_count"] == listed["runs"][0]["span_count"]).then_some(run)
        })
    }

    /// A command that talks to this server.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = hopscope();
        command.current_dir(&self.home).env("HOPSCOPE_URL", &self.url).args(arguments);
        command.envs(self.key.iter().map(|key| ("HOPSCOPE_KEY", key)));
        command
    }

    /// What a command prints. It must succeed.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments:?} failed: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}

/// The status, and the body if it is JSON.
pub fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.json().unwrap_or_default())
}

#[track_caller]
pub fn success(request: RequestBuilder) -> Value {
    let (status, body) = answer(request);
    assert!((200..300).contains(&status), "{status}: {body}");
    body
}

/// What a command says on standard error. It must fail.
#[track_caller]
pub fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "it succeeded: {}", String::from_utf8_lossy(&output.stdout));
    String::from_utf8(output.stderr).unwrap()
}
