//! The files `~/.aws/config` and `~/.aws/credentials`, which `aws-config` parses.

use std::io::ErrorKind;

use arbiter_store::RemoteError;
use aws_config::profile::ProfileSet;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_types::os_shim_internal::{Env, Fs};

use crate::client::Client;
use crate::fault::{causes, wrong_call};

/// Both files, and the profile that is chosen in them.
pub(super) struct Profiles {
    pub name: String,
    pub files: EnvConfigFiles,
    pub parsed: ProfileSet,
}

impl Profiles {
    pub async fn read(client: &Client) -> Result<Self, RemoteError> {
        let named = client.variable("AWS_PROFILE").or(client.variable("AWS_DEFAULT_PROFILE"));
        let name = named.unwrap_or("default").to_owned();
        let config = text(client, "AWS_CONFIG_FILE", "config")?;
        let credentials = text(client, "AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        let files = EnvConfigFiles::builder()
            .with_contents(EnvConfigFileKind::Config, config)
            .with_contents(EnvConfigFileKind::Credentials, credentials)
            .build();
        let (fs, env, chosen) = (Fs::real(), Env::real(), Some(name.clone().into()));
        let parsed =
            aws_config::profile::load(&fs, &env, &files, chosen).await.map_err(|error| {
                let cause = causes(&error).last().map(ToString::to_string).unwrap_or_default();
                let place =
                    cause.split_once(" on line ").map_or(&*cause, |it| it.1).replace("\n ", "");
                let message =
                    format!("the AWS config or credentials file is malformed: line {place}");
                wrong_call(message, None)
            })?;
        // The library would go on to other sources, and in the end to an unsigned request.
        if name != "default" && parsed.get_profile(&name).is_none() {
            let message = format!(
                "the AWS profile `{name}` is in neither the credentials nor the config file"
            );
            return Err(wrong_call(message, Some("check AWS_PROFILE")));
        }
        Ok(Self { name, files, parsed })
    }
}

/// The file that `variable` names, or else `~/.aws/NAME`. It need not exist.
fn text(client: &Client, variable: &str, name: &str) -> Result<String, RemoteError> {
    let usual = || Some(client.path("HOME")?.join(".aws").join(name));
    let Some(path) = client.path(variable).or_else(usual) else { return Ok(String::new()) };
    match std::fs::read_to_string(&path) {
        Ok(text) => Ok(respelt(&text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(wrong_call(format!("cannot read {}: {error}", path.display()), None)),
    }
}

/// Amazon's command line reads these files with Python's `configparser`, which takes indented
/// settings and `name: value`. The library takes neither, nor a byte order mark. Lines keep
/// their numbers.
fn respelt(text: &str) -> String {
    // How far the last setting is indented. What is indented further belongs to it.
    let mut depth = None;
    let respell = |line: &str| {
        let (bare, indent) = (line.trim(), line.len() - line.trim_start().len());
        if bare.is_empty() || bare.starts_with(['#', ';']) {
            return String::new();
        }
        if bare.starts_with('[') {
            depth = None;
            return bare.replace('"', "");
        }
        let is_nested = depth.is_some_and(|depth| indent > depth);
        if !is_nested {
            depth = Some(indent);
        }
        let setting = bare.split_once(['=', ':']).map(|(name, value)| format!("{name}={value}"));
        format!("{}{}", if is_nested { " " } else { "" }, setting.as_deref().unwrap_or(bare))
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    text.split(['\r', '\n']).map(respell).collect::<Vec<_>>().join("\n")
}
