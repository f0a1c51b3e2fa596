//! The Hopscope binary. ARCHITECTURE.md maps its folders.

mod access;
mod alerts;
mod api;
mod app;
mod cli;
mod clock;
mod config;
mod demo;
mod eval;
mod mcp;
mod operation;
mod outbound;
mod pipeline;
mod project;
mod readings;
mod sampling;
mod search;
mod server;
mod transfer;
mod wording;

// Requests are megabytes each, and the system allocator hands such blocks back to the kernel every time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
