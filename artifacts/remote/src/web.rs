//! Reading a file with plain GET requests, as any static server answers them (RFC 9110).

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use percent_encoding::{CONTROLS, percent_encode};
use reqwest::Response;
use reqwest::header::{
    ACCEPT_ENCODING, AsHeaderName, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_RANGE,
    CONTENT_TYPE, DATE, ETAG, IF_RANGE, LAST_MODIFIED, LINK, LOCATION, RANGE, RETRY_AFTER,
};
use url::{Host, Origin, Url};

use crate::body::{Body, Resume};
use crate::client::Client;
use crate::coding::Encoding;
use crate::connections::{Route, is_loopback};
use crate::fault::{Fault, as_code};

const MOST_REDIRECTS: usize = 10;
/// Starts the validator of an encoded body, which must never be joined to a plain one.
const ENCODED: &str = "encoded ";

/// A file, or a folder, on a web server.
#[derive(Clone)]
pub(crate) struct Resource {
    pub url: Url,
    /// Whether changed bytes would be noticed.
    pub is_pinned: bool,
    /// A bearer token, and the only server that is shown it.
    pub token: Option<(Origin, String)>,
}

impl Resource {
    /// The resource below this one. Each segment is escaped, its slashes too.
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut below = self.clone();
        if let Ok(mut path) = below.url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        below
    }

    /// Starts reading: at `resume` if the file is still the same and the server can, else at 0.
    pub fn open(&self, client: &Client, resume: Option<Resume>) -> Result<Body, Fault> {
        let Some(Resume { offset, validator }) = resume else {
            return self.whole(client, self.get(client, None)?);
        };
        let was_encoded = validator.map(|it| it.starts_with(ENCODED));
        let validator = validator.map(|it| it.trim_start_matches(ENCODED));
        let response = self.get(client, Some(Resume { offset, validator }))?;
        if response.status() == 206 {
            // Some servers honour `Range` and ignore `If-Range`.
            let names = [ETAG, LAST_MODIFIED].map(|name| header(&response, name));
            let is_same =
                validator.is_none() || names == [None, None] || names.contains(&validator);
            let is_alike = was_encoded.is_none_or(|was| was == self.encoding(&response).is_some());
            if let Some((start, total)) = range(&response)
                && start == offset
                && is_same
                && is_alike
            {
                return self.body(client, response, start, Some(total));
            }
        } else {
            match self.whole(client, response) {
                // It may be the range alone that it refuses, as with 412 and 416.
                Err(Fault::Lasting(..) | Fault::Denied(..)) => {}
                other => return other,
            }
        }
        self.open(client, None)
    }

    /// One page of a listing, of at most `most` bytes, and the next page if there is one.
    pub fn page(&self, client: &Client, most: u64) -> Result<(Vec<u8>, Option<Self>), Fault> {
        client.persist(|_| {
            let response = self.get(client, None)?;
            let next = next_link(&response).map(|url| Self { url, ..self.clone() });
            Ok((self.whole(client, response)?.collect(client, most)?, next))
        })
    }

    fn whole(&self, client: &Client, response: Response) -> Result<Body, Fault> {
        if response.status() != 200 {
            return Err(refusal(&response));
        }
        let total = response.content_length();
        self.body(client, response, 0, total)
    }

    fn body(
        &self,
        client: &Client,
        response: Response,
        start: u64,
        total: Option<u64>,
    ) -> Result<Body, Fault> {
        let encoding = self.encoding(&response);
        let mark = if encoding.is_some() { ENCODED } else { "" };
        let validator = validator(&response).map(|it| format!("{mark}{it}"));
        let pieces = response.bytes_stream().map_err(failure).boxed();
        Ok(Body { start, total, validator, encoding, pieces, patience: client.patience()? })
    }

    fn encoding(&self, response: &Response) -> Option<Encoding> {
        let text = |name| header(response, name).unwrap_or_default();
        let media_type = text(CONTENT_TYPE).split(';').next().unwrap_or_default().trim();
        let saved_as = text(CONTENT_DISPOSITION).trim_end_matches(['"', ';', ' ']);
        let labels = [self.url.path(), response.url().path(), media_type, saved_as];
        Encoding::of(text(CONTENT_ENCODING), &labels)
    }

    /// The response at the end of any redirects. A password stays behind when the host changes,
    /// because only a relative `Location` inherits it.
    fn get(&self, client: &Client, resume: Option<Resume>) -> Result<Response, Fault> {
        let mut url = self.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            client.permits_url(&url, self.is_pinned)?;
            let pool = client.connections.pool(&Route::to(&url))?;
            let mut request = pool.get(url.clone()).header(ACCEPT_ENCODING, "identity");
            if let Some((_, token)) = self.token.as_ref().filter(|it| it.0 == url.origin()) {
                request = request.bearer_auth(token);
            }
            if let Some(Resume { offset, validator }) = resume {
                request = request.header(RANGE, format!("bytes={offset}-"));
                if let Some(validator) = validator {
                    request = request.header(IF_RANGE, validator);
                }
            }
            let send = async { request.send().await.map_err(failure) };
            let response = client.wait(client.patience()?, send)?;
            if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(response);
            }
            // As curl does, this escapes the bytes that a server should have escaped.
            let location = response.headers().get(LOCATION).map(|it| it.as_bytes());
            let next =
                location.and_then(|it| url.join(&percent_encode(it, CONTROLS).to_string()).ok());
            let refuse = |cause: &str| Err(Fault::Lasting(format!("it redirects {cause}"), None));
            url = match next {
                Some(next) if may_be_here(&next) && !may_be_here(&url) => {
                    return refuse("to this machine");
                }
                Some(next) if next.scheme() == "https" => next,
                Some(next) if next.scheme() != "http" => return refuse("to another protocol"),
                Some(next) if self.is_pinned || url.scheme() == "http" => next,
                Some(_) => return refuse("from https to plain http, and has no pin"),
                None => return refuse("without saying where"),
            };
        }
        Err(Fault::Lasting(format!("it redirects more than {MOST_REDIRECTS} times"), None))
    }
}

