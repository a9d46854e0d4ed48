//! Sends `object_store`'s requests to S3. It adds a limit on silence, and tells it of the refusals
//! that another try, or another region, can mend.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arbiter_artifacts::lock;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};

use crate::fault::{as_code, error_code};

/// An upload is handed to the connection in pieces of this size, each of which shows progress.
const PIECE: usize = 64 << 10;
/// The header in which S3 names a bucket's region, even while it refuses the request.
pub(super) const REGION: &str = "x-amz-bucket-region";

/// Nothing moved in either direction for this long.
#[derive(Debug, thiserror::Error)]
#[error("nothing came for {} s", .0.as_secs_f64())]
struct Silence(Duration);

/// A refusal that may mean that the bucket lies in another region.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}{code}")]
pub(crate) struct Misdirected {
    status: u16,
    code: String,
    /// The bucket's region, if the refusal names it.
    pub region: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Service {
    pub pool: reqwest::Client,
    pub patience: Duration,
}

impl HttpConnector for Service {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_head = request.method() == Method::HEAD;
        let response = self.send(request).await?;
        if !matches!(response.status().as_u16(), 301 | 302 | 307 | 400) {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let body = body.bytes().await?;
        let text = String::from_utf8_lossy(&body);
        let (status, code) = (head.status.as_u16(), error_code(&text));
        let in_header = head.headers.get(REGION).and_then(|it| it.to_str().ok());
        let in_body = text.split_once("<Region>").and_then(|it| Some(it.1.split_once('<')?.0));
        let is_of_region = ["AuthorizationHeaderMalformed", "IllegalLocationConstraintException"];
        if code == as_code("RequestTimeout") {
            // Amazon's tools try again after this one. `object_store` goes by the status alone.
            head.status = StatusCode::REQUEST_TIMEOUT;
        } else if status != 400 || is_head || is_of_region.map(as_code).contains(&code) {
            let region = in_header.or(in_body).map(str::to_owned);
            let refusal = Misdirected { status, code, region };
            return Err(HttpError::new(HttpErrorKind::Unknown, refusal));
        }
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}

impl Service {
    /// However long a request takes, it fails only if nothing moves for `patience`.
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let last_moved = Arc::new(Mutex::new(Instant::now()));
        let body = if body.len() <= PIECE {
            reqwest::Body::from(body)
        } else {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
            let last_moved = last_moved.clone();
            reqwest::Body::wrap_stream(stream::iter((0..body.len()).step_by(PIECE)).map(
                move |at| {
                    *lock(&last_moved) = Instant::now();
                    Ok::<Bytes, HttpError>(body.slice(at..body.len().min(at + PIECE)))
                },
            ))
        };
        let request = self.pool.request(head.method, head.uri.to_string());
        let mut answer = std::pin::pin!(request.headers(head.headers).body(body).send());
        let response = loop {
            let silent = lock(&last_moved).elapsed();
            let left = self.patience.checked_sub(silent).ok_or_else(|| silence(self.patience))?;
            if let Ok(result) = tokio::time::timeout(left, &mut answer).await {
                break result.map_err(broken)?;
            }
        };
        let (head, body) = http::Response::<reqwest::Body>::from(response).into_parts();
        let patience = self.patience;
        let pieces = stream::try_unfold(body.into_data_stream(), move |mut pieces| async move {
            let next = tokio::time::timeout(patience, pieces.next()).await;
            let piece = next.map_err(|_| silence(patience))?.transpose().map_err(broken)?;
            Ok::<_, HttpError>(piece.map(|piece| (piece, pieces)))
        });
        let body = reqwest::Body::wrap_stream(pieces).map_err(broken);
        Ok(HttpResponse::from_parts(head, HttpResponseBody::new(body)))
    }
}

fn silence(patience: Duration) -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, Silence(patience))
}

/// Whether a request was given up because nothing moved.
pub(crate) fn is_silence(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<Silence>()
}

fn broken(error: reqwest::Error) -> HttpError {
    let kind = if error.is_connect() { HttpErrorKind::Connect } else { HttpErrorKind::Interrupted };
    HttpError::new(kind, error.without_url())
}
