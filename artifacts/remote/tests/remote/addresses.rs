//! What is made of an address before any request. None of these tests makes one.

use arbiter_remote::{Address, Cache};

use crate::desk::{Desk, assert_says};

fn permit(desk: &Desk, address: &str) -> Result<(), String> {
    Address::parse(address).and_then(|it| desk.client().permits(&it)).map_err(|it| it.to_string())
}

#[test]
fn an_address_prints_without_its_password_query_or_pin() {
    let pin = "0".repeat(64);
    let text =
        format!("https://ann:hunter2@data.invalid:8443/a%20b.csv?X-Amz-Signature=f00#sha256={pin}");
    assert_eq!(Address::parse(&text).unwrap().to_string(), "https://data.invalid:8443/a%20b.csv");
}

#[test]
fn a_malformed_address_is_not_repeated() {
    for (address, cause) in [
        ("https://ann:hunter2@data.invalid:port/a", "invalid port"),
        ("s3://ann:hunter2@bucket/key", "names no bucket"),
        ("ftp://ann:hunter2@data.invalid/a", "ftp:// is not supported"),
        ("https://ann:hunter2@data.invalid/a#md5=00", "pin is malformed"),
        ("https://ann:hunter2@data.invalid/a#sha256=00", "pin is malformed"),
    ] {
        let message = permit(&Desk::new(), address).unwrap_err();
        assert_says(&message, cause);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn plain_http_needs_this_machine_or_a_pin_and_never_carries_a_password_away() {
    let (mut desk, pin) = (Desk::new(), format!("#blake3={}", "0".repeat(64)));
    desk.set("ARBITER_OFFLINE", "0");
    for allowed in ["http://localhost/a", "http://[::1]/a", &format!("http://data.invalid/a{pin}")]
    {
        assert_eq!(permit(&desk, allowed), Ok(()));
    }
    for refused in ["http://localhost.invalid/a", &format!("http://ann:pw@data.invalid/a{pin}")] {
        assert_says(&permit(&desk, refused).unwrap_err(), "is not encrypted");
    }
    // Nothing pins a cache's records.
    let open = |desk: &Desk, cache| Cache::open(desk.client(), cache).err().unwrap().to_string();
    assert_says(&open(&desk, "http://data.invalid/cache"), "is not encrypted");
}

#[test]
fn offline_only_this_machine_is_permitted() {
    assert_eq!(permit(&Desk::new(), "https://127.0.0.1/a"), Ok(()));
    assert_says(&permit(&Desk::new(), "https://data.invalid/a").unwrap_err(), "ARBITER_OFFLINE");
}
