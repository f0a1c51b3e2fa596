//! Turns away other sites' pages and callers without a key.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use hopscope_model::ProjectName;

use super::keys::PREFIX;
use super::{Caller, Scope};
use crate::api::{ApiError, blocking};
use crate::app::App;
use crate::server;

pub const PROJECT_HEADER: &str = "x-hopscope-project";
pub const KEY_COOKIE: &str = "hopscope_key";
/// For the dashboard's event stream and downloads, which cannot set a header.
const PROJECT_COOKIE: &str = "hopscope_project";

/// Gives the request back with its [`Caller`], if it may go on.
pub async fn guard(app: &Arc<App>, request: Request) -> Result<Request, ApiError> {
    let (mut parts, body) = request.into_parts();
    match admit(app, &parts).await {
        Ok(caller) => {
            if let Some(caller) = caller {
                parts.extensions.insert(caller);
            }
            Ok(Request::from_parts(parts, body))
        }
        Err(error) => {
            app.operation.count_refusal(if error.status == StatusCode::UNAUTHORIZED { "no_key" } else { "forbidden" });
            server::discard(body).await;
            Err(error)
        }
    }
}

/// `None` is someone unknown, on a route that needs no key.
async fn admit(app: &Arc<App>, request: &Parts) -> Result<Option<Caller>, ApiError> {
    check_site(app, request)?;
    let path = request.uri.path();
    let is_page = matches!(request.method, Method::GET | Method::HEAD) && server::is_ui_path(path);
    match identify(app, &request.headers).await {
        Err(_) if is_page || path == "/api/session" => Ok(None),
        caller => caller.map(Some),
    }
}

fn check_site(app: &App, request: &Parts) -> Result<(), ApiError> {
    let forbid = |message: String| Err(ApiError::new(StatusCode::FORBIDDEN, message));
    let host = header(&request.headers, HOST.as_str()).or(request.uri.authority().map(Authority::as_str));
    // A page can make its own name resolve to 127.0.0.1. Without keys, only the name gives it away.
    if app.keys.are_optional() && host.is_some_and(|host| !is_loopback(host)) {
        let host = host.unwrap_or_default();
        return forbid(format!("host {host:?} is not loopback; to serve other names, set server.require_keys"));
    }
    if request.headers.contains_key(ORIGIN) {
        let origin = header(&request.headers, ORIGIN.as_str()).unwrap_or_default();
        let is_ours = origin == app.public_url || origin.split_once("://").is_some_and(|(_, site)| Some(site) == host);
        if !is_ours {
            return forbid(format!("pages from {origin:?} may not use this server"));
        }
    }
    // Images and scripts carry no Origin. A link from elsewhere may open the dashboard, and no more.
    let from_elsewhere = matches!(header(&request.headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
    if from_elsewhere && !server::is_ui_path(request.uri.path()) {
        return forbid("pages from other sites may not use this server".into());
    }
    Ok(())
}

pub fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

async fn identify(app: &Arc<App>, headers: &HeaderMap) -> Result<Caller, ApiError> {
    let named =
        header(headers, PROJECT_HEADER).map(str::parse::<ProjectName>).transpose().map_err(ApiError::invalid)?;
    let remembered = || cookie(headers, PROJECT_COOKIE)?.parse().ok();
    let (own_project, scope) = match presented_key(app, headers) {
        Some(secret) => {
            let key = match app.keys.recent(&secret) {
                Some(key) => Some(key),
                None => {
                    blocking({
                        let app = app.clone();
                        move || Ok(app.keys.find(&secret)?)
                    })
                    .await?
                }
            };
            let key = key.ok_or_else(key_unknown)?;
            (key.project, key.scope)
        }
        None if app.keys.are_optional() => (None, Scope::Admin),
        None => return Err(key_needed()),
    };
    match own_project {
        None => Ok(Caller { project: named.or_else(remembered).unwrap_or_default(), scope, all_projects: true }),
        Some(own) if named.is_none_or(|named| named == own) => Ok(Caller { project: own, scope, all_projects: false }),
        Some(own) => Err(ApiError::new(StatusCode::FORBIDDEN, format!("the key is for project {own} only"))),
    }
}

/// Other credentials, such as the pair that the Langfuse SDK insists on, are not meant for us.
fn presented_key(app: &App, headers: &HeaderMap) -> Option<String> {
    let from_header = header(headers, AUTHORIZATION.as_str()).and_then(|value| {
        let (scheme, credentials) = value.split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("basic") {
            return Some(credentials.trim().to_owned());
        }
        let pair = String::from_utf8(BASE64_STANDARD.decode(credentials.trim()).ok()?).ok()?;
        Some(pair.split_once(':')?.1.to_owned())
    });
    // Cookies ignore ports, so on loopback one may be left over from another server.
    let from_cookie = || cookie(headers, KEY_COOKIE).filter(|_| !app.keys.are_optional()).map(str::to_owned);
    from_header.filter(|key| key.starts_with(PREFIX)).or_else(from_cookie)
}

pub fn key_unknown() -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "the key is unknown or revoked")
}

pub fn key_needed() -> ApiError {
    ApiError::new(
        StatusCode::UNAUTHORIZED,
        "this server needs a key: send `Authorization: Bearer KEY`, or set HOPSCOPE_KEY",
    )
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs =
        headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(';'));
    pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(key, _)| *key == name).map(|(_, value)| value)
}
