//! `aws-config`'s sources of credentials, in its order, and their renewal during a long transfer.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arbiter_artifacts::shortened;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use futures_util::lock::Mutex;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;

use super::profiles::Profiles;
use super::transport::Transport;
use crate::fault::{Fault, causes, wrong_call};

/// What the library and a profile's `credential_source` call the instance metadata service.
const METADATA: &str = "Ec2InstanceMetadata";
/// How long before they expire credentials are renewed, unless that is over half of their life.
const MARGIN: Duration = Duration::from_secs(300);

pub(super) struct Credentials {
    chain: CredentialsProviderChain,
    transport: Transport,
    /// The keys, and when to renew them.
    current: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

impl Credentials {
    /// The library's default chain always ends in the metadata service, and so cannot be used.
    pub fn new(
        config: &ProviderConfig,
        profiles: &Profiles,
        transport: Transport,
        asks_metadata: bool,
    ) -> Self {
        let mut profile = ProfileFileCredentialsProvider::builder()
            .configure(config)
            .profile_files(profiles.files.clone())
            .profile_name(&profiles.name);
        if !asks_metadata {
            profile = profile.with_custom_provider(METADATA, MetadataIsOff);
        }
        let variables = EnvironmentVariableCredentialsProvider::new();
        let web_identity = WebIdentityTokenCredentialsProvider::builder().configure(config);
        let mut chain = CredentialsProviderChain::first_try("Environment", variables)
            .or_else("Profile", profile.build())
            .or_else("WebIdentityToken", web_identity.build())
            .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(config).build());
        if asks_metadata {
            let instance = ImdsCredentialsProvider::builder().configure(config).build();
            chain = chain.or_else(METADATA, instance);
        }
        Self { chain, transport, current: Mutex::default() }
    }

    /// The keys to sign with now; none if no source is set up. One that is set up and fails is an error.
    pub async fn keys(&self) -> Result<Option<Arc<AwsCredential>>, Fault> {
        let mut current = self.current.lock().await;
        if let Some((keys, due)) = &*current
            && due.is_none_or(|due| SystemTime::now() < due)
        {
            return Ok(Some(keys.clone()));
        }
        let found = match (self.chain.provide_credentials().await, self.transport.take_trouble()) {
            (Ok(found), _) => found,
            (Err(CredentialsError::CredentialsNotLoaded(_)), None) => return Ok(None),
            (Err(_), Some(fault @ Fault::Here(_))) => return Err(fault),
            (Err(error), trouble) => {
                let own = || causes(&error).last().map(ToString::to_string).unwrap_or_default();
                let cause = trouble.map_or_else(own, Fault::into_cause);
                let cause = format!("no AWS credentials: {}", shortened(cause.trim(), 300));
                let hint =
                    "see whether `aws sts get-caller-identity` works; SSO may need `aws sso login`";
                return Err(Fault::Lasting(cause, Some(hint)));
            }
        };
        let token = found.session_token().map(str::trim).filter(|token| !token.is_empty());
        let parts = [found.access_key_id(), found.secret_access_key()].into_iter();
        let mut parts = parts.chain(token).map(str::trim);
        if !parts.all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_graphic())) {
            let message = "an AWS credential is empty, or holds a space or a foreign character";
            return Err(wrong_call(message, None).into());
        }
        let keys = Arc::new(AwsCredential {
            key_id: found.access_key_id().trim().to_owned(),
            secret_key: found.secret_access_key().trim().to_owned(),
            token: token.map(str::to_owned),
        });
        let due = |end: SystemTime| {
            end - MARGIN.min(end.duration_since(SystemTime::now()).unwrap_or_default() / 2)
        };
        *current = Some((keys.clone(), found.expiry().map(due)));
        Ok(Some(keys))
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let cause = match self.keys().await {
            Ok(Some(keys)) => return Ok(keys),
            Ok(None) => "the AWS credentials have expired".to_owned(),
            Err(fault) => fault.into_cause(),
        };
        Err(object_store::Error::Generic { store: "S3", source: cause.into() })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

/// Stands in for the metadata service in a profile that names it.
#[derive(Debug)]
struct MetadataIsOff;

impl ProvideCredentials for MetadataIsOff {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::ready(Err(CredentialsError::invalid_configuration(
            "the profile asks the instance metadata service, which needs ARBITER_AWS_METADATA=1",
        )))
    }
}
