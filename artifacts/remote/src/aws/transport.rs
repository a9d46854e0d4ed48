//! The HTTP client that `aws-config` is given, so that our rules on proxies, certificates and
//! `ARBITER_OFFLINE` hold for its requests too.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arbiter_artifacts::lock;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use url::{Host, Url};

use crate::connections::{Connections, Route, is_loopback, shown};
use crate::fault::{Fault, as_code, error_code, wrong_call};
use crate::web::failure;

#[derive(Clone)]
pub(super) struct Transport {
    connections: Arc<Connections>,
    authorities: Option<String>,
    patience: Duration,
    /// Why the last request failed, if it did. The library's own errors quote the server, which
    /// may repeat a credential.
    trouble: Arc<Mutex<Option<Fault>>>,
}

impl Transport {
    pub fn new(
        connections: Arc<Connections>,
        authorities: Option<String>,
        patience: Duration,
    ) -> Self {
        Self { connections, authorities, patience, trouble: Arc::default() }
    }

    pub fn for_library(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(self.clone());
        http_client_fn(move |_, _| connector.clone())
    }

    pub fn take_trouble(&self) -> Option<Fault> {
        lock(&self.trouble).take()
    }

    fn note(&self, trouble: Option<Fault>) {
        *lock(&self.trouble) = trouble;
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Fault> {
        let malformed = || Fault::Lasting("a request or its answer is malformed".to_owned(), None);
        let url = Url::parse(request.uri()).map_err(|_| malformed())?;
        self.connections.permits_host(&url)?;
        let is_direct = is_loopback(&url) || is_beside_the_machine(&url);
        if url.scheme() != "https" && !is_direct {
            return Err(wrong_call(format!("{} is not encrypted", shown(&url)), None).into());
        }
        let route = Route { is_direct, authorities: self.authorities.clone() };
        let (head, body) = request.try_into_http1x().map_err(|_| malformed())?.into_parts();
        let request = self.connections.pool(&route)?.request(head.method, url.clone());
        let request = request.headers(head.headers).timeout(self.patience);
        let request = request.body(body.bytes().unwrap_or_default().to_vec());
        let response = request.send().await.map_err(failure)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let bytes = response.bytes().await.map_err(failure)?;
        self.note((!status.is_success()).then(|| {
            let named = headers.get("x-amzn-errortype").and_then(|it| it.to_str().ok());
            let code = named.map_or_else(|| error_code(&String::from_utf8_lossy(&bytes)), as_code);
            let server = url.origin().ascii_serialization();
            Fault::Lasting(format!("{server} answered {}{code}", status.as_u16()), None)
        }));
        let mut response = http::Response::new(SdkBody::from(bytes));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        HttpResponse::try_from(response).map_err(|_| malformed())
    }
}

/// Amazon serves an instance's and a container's credentials at such addresses, in plain HTTP.
fn is_beside_the_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_link_local(),
        Some(Host::Ipv6(address)) => address.segments()[..2] == [0xfd00, 0xec2],
        _ => false,
    }
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let transport = self.clone();
        HttpConnectorFuture::new(async move {
            transport.send(request).await.map_err(|fault| {
                let cause = "the request failed".into();
                // The library tries again after the first sort only.
                let error = match fault {
                    Fault::Unreachable(_) | Fault::Passing(_) => ConnectorError::io(cause),
                    _ => ConnectorError::user(cause),
                };
                transport.note(Some(fault));
                error
            })
        })
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Transport")
    }
}
