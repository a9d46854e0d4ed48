//! The `arbiter` command without chess.

fn main() -> std::process::ExitCode {
    arbiter_cli_core::main(arbiter_cli_core::Extension::default())
}
