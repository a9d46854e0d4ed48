//! Credentials, region and endpoint, from the variables and files that Amazon's own tools read.
//!
//! `object_store` reads no file, and without credentials it asks the instance metadata service.
//! So it is always told exactly what to use.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arbiter_store::RemoteError;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::client::{HttpClient, HttpConnector};
use object_store::{
    ClientConfigKey, ClientOptions, ObjectStore, RetryConfig, StaticCredentialProvider,
};
use url::Url;

use crate::client::{Client, PATIENCE, Route};
use crate::fault::{Fault, wrong_call};

/// The settings of one section of a file. A nested one is called `s3.endpoint_url`.
type Section = BTreeMap<String, String>;

/// The ways to get credentials that run a program or ask another service.
const UNSUPPORTED: [&str; 5] =
    ["role_arn", "credential_process", "sso_session", "sso_start_url", "login_session"];

/// Where an instance finds its metadata service.
const METADATA: &str = "http://169.254.169.254";

enum Signer {
    Nobody,
    Keys(AwsCredential),
    /// The instance's role, from the metadata service at this address.
    Instance(String),
}

pub(crate) struct Settings {
    signer: Signer,
    region: Option<String>,
    endpoint: Option<Url>,
    authorities: Option<String>,
}

impl Settings {
    /// Reads the variables and the files. Each variable outranks the profile.
    pub fn read(client: &Client) -> Result<Self, RemoteError> {
        let named = client.variable("AWS_PROFILE").or(client.variable("AWS_DEFAULT_PROFILE"));
        let name = named.unwrap_or("default");
        let mut config = sections(client, "AWS_CONFIG_FILE", "config")?;
        let found = [
            config.remove("default").filter(|_| name == "default"),
            config.remove(&format!("profile {name}")),
            sections(client, "AWS_SHARED_CREDENTIALS_FILE", "credentials")?.remove(name),
        ];
        if name != "default" && found.iter().all(Option::is_none) {
            let message = format!(
                "the AWS profile `{name}` is in neither the credentials nor the config file"
            );
            return Err(wrong_call(message, Some("check AWS_PROFILE")));
        }
        let profile: Section = found.into_iter().flatten().flatten().collect();
        let services = profile.get("services").and_then(|it| config.get(&format!("services {it}")));
        let setting = |variables: &[&str], key: &str| {
            let value = variables.iter().find_map(|name| client.variable(name));
            value.or(profile.get(key).map(String::as_str)).map(str::to_owned)
        };
        let endpoint = setting(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "")
            .or_else(|| services?.get("s3.endpoint_url").cloned())
            .or_else(|| setting(&[], "endpoint_url"));
        let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region");
        if region.as_deref().is_some_and(|region| !is_region(region)) {
            return Err(wrong_call("the AWS region is not a name such as eu-west-1", None));
        }
        Ok(Self {
            signer: Signer::read(client, name, &profile)?,
            region,
            endpoint: endpoint.map(|text| parse_endpoint(client, &text)).transpose()?,
            authorities: setting(&["AWS_CA_BUNDLE"], "ca_bundle"),
        })
    }

    /// The bucket. If no region is set, the server is asked for it.
    pub fn connect(self, client: &Client, bucket: &str) -> Result<Arc<dyn ObjectStore>, Fault> {
        let amazon = || parse_endpoint(client, "https://s3.amazonaws.com");
        let server = self.endpoint.clone().map_or_else(amazon, Ok)?;
        let pool = client.pool(&Route { authorities: self.authorities, ..Route::to(&server) })?;
        let server = server.as_str().trim_end_matches('/');
        let region = match self.region {
            Some(region) => region,
            None => region_of(client, &pool, &format!("{server}/{bucket}"))?,
        };
        let retry = RetryConfig {
            max_retries: client.retries()?.min(5) as usize,
            ..RetryConfig::default()
        };
        let mut builder =
            AmazonS3Builder::new().with_bucket_name(bucket).with_region(region).with_retry(retry);
        builder = match self.endpoint {
            Some(_) => builder.with_endpoint(server),
            // Amazon's certificate does not cover a host name with more dots.
            None => builder.with_virtual_hosted_style_request(!bucket.contains(['.', '_'])),
        };
        let fixed = |keys| Arc::new(StaticCredentialProvider::new(keys));
        builder = match self.signer {
            Signer::Keys(keys) => builder.with_credentials(fixed(keys)),
            Signer::Nobody => {
                builder.with_skip_signature(true).with_credentials(fixed(AwsCredential {
                    key_id: String::new(),
                    secret_key: String::new(),
                    token: None,
                }))
            }
            Signer::Instance(service) => builder.with_metadata_endpoint(service),
        };
        let nearby =
            client.pool(&Route { is_encrypted: false, is_direct: true, authorities: None })?;
        let bucket = builder.with_http_connector(Pools { bucket: pool, metadata: nearby }).build();
        Ok(Arc::new(bucket.map_err(|_| wrong_call("the AWS settings do not fit together", None))?))
    }
}

