//! Servers that send something other than the file, encode it, or limit their rate.

use std::io::Write;

use arbiter_artifacts::Digest;
use arbiter_store::{Access, Batch, Download};
use flate2::write::{GzEncoder, ZlibEncoder};

use crate::desk::{Desk, assert_says};
use crate::server::{Server, changing, cut, reply};

const ROWS: &[u8] = b"id,label\n1,cat\n2,dog\n";
const PAGE: &[u8] =
    b"\xef\xbb\xbf\n<!-- served by a proxy -->\n<!DOCTYPE HTML>\n<title>Wait</title>";
const SIGN_IN: &[u8] = b"<html lang=en><form><input type=\"password\"></form></html>";
const POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid sha256:ba78\nsize 21\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encoding(coding: &'static str, body: Vec<u8>) -> Server {
    Server::start(move |_| reply(200, &[("Content-Encoding", coding)], &body))
}

#[test]
fn a_page_or_a_pointer_is_refused_by_name_and_not_remembered() {
    for (served, name) in
        [(PAGE, "a web page"), (SIGN_IN, "a sign-in page"), (POINTER, "a Git LFS pointer")]
    {
        for pin in [String::new(), format!("#blake3={}", Digest::of(ROWS))] {
            let ((server, replace), desk) = (changing(served), Desk::new());
            let address = server.address(&format!("/rows.csv{pin}"));
            assert_says(&desk.refusal(&address), name);
            assert_eq!(desk.objects(), 0);
            replace(ROWS);
            assert_eq!(desk.download(&address), ROWS);
        }
    }
}

#[test]
fn a_page_that_is_asked_for_by_its_name_or_its_pin_is_kept_and_so_is_other_markup() {
    let ((server, replace), desk) = (changing(PAGE), Desk::new());
    assert_eq!(desk.download(&server.address("/index.HTML")), PAGE);
    assert_eq!(desk.download(&server.address(&format!("/wiki#blake3={}", Digest::of(PAGE)))), PAGE);
    replace(SIGN_IN);
    assert_says(&desk.refusal(&server.address("/other.html")), "a sign-in page");
    replace(b"<?xml version='1.0'?><metadata><html/></metadata>");
    desk.download(&server.address("/corpus"));
}

/// Notes what `address` gave as a release, or a day, of the past would have.
fn backdate(desk: &Desk, address: &str, bytes: &[u8], seconds: Option<u64>) {
    let (store, mut batch) = (desk.store(Access::Write), Batch::default());
    let scratch = store.scratch().unwrap();
    std::fs::write(scratch.path().join("file"), bytes).unwrap();
    let mut note =
        Download::new(store.adopt(&scratch.path().join("file"), &mut batch).unwrap(), None);
    note.time = seconds.map(|seconds| note.time.unwrap() - seconds);
    store.note_download(Digest::of(format!("{address}?\n").as_bytes()), &note, &mut batch).unwrap();
    store.commit(batch).unwrap();
}

#[test]
fn a_page_that_an_earlier_release_kept_is_forgotten() {
    let ((server, _), desk) = (changing(ROWS), Desk::new());
    backdate(&desk, &server.address("/rows.csv"), SIGN_IN, None);
    assert_eq!(desk.download(&server.address("/rows.csv")), ROWS);
}

#[test]
fn the_age_of_an_unpinned_download_is_told() {
    let ((server, _), desk) = (changing(ROWS), Desk::new());
    let address = server.address("/rows.csv");
    for (seconds, words) in [
        (Some(3 * 86_400), "3 days ago"),
        (Some(3600), "1 hour ago"),
        (None, "by an earlier release"),
    ] {
        backdate(&desk, &address, b"old", seconds);
        assert_eq!(desk.download(&address), b"old");
        assert_says(&desk.notices(), &format!("has no pin; using the copy downloaded {words}"));
    }
    for _ in 0..2 {
        desk.download(&format!("{address}#blake3={}", Digest::of(b"old")));
    }
    assert_eq!(desk.notices(), "");
}

