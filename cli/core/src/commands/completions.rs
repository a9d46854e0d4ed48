//! `arbiter completions`.

use clap_complete::Shell;
use serde_json::json;

use crate::app::App;
use crate::failure::{Outcome, exit};
use crate::print;

/// Print the script with which a shell completes commands and options
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(arbiter completions bash)    # in ~/.bashrc
  source <(arbiter completions zsh)     # in ~/.zshrc, after compinit
  arbiter completions fish > ~/.config/fish/completions/arbiter.fish")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, app: &App) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut app.interface.clone(), "arbiter", &mut script);
        let script = String::from_utf8_lossy(&script);
        match app.json {
            true => print::json(&json!({ "shell": self.shell.to_string(), "script": script }))?,
            false => print::line(script.trim_end())?,
        }
        Ok(exit::SUCCESS)
    }
}
