//! Turns at opening runs, of which there are `limits.run_reads`.
//!
//! A GET under `/api/runs/` or of `/api/diff` has its turn before it reaches its handler, which must not take another.

use axum::http::StatusCode;
use tokio::sync::OwnedSemaphorePermit;

use super::{ApiError, blocking};
use crate::app::App;

/// Its holder may open runs, one after another.
pub struct ReadTurn {
    _permit: OwnedSemaphorePermit,
}

impl ReadTurn {
    /// Gives up after `limits.patience`.
    pub async fn take(app: &App) -> Result<Self, ApiError> {
        let limits = &app.config.limits;
        tokio::time::timeout(limits.patience.0.to_std(), Self::wait(app)).await.unwrap_or_else(|_| {
            app.operation.count_refusal("too_many_run_reads");
            let message = format!("the server is at limits.run_reads ({}); retry shortly", limits.run_reads);
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message))
        })
    }

    /// However long it takes, for work that nobody could retry or that has been paid for.
    pub async fn wait(app: &App) -> Result<Self, ApiError> {
        Ok(Self { _permit: app.intake.run_reads.clone().acquire_owned().await.map_err(ApiError::internal)? })
    }

    /// Like [`blocking`]. The work goes on if its caller hangs up, so the turn ends only with it.
    pub async fn spend<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        blocking(move || {
            let _turn = self;
            work()
        })
        .await
    }
}
