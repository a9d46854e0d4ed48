//! Inputs by address, from servers that behave well and badly.

use arbiter_artifacts::Digest;
use arbiter_remote::Downloads;
use arbiter_store::{Access, CollectOptions, Downloader};

use crate::desk::{Desk, assert_says};
use crate::server::{Request, Server, changing, closed_address, cut, reply};

const OLD: &[u8] = b"the first edition of a file, 40 bytes...";
const NEW: &[u8] = b"A SECOND EDITION, WHICH IS JUST AS LONG.";
/// Of `abc`, from FIPS 180-4's examples and from BLAKE3's `b3sum`.
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const BLAKE3: &str = "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85";

/// What a server that follows RFC 9110 answers. Without a `version` it ignores `If-Range`.
fn ranged(request: &Request, file: &[u8], version: Option<(&str, &str)>) -> Vec<u8> {
    let start = request.header("range").trim_start_matches("bytes=").trim_end_matches('-').parse();
    let is_same = version.is_none_or(|(_, value)| value == request.header("if-range"));
    let mut headers = Vec::from_iter(version);
    let Some(start): Option<usize> = start.ok().filter(|_| is_same) else {
        return reply(200, &headers, file);
    };
    let range = format!("bytes {start}-{}/{}", file.len() - 1, file.len());
    headers.push(("Content-Range", &range));
    reply(206, &headers, &file[start..])
}

fn ranges(server: &Server) -> Vec<String> {
    server.requests().iter().map(|request| request.header("range").to_owned()).collect()
}

