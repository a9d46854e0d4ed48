//! Asking a time-stamping authority over HTTP (RFC 3161, section 3.4).

use arbiter_bundle::limits::TIMESTAMP;
use arbiter_bundle::timestamp::{Request, Token};
use arbiter_store::RemoteError;
use reqwest::header::CONTENT_TYPE;

use crate::address::{Address, Target};
use crate::client::Client;
use crate::connections::Route;
use crate::fault::{Fault, wrong_call};
use crate::web::failure;

/// The reply of the authority at `address` for the file `lock`, and the time stamp in it.
pub fn request_timestamp(
    client: &Client,
    address: &Address,
    lock: &[u8],
) -> Result<(Vec<u8>, Token), RemoteError> {
    let Target::Web(url) = &address.target else {
        return Err(wrong_call("an authority's address starts with https:// or http://", None));
    };
    // The reply is signed, so plain HTTP will do.
    client.permits_url(url, true)?;
    let request = Request::new(lock).map_err(|error| wrong_call(error.to_string(), None))?;
    let ask = |_: &mut u64| {
        let post = client.connections.pool(&Route::to(url))?.post(url.clone());
        let post = post.header(CONTENT_TYPE, "application/timestamp-query");
        let reply = client.wait(client.patience()?, async {
            let mut response = post.body(request.bytes.clone()).send().await.map_err(failure)?;
            let (status, mut reply) = (response.status(), Vec::new());
            if !status.is_success() {
                let cause = format!("the server answered {status}");
                return Err(Fault::of_status(status.as_u16(), cause, None));
            }
            while reply.len() as u64 <= TIMESTAMP
                && let Some(piece) = response.chunk().await.map_err(failure)?
            {
                reply.extend_from_slice(&piece);
            }
            Ok(reply)
        })?;
        let hint = "give the URL at which the authority takes requests of RFC 3161";
        match request.accept(&reply) {
            Ok(token) => Ok((reply, token)),
            Err(cause) => Err(Fault::Lasting(format!("the reply is refused: {cause}"), Some(hint))),
        }
    };
    client.persist(ask).map_err(|fault| fault.doing(&format!("get a time stamp from {address}")))
}
