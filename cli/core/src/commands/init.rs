//! `arbiter init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use arbiter_plans::{Example, GENERAL};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;

use crate::app::App;
use crate::failure::{Failure, Outcome, exit};
use crate::print;

/// Write a working plan, and the files that it reads, into an empty folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  arbiter init && arbiter run plan.yaml
  arbiter init scikit-learn --dir study")]
pub(crate) struct Init {
    /// The example to start from
    #[arg(value_parser = one_of(Vec::new()))]
    example: &'static Example,
    /// The folder, which is made if it is missing
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
}

/// Lets `init` write the general examples and `more`. The first of those is the default.
pub(crate) fn offer(init: clap::Command, more: &'static [Example]) -> clap::Command {
    let default = more.first().unwrap_or(&GENERAL[0]).name;
    let all = GENERAL.iter().chain(more).collect();
    init.mut_arg("example", |it| {
        it.required(false).default_value(default).value_parser(one_of(all))
    })
}

fn one_of(all: Vec<&'static Example>) -> impl TypedValueParser<Value = &'static Example> {
    let names = all.iter().map(|it| PossibleValue::new(it.name).help(it.summary));
    PossibleValuesParser::new(names).try_map(move |name| {
        all.iter().copied().find(|it| it.name == name).ok_or("no such example")
    })
}

impl Init {
    pub fn run(self, app: &App) -> Outcome {
        let unusable = |error: io::Error| {
            Failure::call(format!("cannot write into {}: {error}", self.dir.display()))
        };
        if let Some(name) = occupant(&self.dir).map_err(unusable)? {
            return Err(Failure::call(format!("the folder is not empty: it holds {name}"))
                .hint("name a new folder with --dir"));
        }
        let names: Vec<&str> = self.example.files.iter().map(|(name, _)| *name).collect();
        for (name, text) in self.example.files {
            let written = File::create_new(self.dir.join(name))
                .and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(unusable)?;
        }
        let plan = self.dir.join(names[0]);
        let plan = print::path(plan.strip_prefix(".").unwrap_or(&plan));
        if app.json {
            print::json(&json!({ "example": self.example.name, "plan": plan, "files": names }))?;
        } else {
            print::line(&format!("{}\nwrote {}", self.example.summary, names.join(", ")))?;
            print::line(&format!("next: {} run {}", print::program(), print::shell_word(&plan)))?;
        }
        if !cfg!(feature = "models") && self.example.files[0].1.contains("uses: train") {
            print::note("this build has no burn, so it can check that plan but not train it");
        }
        Ok(exit::SUCCESS)
    }
}

/// Makes the folder, and names something in it. Hidden entries such as `.git` do not count.
fn occupant(folder: &Path) -> io::Result<Option<String>> {
    fs::create_dir_all(folder)?;
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().display().to_string()));
    let names: Vec<String> = names.collect::<io::Result<_>>()?;
    Ok(names.into_iter().filter(|name| !name.starts_with('.')).min())
}