#[test]
fn an_unpinned_file_is_fetched_once_and_again_only_on_request() {
    let ((server, replace), desk) = (changing(OLD), Desk::new());
    let address = server.address("/file");
    assert_eq!(desk.download(&address), OLD);
    replace(NEW);
    assert_eq!(desk.download(&address), OLD);
    assert_eq!(server.requests().len(), 1);
    assert_eq!(desk.refresh(&address), NEW);
    assert_eq!(desk.download(&address), NEW);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_lost_download_is_not_silently_replaced_by_a_newer_file() {
    let ((server, replace), desk) = (changing(OLD), Desk::new());
    let address = server.address("/file");
    let lose =
        || std::fs::remove_file(desk.store(Access::Read).object_path(Digest::of(OLD))).unwrap();
    desk.download(&address);
    lose();
    assert_eq!(desk.download(&address), OLD);
    lose();
    replace(NEW);
    assert_says(&desk.refusal(&address), "--refresh accepts the new file");
    assert_eq!(desk.refresh(&address), NEW);
}

#[test]
fn refreshing_does_not_read_a_file_whose_etag_is_the_same() {
    let server = Server::start(|request| {
        cut(reply(200, &[("ETag", "\"1\"")], OLD), if request.number == 0 { 0 } else { OLD.len() })
    });
    let desk = Desk::new();
    desk.download(&server.address("/file"));
    assert_eq!(desk.refresh(&server.address("/file")), OLD);
}

#[test]
fn a_store_that_is_only_read_downloads_nothing() {
    let ((server, _), desk) = (changing(OLD), Desk::new());
    let downloads = Downloads::new(desk.client(), None, false);
    let found = downloads.obtain(&desk.store(Access::Read), &server.address("/file"), None);
    assert_eq!((found.unwrap(), server.requests().len()), (None, 0));
}

#[test]
fn a_pin_of_either_kind_admits_only_its_bytes() {
    for pin in [format!("sha256={}", SHA256.to_uppercase()), format!("blake3={BLAKE3}")] {
        let ((server, replace), desk) = (changing(OLD), Desk::new());
        let address = server.address(&format!("/file#{pin}"));
        replace(b"abd");
        assert_says(&desk.refusal(&address), "it is pinned to");
        assert_eq!(desk.objects(), 0);
        replace(b"abc");
        assert_eq!(desk.download(&address), b"abc");
        assert_eq!((desk.refresh(&address), server.requests().len()), (b"abc".to_vec(), 2));
    }
}

#[test]
fn pinning_a_file_that_is_here_already_downloads_nothing() {
    let (server, desk) = (Server::start(|_| reply(200, &[], b"abc")), Desk::new());
    for pin in [String::new(), format!("#sha256={SHA256}"), format!("#blake3={BLAKE3}")] {
        assert_eq!(desk.download(&server.address(&format!("/file{pin}"))), b"abc");
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_download_goes_on_for_as_long_as_each_try_brings_something() {
    for version in [("ETag", "\"1\""), ("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")] {
        let server = Server::start(move |request| {
            cut(ranged(request, OLD, Some(version)), 30 - 10 * request.number)
        });
        assert_eq!(Desk::new().download(&server.address("/file")), OLD);
        assert_eq!(ranges(&server), ["", "bytes=10-", "bytes=20-", "bytes=30-"]);
    }
}

#[test]
fn a_later_process_goes_on_unless_the_file_has_changed() {
    for (later, tag) in [(OLD, "\"1\""), (NEW, "\"2\"")] {
        let server = Server::start(move |request| match request.number {
            0 => cut(ranged(request, OLD, Some(("ETag", "\"1\""))), 25),
            1 => reply(503, &[], b""),
            _ => ranged(request, later, Some(("ETag", tag))),
        });
        let desk = Desk::new();
        assert_says(&desk.refusal(&server.address("/file")), "503");
        assert_eq!(desk.objects(), 0);
        assert_eq!(desk.download(&server.address("/file")), later);
        assert_eq!(ranges(&server), ["", "bytes=15-", "bytes=15-"]);
    }
}

#[test]
fn two_editions_are_never_joined() {
    type Later = fn(&Request) -> Vec<u8>;
    let ignores_ranges: Later = |_| reply(200, &[("ETag", "\"2\"")], NEW);
    let ignores_if_range: Later = |request| match request.header("range") {
        "" => reply(200, &[("ETag", "\"2\"")], NEW),
        _ => reply(206, &[("ETag", "\"2\""), ("Content-Range", "bytes 15-39/40")], &NEW[15..]),
    };
    let finds_it_shorter: Later = |request| match request.header("range") {
        "" => reply(200, &[], NEW),
        _ => reply(416, &[("Content-Range", "bytes */3")], b""),
    };
    let cannot_tell: Later = |request| ranged(request, NEW, None);
    for (tag, later) in [
        ("\"1\"", ignores_ranges),
        ("\"1\"", ignores_if_range),
        ("\"1\"", finds_it_shorter),
        ("W/\"1\"", cannot_tell),
    ] {
        let server = Server::start(move |request| match request.number {
            0 => cut(reply(200, &[("ETag", tag)], OLD), 25),
            _ => later(request),
        });
        assert_eq!(Desk::new().download(&server.address("/file")), NEW);
    }
}

#[test]
fn a_pinned_file_whose_start_was_wrong_is_fetched_again_whole() {
    let server = Server::start(|request| match request.number {
        0 => cut(reply(200, &[], b"xbc"), 1),
        _ => ranged(request, b"abc", None),
    });
    assert_eq!(Desk::new().download(&server.address(&format!("/file#blake3={BLAKE3}"))), b"abc");
    assert_eq!(ranges(&server), ["", "bytes=2-", ""]);
}

#[test]
fn a_server_that_always_breaks_off_is_given_up() {
    let server = Server::start(|_| cut(reply(200, &[("ETag", "\"1\"")], OLD), 20));
    assert_says(&Desk::new().refusal(&server.address("/file")), "the connection broke");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_busy_server_is_tried_again_and_a_missing_file_is_not() {
    let server = Server::start(|request| match request.number {
        0 => reply(429, &[("Retry-After", "0")], b""),
        1 => reply(200, &[], OLD),
        _ => reply(404, &[], b"a page that is not the file"),
    });
    let desk = Desk::new();
    assert_eq!(desk.download(&server.address("/file")), OLD);
    assert_says(&desk.refusal(&server.address("/other")), "404 Not Found");
    assert_eq!((server.requests().len(), desk.objects()), (3, 1));
}

#[test]
fn redirects_are_followed_and_the_password_stays_with_its_server() {
    let mirror = Server::start(|_| reply(200, &[], OLD));
    let there = mirror.address("/file");
    let server = Server::start(move |request| match &*request.path {
        "/a/start" => reply(302, &[("Location", "next")], b""),
        "/a/next" => reply(307, &[("Location", &there)], b""),
        _ => reply(301, &[("Location", "/loop")], b""),
    });
    let desk = Desk::new();
    assert_eq!(
        desk.download(&server.address("/a/start").replace("//", "//Aladdin:open%20sesame@")),
        OLD
    );
    // The example of RFC 7617.
    assert_eq!(server.requests()[1].header("authorization"), "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    assert_eq!(mirror.requests()[0].header("authorization"), "");
    assert_says(&desk.refusal(&server.address("/loop")), "redirects more than 10 times");
}

#[test]
fn a_failure_shows_neither_password_nor_query() {
    let server = Server::start(|request| reply(403, &[], request.path.as_bytes()));
    let (closed, _held) = closed_address("/file");
    for (address, cause) in [(server.address("/file"), "403"), (closed, "no connection")] {
        let message =
            Desk::new().refusal(&(address.replace("//", "//ann:hunter2@") + "?sig=hunter3"));
        assert_says(&message, &format!("cannot download {address}: "));
        assert_says(&message, cause);
        assert!(!message.contains("hunter"), "{message}");
    }
}

#[test]
fn two_at_once_download_once() {
    let ((server, _), desk) = (changing(OLD), Desk::new());
    drop(desk.store(Access::Write));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(desk.download(&server.address("/file")), OLD));
        }
    });
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_download_that_no_run_has_used_is_collected_as_unfinished_work() {
    let ((server, _), desk) = (changing(OLD), Desk::new());
    desk.download(&server.address("/file"));
    let mut options = CollectOptions::default();
    assert_eq!(desk.store(Access::Remove).collect(options).unwrap().objects, 0);
    options.unfinished = true;
    assert_eq!(desk.store(Access::Remove).collect(options).unwrap().objects, 1);
}
