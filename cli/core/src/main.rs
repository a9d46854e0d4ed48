//! The `arbiter` command without chess.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    arbiter_cli_core::main(arbiter_cli_core::Extension::default())
}
