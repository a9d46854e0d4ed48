//! Reading a file with plain GET requests, as any static server answers them (RFC 9110).

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::Response;
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_RANGE, DATE, ETAG, HeaderName, IF_RANGE, LAST_MODIFIED, LOCATION,
    RANGE, RETRY_AFTER,
};
use url::Url;

use crate::body::{Body, Resume};
use crate::client::{Client, PATIENCE, Route, is_loopback};
use crate::fault::Fault;

const MOST_REDIRECTS: usize = 10;

pub(crate) fn open(
    client: &Client,
    url: &Url,
    is_pinned: bool,
    resume: Option<Resume>,
) -> Result<Body, Fault> {
    let response = get(client, url, is_pinned, resume)?;
    let validator = validator(&response);
    let (start, total) = match (response.status().as_u16(), resume) {
        (200, _) => (0, response.content_length()),
        (206 | 416, Some(resume)) => {
            // Some servers honour `Range` and ignore `If-Range`.
            let names = [ETAG, LAST_MODIFIED].map(|name| header(&response, name));
            let is_same = resume.validator.is_none()
                || names == [None, None]
                || names.contains(&resume.validator);
            match range(&response) {
                Some((start, total)) if start == resume.offset && is_same => (start, Some(total)),
                _ => return open(client, url, is_pinned, None),
            }
        }
        (status, _) => {
            let cause = format!("the server answered {}", response.status());
            let seconds = header(&response, RETRY_AFTER).and_then(|text| text.parse().ok());
            return Err(match Fault::of_status(status, cause, None) {
                Fault::Passing(cause, _) => Fault::Passing(cause, seconds.map(Duration::from_secs)),
                other => other,
            });
        }
    };
    let pieces = response.bytes_stream().map_err(failure).boxed();
    Ok(Body { start, total, validator, pieces, patience: PATIENCE })
}

/// The response at the end of any redirects. A password stays behind when the host changes,
/// because only a relative `Location` inherits it.
fn get(
    client: &Client,
    first: &Url,
    is_pinned: bool,
    resume: Option<Resume>,
) -> Result<Response, Fault> {
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        client.permits_url(&url, is_pinned)?;
        let pool = client.pool(&Route::to(&url))?;
        let mut request = pool.get(url.clone()).header(ACCEPT_ENCODING, "identity");
        if let Some(Resume { offset, validator }) = resume {
            request = request.header(RANGE, format!("bytes={offset}-"));
            if let Some(validator) = validator {
                request = request.header(IF_RANGE, validator);
            }
        }
        let response = client.wait(PATIENCE, async { request.send().await.map_err(failure) })?;
        if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
            return Ok(response);
        }
        let next = header(&response, LOCATION).and_then(|location| url.join(location).ok());
        let refuse = |cause: &str| Err(Fault::Lasting(format!("it redirects {cause}"), None));
        url = match next {
            Some(next) if is_loopback(&next) && !is_loopback(&url) => {
                return refuse("to this machine");
            }
            Some(next) if next.scheme() == "https" => next,
            Some(next) if next.scheme() != "http" => return refuse("to another protocol"),
            Some(next) if is_pinned || url.scheme() == "http" => next,
            Some(_) => return refuse("from https to plain http, and has no pin"),
            None => return refuse("without saying where"),
        };
    }
    Err(Fault::Lasting(format!("it redirects more than {MOST_REDIRECTS} times"), None))
}

pub(crate) fn failure(error: reqwest::Error) -> Fault {
    let is_connecting = error.is_connect();
    Fault::of_connection(&error.without_url(), is_connecting)
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// What `If-Range` may hold: a strong ETag or, without any, a date whose second is over.
fn validator(response: &Response) -> Option<String> {
    let validator = match header(response, ETAG) {
        Some(tag) => Some(tag).filter(|tag| !tag.starts_with("W/")),
        None => {
            header(response, LAST_MODIFIED).filter(|date| Some(*date) != header(response, DATE))
        }
    };
    validator.map(str::to_owned)
}

/// The first offset and the file's size, from `bytes 100-199/200`.
fn range(response: &Response) -> Option<(u64, u64)> {
    let (range, total) =
        header(response, CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, total.parse().ok()?))
}
