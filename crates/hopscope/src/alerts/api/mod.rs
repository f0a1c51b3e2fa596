//! The routes for alerts, and for what surrounds them.

pub mod alerts;
pub mod backtest;
mod brake;
mod events;
pub mod silences;
pub mod status;

use crate::api::ApiRouter;

pub fn routes() -> ApiRouter {
    let all = [alerts::routes, backtest::routes, brake::routes, events::routes, silences::routes, status::routes];
    all.into_iter().fold(ApiRouter::new(), |router, routes| router.merge(routes()))
}
