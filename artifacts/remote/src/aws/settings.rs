//! The endpoint, the region and the credentials, as `aws-config` finds them in this process's
//! variables and in the user's files.

use std::sync::Arc;
use std::time::Duration;

use arbiter_store::RemoteError;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::imds::region::ImdsRegionProvider;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_types::service_config::ServiceConfigKey;
use object_store::aws::AwsCredentialProvider;
use url::Url;

use super::credentials::Credentials;
use super::profiles::Profiles;
use super::transport::Transport;
use crate::client::Client;
use crate::connections::shown;
use crate::fault::{Fault, wrong_call};

/// Where Amazon's tools go when nothing names a region.
pub(super) const FIRST_REGION: &str = "us-east-1";

/// Variables that mean nothing without each other. The library passes over half a pair in silence.
const PAIRS: [[&str; 2]; 3] = [
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    ["AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"],
    ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
];

pub(crate) struct Settings {
    profiles: Profiles,
    transport: Transport,
    pub(super) region: Option<String>,
    /// None for Amazon's own.
    pub(super) endpoint: Option<Url>,
    pub(super) authorities: Option<String>,
}

impl Settings {
    /// Reads the variables and the files. This makes no request.
    pub fn read(client: &Client) -> Result<Self, Fault> {
        let is_given = |name: &str| client.variable(name).is_some();
        if let Some([one, other]) = PAIRS.iter().find(|it| is_given(it[0]) && !is_given(it[1]))
            && !client.is_set("AWS_NO_SIGN_REQUEST")
        {
            let message = format!("the environment has only one of {one} and {other}");
            return Err(wrong_call(message, None).into());
        }
        client.wait(Duration::MAX, async { Ok(Self::load(client).await?) })
    }

    async fn load(client: &Client) -> Result<Self, RemoteError> {
        let profiles = Profiles::read(client).await?;
        let authorities = client.variable("AWS_CA_BUNDLE").or(profiles.parsed.get("ca_bundle"));
        let authorities = authorities.map(|it| client.expand(it).to_string_lossy().into_owned());
        let transport =
            Transport::new(client.connections.clone(), authorities.clone(), client.patience()?);
        let in_profile = ProfileFileRegionProvider::builder()
            .profile_files(profiles.files.clone())
            .profile_name(&profiles.name)
            .build();
        let region = match region_from(&EnvironmentVariableRegionProvider::new()).await {
            None => region_from(&in_profile).await,
            named => named,
        };
        if region.as_deref().is_some_and(|region| !is_region(region)) {
            return Err(wrong_call("the AWS region is not a name such as eu-west-1", None));
        }
        let endpoint = endpoint(&profiles, &transport).await;
        let endpoint = endpoint.map(|text| parse_endpoint(client, &text)).transpose()?;
        Ok(Self { profiles, transport, region, endpoint, authorities })
    }

    /// Asks for what the files and the variables leave to other services: the credentials, which are
    /// none for unsigned requests, and the instance's region.
    pub(super) async fn complete(
        &mut self,
        client: &Client,
    ) -> Result<Option<AwsCredentialProvider>, Fault> {
        if client.is_set("AWS_NO_SIGN_REQUEST") {
            return Ok(None);
        }
        let config = ProviderConfig::without_region()
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_http_client(self.transport.for_library());
        let asks_metadata =
            client.is_set("ARBITER_AWS_METADATA") && !client.is_set("AWS_EC2_METADATA_DISABLED");
        if asks_metadata && self.region.is_none() {
            let instance = ImdsRegionProvider::builder().configure(&config).build();
            self.region = region_from(&instance).await.filter(|region| is_region(region));
            self.transport.take_trouble();
        }
        let region = Region::new(self.region.as_deref().unwrap_or(FIRST_REGION).to_owned());
        let (config, transport) = (config.with_region(Some(region)), self.transport.clone());
        let credentials = Credentials::new(&config, &self.profiles, transport, asks_metadata);
        let is_signed = credentials.keys().await?.is_some();
        Ok(is_signed.then(|| Arc::new(credentials) as AwsCredentialProvider))
    }
}

async fn region_from(provider: &impl ProvideRegion) -> Option<String> {
    Some(provider.region().await?.as_ref().trim().to_owned()).filter(|name| !name.is_empty())
}

pub(super) fn is_region(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

async fn endpoint(profiles: &Profiles, transport: &Transport) -> Option<String> {
    // Without a region and credentials of ours, loading would look for them, metadata service and all.
    let config = aws_config::defaults(BehaviorVersion::latest())
        .region(Region::new(FIRST_REGION))
        .no_credentials()
        .http_client(transport.for_library())
        .profile_files(profiles.files.clone())
        .profile_name(&profiles.name)
        .load()
        .await;
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL");
    config.service_config()?.load_config(key.profile("endpoint_url").build().ok()?)
}

pub(super) fn parse_endpoint(client: &Client, text: &str) -> Result<Url, RemoteError> {
    let is_bare =
        |url: &Url| matches!(url.scheme(), "http" | "https") && shown(url) == url.as_str();
    let url = Url::parse(text).ok().filter(is_bare).ok_or_else(|| {
        let hint = "write https://HOST or https://HOST:PORT, with no password or query";
        wrong_call("the S3 endpoint is malformed", Some(hint))
    })?;
    client.permits_url(&url, false).map(|()| url)
}
