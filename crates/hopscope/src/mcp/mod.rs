//! MCP. Not built yet.

pub fn router(_: &std::sync::Arc<crate::app::App>) -> axum::Router<std::sync::Arc<crate::app::App>> {
    axum::Router::new()
}

pub fn serve_stdio(_: crate::cli::ClientOptions) -> anyhow::Result<()> {
    anyhow::bail!("MCP is not built yet")
}