/// Whether the address is this machine's, in any of its spellings.
fn may_be_here(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => is_loopback(url) || address.is_unspecified(),
        Some(Host::Ipv6(address)) => {
            address.to_canonical().is_loopback() || address.to_canonical().is_unspecified()
        }
        None => false,
    }
}

pub(crate) fn failure(error: reqwest::Error) -> Fault {
    let is_connecting = error.is_connect();
    Fault::of_connection(&error.without_url(), is_connecting)
}

/// What a response with a status of failure means.
fn refusal(response: &Response) -> Fault {
    // Hugging Face says there whether it is the repository, the revision or the file.
    let code = as_code(header(response, "x-error-code").unwrap_or_default());
    let cause = format!("the server answered {}{code}", response.status());
    match Fault::of_status(response.status().as_u16(), cause, None) {
        Fault::Passing(cause) => match asked_pause(response) {
            None if response.status() != 429 => Fault::Passing(cause),
            asked => Fault::Busy(cause, asked),
        },
        other => other,
    }
}

/// From `Retry-After`, or else from the IETF's draft on rate limits, which Hugging Face follows.
fn asked_pause(response: &Response) -> Option<Duration> {
    let date = |name| DateTimeParser::new().parse_timestamp(header(response, name)?).ok();
    let seconds = |name| header(response, name)?.trim().parse::<u64>().ok();
    // The server's own clock counts, if it tells it.
    let until_date = || {
        let now = date(DATE).unwrap_or_else(Timestamp::now);
        Some((date(RETRY_AFTER)?.as_second() - now.as_second()).max(0) as u64)
    };
    // In `"api";r=0;t=55`, `r` is what remains of a quota and `t` the seconds until it is renewed.
    let until_renewed = |quota: &str| {
        let value = |name: &str| {
            let mut pairs = quota.split(';').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0.trim() == name)?.1.trim().parse::<u64>().ok()
        };
        value("t").filter(|_| value("r") == Some(0))
    };
    let quotas = response.headers().get_all("ratelimit").iter().filter_map(|it| it.to_str().ok());
    let renewed = quotas.flat_map(|it| it.split(',')).filter_map(until_renewed).max();
    let reset = seconds("ratelimit-reset").filter(|_| response.status() == 429);
    seconds("retry-after").or_else(until_date).or(renewed).or(reset).map(Duration::from_secs)
}

fn header(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// What `If-Range` may hold: a strong ETag or, without any, a date whose second is over.
fn validator(response: &Response) -> Option<&str> {
    match header(response, ETAG) {
        Some(tag) => Some(tag).filter(|tag| !tag.starts_with("W/")),
        None => {
            header(response, LAST_MODIFIED).filter(|date| Some(*date) != header(response, DATE))
        }
    }
}

/// The first offset and the file's size, from `bytes 100-199/200`.
fn range(response: &Response) -> Option<(u64, u64)> {
    let (range, total) =
        header(response, CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, total.parse().ok()?))
}

/// The address in `<ADDRESS>; rel="next"` (RFC 8288).
fn next_link(response: &Response) -> Option<Url> {
    let values = response.headers().get_all(LINK).iter().filter_map(|it| it.to_str().ok());
    let mut links = values.flat_map(|it| it.split('<')).filter_map(|link| link.split_once('>'));
    let (address, _) = links.find(|link| link.1.replace(['"', ' '], "").contains("rel=next"))?;
    response.url().join(address).ok()
}
