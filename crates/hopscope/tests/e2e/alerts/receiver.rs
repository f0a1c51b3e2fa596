//! A sink on loopback, which keeps what it is sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::http::header::LOCATION;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use ring::hmac;

use crate::support::*;

const KEY: &[u8] = b"0123456789abcdef01234567";
/// As a status, this never answers.
pub const HANG: u16 = 0;

pub struct Receiver {
    pub url: String,
    status: Arc<AtomicU16>,
    received: Arc<Mutex<Vec<Delivery>>>,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Clone)]
pub struct Delivery {
    headers: HeaderMap,
    pub body: String,
}

pub fn secret() -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(KEY))
}

impl Receiver {
    pub fn answering(status: u16) -> Self {
        let (status, received) = (Arc::new(AtomicU16::new(status)), Arc::<Mutex<Vec<Delivery>>>::default());
        let receive = {
            let (status, received) = (status.clone(), received.clone());
            async move |headers: HeaderMap, body: String| {
                let status = StatusCode::from_u16(status.load(Ordering::SeqCst));
                received.lock().push(Delivery { headers, body });
                match status {
                    Ok(status) => (status, [(LOCATION, "/moved")]),
                    Err(_) => std::future::pending().await,
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/hunter2", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { url, status, received, _runtime: runtime }
    }

    pub fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    pub fn as_webhook(&self, name: &str) -> String {
        format!("[[alerts.sinks]]\nname = '{name}'\nurl = '{}'\nsecret = '{}'\n", self.url, secret())
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.received.lock().clone()
    }

    #[track_caller]
    pub fn delivery(&self, index: usize) -> Delivery {
        wait_for("a delivery", || self.deliveries().get(index).cloned())
    }

    /// The groups of all webhooks so far.
    pub fn groups(&self) -> Value {
        self.deliveries().iter().flat_map(|it| it.json()["data"]["groups"].as_array().unwrap().clone()).collect()
    }

    /// The same, once there are at least so many.
    #[track_caller]
    pub fn wait_for_groups(&self, count: usize) -> Value {
        wait_for("deliveries", || Some(self.groups()).filter(|groups| groups.as_array().unwrap().len() >= count))
    }
}

impl Delivery {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn is_signed(&self) -> bool {
        let signed = format!("{}.{}.{}", self.header("webhook-id"), self.header("webhook-timestamp"), self.body);
        let tag = BASE64_STANDARD.decode(self.header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap();
        let age = (now_ms() / 1000).abs_diff(self.header("webhook-timestamp").parse().unwrap());
        age < 300 && hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, KEY), signed.as_bytes(), &tag).is_ok()
    }
}
