//! The `arbiter` command.

fn main() -> std::process::ExitCode {
    arbiter_cli::main([])
}
