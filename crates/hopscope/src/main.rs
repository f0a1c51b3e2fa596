//! The Hopscope binary. ARCHITECTURE.md maps its folders.

mod access;
mod alerts;
mod api;
mod app;
mod batches;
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
mod run_locks;
mod sampling;
mod search;
mod server;
mod transfer;
mod wording;

// Requests are megabytes each, and the system allocator hands such blocks back to the kernel every time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Blocks this large go back at once. They are a huge run's, and would otherwise pile up between its analyses.
const LARGE_BLOCK_KIB: std::ffi::c_long = 16 << 10;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, LARGE_BLOCK_KIB);
    cli::main()
}