#[test]
fn a_content_encoding_is_undone() {
    let mut zlib = ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(ROWS).unwrap();
    let mut brotli = Vec::new();
    brotli::BrotliCompress(&mut &ROWS[..], &mut brotli, &Default::default()).unwrap();
    for (coding, body) in [
        ("gzip", gzip(ROWS)),
        ("X-GZIP", [gzip(&ROWS[..5]), gzip(&ROWS[5..])].concat()),
        ("deflate", zlib.finish().unwrap()),
        ("zstd", zstd::encode_all(ROWS, 0).unwrap()),
        ("br", brotli),
        ("UTF-8", ROWS.to_vec()),
        ("gzip", ROWS.to_vec()),
    ] {
        let server = encoding(coding, body);
        for pin in [String::new(), format!("#blake3={}", Digest::of(ROWS))] {
            assert_eq!(Desk::new().download(&server.address(&format!("/rows.csv{pin}"))), ROWS);
        }
    }
    let (damaged, page) = (encoding("gzip", cut(gzip(ROWS), 9)), encoding("gzip", gzip(PAGE)));
    assert_says(&Desk::new().refusal(&damaged.address("/rows")), "Content-Encoding is damaged");
    assert_says(&Desk::new().refusal(&page.address("/rows")), "a web page");
}

#[test]
fn a_file_that_is_itself_packed_stays_so() {
    let packed = gzip(ROWS);
    let pinned = format!("/rows#blake3={}", Digest::of(&packed));
    for (coding, body, path) in [
        ("identity", packed.clone(), "/rows"),
        ("gzip", packed.clone(), "/rows.csv.gz"),
        ("gzip", gzip(&packed), "/rows.csv.gz"),
        ("gzip", packed.clone(), &pinned),
    ] {
        assert_eq!(Desk::new().download(&encoding(coding, body).address(path)), packed);
    }
}

#[test]
fn an_encoded_start_is_continued_only_by_an_encoded_rest() {
    for is_rest_encoded in [true, false] {
        let server = Server::start(move |request| {
            let (tag, coding, packed) =
                (("ETag", "\"1\""), ("Content-Encoding", "gzip"), gzip(ROWS));
            let range = |file: &[u8]| format!("bytes 10-{}/{}", file.len() - 1, file.len());
            match (request.number, is_rest_encoded) {
                (0, _) => cut(reply(200, &[tag, coding], &packed), packed.len() - 10),
                (1, true) => {
                    reply(206, &[tag, coding, ("Content-Range", &range(&packed))], &packed[10..])
                }
                (1, false) => reply(206, &[tag, ("Content-Range", &range(ROWS))], &ROWS[10..]),
                _ => reply(200, &[tag], ROWS),
            }
        });
        assert_eq!(Desk::new().download(&server.address("/rows.csv")), ROWS);
        assert_eq!(server.requests()[1].header("if-range"), "\"1\"");
        assert_eq!(server.requests().len(), if is_rest_encoded { 2 } else { 3 });
    }
}

#[test]
fn a_rate_limit_is_waited_out_for_as_long_as_the_server_asks() {
    let date = ("Date", "Sun, 06 Nov 1994 08:49:37 GMT");
    for (headers, seconds) in [
        (vec![("Retry-After", "300")], 300),
        (vec![date, ("Retry-After", "Sun, 06 Nov 1994 08:51:07 GMT")], 90),
        (vec![("RateLimit", "\"api\";r=5;t=9, \"resolvers\";r=0;t=55")], 55),
        (vec![], 1),
    ] {
        let (server, desk) = (Server::start(move |_| reply(429, &headers, b"")), Desk::impatient());
        assert_says(&desk.refusal(&server.address("/rows")), "interrupted");
        assert_says(&desk.notices(), &format!("429 Too Many Requests; waiting {seconds} s"));
    }
    let server = Server::start(|_| reply(503, &[("Retry-After", "86400")], b""));
    assert_says(&Desk::new().refusal(&server.address("/rows")), "asks to wait 86400 s");
}

#[test]
fn a_server_that_refuses_to_resume_is_asked_for_the_whole() {
    for status in [400, 403, 412, 416, 501] {
        let server =
            Server::start(move |request| match (request.number, request.header("range")) {
                (0, _) => cut(reply(200, &[("ETag", "\"1\"")], b"an older edition"), 4),
                (_, "") => reply(200, &[("ETag", "\"2\"")], ROWS),
                _ => reply(status, &[], b""),
            });
        assert_eq!(Desk::new().download(&server.address("/rows")), ROWS);
    }
}

#[test]
fn a_location_in_utf_8_is_followed() {
    let server = Server::start(|request| match &*request.path {
        "/rows" => reply(302, &[("Location", "/données/é 1.csv")], b""),
        "/donn%C3%A9es/%C3%A9%201.csv" => reply(200, &[], ROWS),
        _ => reply(404, &[], b""),
    });
    assert_eq!(Desk::new().download(&server.address("/rows")), ROWS);
}