impl Signer {
    fn read(client: &Client, name: &str, profile: &Section) -> Result<Self, RemoteError> {
        const KEYS: [&str; 3] = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        if client.is_set("AWS_NO_SIGN_REQUEST") {
            return Ok(Self::Nobody);
        }
        let variables = KEYS.map(|key| client.variable(&key.to_ascii_uppercase()));
        if variables[..2] != [None, None] {
            return Self::of_keys(variables, "the environment");
        }
        if let Some(way) = UNSUPPORTED.iter().find(|way| profile.contains_key(**way)) {
            let message = format!("the AWS profile `{name}` uses `{way}`, which is not supported");
            let hint = "first run: eval \"$(aws configure export-credentials --format env)\"";
            return Err(wrong_call(message, Some(hint)));
        }
        let keys = KEYS.map(|key| profile.get(key).map(String::as_str));
        if keys[..2] != [None, None] {
            return Self::of_keys(keys, &format!("the AWS profile `{name}`"));
        }
        if !client.is_set("ARBITER_AWS_METADATA") || client.is_set("AWS_EC2_METADATA_DISABLED") {
            return Ok(Self::Nobody);
        }
        let service = client.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(METADATA);
        let service = Url::parse(service).ok().filter(|url| url.scheme() == "http");
        let malformed =
            || wrong_call("AWS_EC2_METADATA_SERVICE_ENDPOINT is no http:// address", None);
        let service = service.ok_or_else(malformed)?;
        client.permits_host(&service)?;
        Ok(Self::Instance(service.origin().ascii_serialization()))
    }

    fn of_keys(keys: [Option<&str>; 3], source: &str) -> Result<Self, RemoteError> {
        if !keys.iter().flatten().all(|key| key.chars().all(|c| c.is_ascii_graphic())) {
            let message = format!("a credential in {source} holds a space or a foreign character");
            return Err(wrong_call(message, None));
        }
        match keys.map(|key| key.map(str::to_owned)) {
            [Some(key_id), Some(secret_key), token] => {
                Ok(Self::Keys(AwsCredential { key_id, secret_key, token }))
            }
            _ => Err(wrong_call(
                format!("{source} has only one of an access key id and a secret access key"),
                None,
            )),
        }
    }
}

fn is_region(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

fn parse_endpoint(client: &Client, text: &str) -> Result<Url, RemoteError> {
    let is_bare = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && crate::address::shown(url) == url.as_str()
    };
    let url = Url::parse(text).ok().filter(is_bare).ok_or_else(|| {
        let hint = "write https://HOST or https://HOST:PORT, with no password or query";
        wrong_call("the S3 endpoint is malformed", Some(hint))
    })?;
    client.permits_url(&url, false).map(|()| url)
}

/// S3 names a bucket's region even while it refuses the request.
fn region_of(client: &Client, pool: &reqwest::Client, bucket: &str) -> Result<String, Fault> {
    let head = async { Ok(pool.head(bucket).timeout(Duration::from_secs(15)).send().await.ok()) };
    let response = client.wait(PATIENCE, head)?;
    let named =
        response.as_ref().and_then(|it| it.headers().get("x-amz-bucket-region")?.to_str().ok());
    Ok(named
        .filter(|region| !region.is_empty() && is_region(region))
        .unwrap_or("us-east-1")
        .to_owned())
}

/// Gives `object_store` our connections.
#[derive(Debug)]
struct Pools {
    bucket: reqwest::Client,
    /// Never through a proxy.
    metadata: reqwest::Client,
}

impl HttpConnector for Pools {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // It allows plain HTTP only in the options that it makes for the metadata service.
        let allows_http = options.get_config_value(&ClientConfigKey::AllowHttp);
        let pool =
            if allows_http.as_deref() == Some("true") { &self.metadata } else { &self.bucket };
        Ok(HttpClient::new(pool.clone()))
    }
}

/// The sections of the file that `variable` names, or else of `~/.aws/NAME`. It need not exist.
fn sections(
    client: &Client,
    variable: &str,
    name: &str,
) -> Result<BTreeMap<String, Section>, RemoteError> {
    let path = client.variable(variable).map_or_else(|| format!("~/.aws/{name}"), str::to_owned);
    let path = match (path.strip_prefix("~/"), client.variable("HOME")) {
        (Some(rest), Some(home)) => format!("{home}/{rest}"),
        _ => path,
    };
    match std::fs::read_to_string(&path) {
        Ok(text) => Ok(parse_sections(&text)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(BTreeMap::new()),
        Err(error) => Err(wrong_call(format!("cannot read {path}: {error}"), None)),
    }
}

fn parse_sections(text: &str) -> BTreeMap<String, Section> {
    let mut sections = BTreeMap::<String, Section>::new();
    // The section, and the setting without a value that more deeply indented ones belong to.
    let (mut section, mut parent) = (String::new(), None::<(String, usize)>);
    for line in text.trim_start_matches('\u{feff}').split(['\r', '\n']) {
        let indent = line.len() - line.trim_start().len();
        let words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
        let line = words.collect::<Vec<_>>().join(" ");
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, parent) = (name.trim().replace('"', ""), None);
            sections.entry(section.clone()).or_default();
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let mut key = key.trim().to_ascii_lowercase();
            match &parent {
                Some((outer, depth)) if indent > *depth => key = format!("{outer}.{key}"),
                _ => parent = value.is_empty().then(|| (key.clone(), indent)),
            }
            if !value.is_empty() {
                sections.entry(section.clone()).or_default().insert(key, value.trim().to_owned());
            }
        }
    }
    sections
}
