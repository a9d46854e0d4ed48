//! One bucket, in whichever region it turns out to lie.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arbiter_artifacts::lock;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::{ObjectStore, RetryConfig, StaticCredentialProvider};

use super::service::{REGION, Service};
use super::settings::{FIRST_REGION, Settings, is_region, parse_endpoint};
use crate::client::Client;
use crate::connections::Route;
use crate::fault::{Fault, wrong_call};

pub(crate) struct Connection {
    /// All but the region.
    builder: AmazonS3Builder,
    pool: reqwest::Client,
    /// The bucket's address at the endpoint.
    address: String,
    is_signed: bool,
    /// The region that requests go to, and what sends them there.
    current: Mutex<(String, Arc<dyn ObjectStore>)>,
}

impl Connection {
    /// Gets the credentials and, if no region is set, asks the server for the bucket's.
    pub fn open(client: &Client, bucket: &str) -> Result<Self, Fault> {
        let mut settings = Settings::read(client)?;
        let amazon = || parse_endpoint(client, "https://s3.amazonaws.com");
        let server = settings.endpoint.clone().map_or_else(amazon, Ok)?;
        // A profile's program may be waiting for its user.
        let credentials = client.wait(Duration::MAX, settings.complete(client))?;
        let route = Route { authorities: settings.authorities, ..Route::to(&server) };
        let pool = client.connections.pool(&route)?;
        let server = server.as_str().trim_end_matches('/');
        let retry = RetryConfig {
            max_retries: client.retries()?.min(5) as usize,
            ..RetryConfig::default()
        };
        let is_signed = credentials.is_some();
        // Given no credentials at all, `object_store` would ask the instance metadata service.
        let blank = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
        let builder = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_retry(retry)
            .with_http_connector(Service { pool: pool.clone(), patience: client.patience()? })
            .with_skip_signature(!is_signed)
            .with_credentials(match credentials {
                Some(credentials) => credentials,
                None => Arc::new(StaticCredentialProvider::new(blank)),
            });
        let builder = match settings.endpoint {
            Some(_) => builder.with_endpoint(server),
            // Amazon's certificate does not cover a host name with more dots.
            None => builder.with_virtual_hosted_style_request(!bucket.contains(['.', '_'])),
        };
        let address = format!("{server}/{bucket}");
        let region = match settings.region {
            Some(region) => region,
            None => region_of(client, &pool, &address)?.unwrap_or(FIRST_REGION.to_owned()),
        };
        let current = Mutex::new((region.clone(), build(&builder, &region)?));
        Ok(Self { builder, pool, address, is_signed, current })
    }

    /// Makes a request. If the bucket lies in another region, this and all later ones go there.
    pub fn ask<T>(
        &self,
        client: &Client,
        request: impl Fn(Arc<dyn ObjectStore>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (tried, store) = lock(&self.current).clone();
        let mut result = request(store);
        if let Err(Fault::Misdirected(_, named)) = &result {
            let region = match named.clone().filter(|region| is_region(region)) {
                None => region_of(client, &self.pool, &self.address)?,
                named => named,
            };
            if let Some(region) = region.filter(|region| *region != tried) {
                let store = build(&self.builder, &region)?;
                *lock(&self.current) = (region, store.clone());
                result = request(store);
            }
        }
        match result {
            Err(Fault::Denied(cause, _)) if !self.is_signed => Err(Fault::Denied(
                format!("{cause} to an unsigned request"),
                Some(match client.is_set("AWS_NO_SIGN_REQUEST") {
                    true => "unset AWS_NO_SIGN_REQUEST",
                    false => {
                        "no AWS credentials were found: set AWS_PROFILE or the keys' variables, \
                         or ARBITER_AWS_METADATA=1 for an instance's role"
                    }
                }),
            )),
            other => other,
        }
    }
}

fn build(builder: &AmazonS3Builder, region: &str) -> Result<Arc<dyn ObjectStore>, Fault> {
    let store = builder.clone().with_region(region).build();
    Ok(Arc::new(store.map_err(|_| wrong_call("the AWS settings do not fit together", None))?))
}

fn region_of(
    client: &Client,
    pool: &reqwest::Client,
    bucket: &str,
) -> Result<Option<String>, Fault> {
    let head = async { Ok(pool.head(bucket).timeout(Duration::from_secs(15)).send().await.ok()) };
    let response = client.wait(Duration::MAX, head)?;
    let named = response.as_ref().and_then(|it| it.headers().get(REGION)?.to_str().ok());
    Ok(named.filter(|region| is_region(region)).map(str::to_owned))
}
