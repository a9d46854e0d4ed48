//! Inputs and bundles by address.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use arbiter_artifacts::Digest;

use crate::caches::serve;
use crate::lab::{Lab, NOTHING};
use crate::server::{Request, changing, closed_address, reply};

fn plan(first: &str, second: &str) -> String {
    format!(
        "inputs:\n  first: {first}\n  second: {second}\nstages:\n  join:\n    \
         in: {{ a: inputs.first, b: inputs.second }}\n    run: cat in/a in/b > out/both\n    out: [both]\n"
    )
}

#[test]
fn one_address_is_downloaded_once_and_only_by_a_command_that_changes_things() {
    let (server, replace) = changing(b"old ");
    let lab = Lab::with_plan(&plan(&server.address("/a"), &server.address("/a")));
    assert_eq!(lab.arbiter(&["check", "plan.yaml"]).expect(0).stderr, "");
    lab.arbiter(&["graph", "plan.yaml"]).expect(0);
    lab.arbiter(&["status", "plan.yaml"])
        .saying("waits for the download of input `first`")
        .saying("1 may run");
    assert!(server.requests().is_empty() && !lab.path(".arbiter").exists());

    let id = lab.run().id();
    replace(b"new ");
    assert_eq!(lab.run().saying("has no pin; using the copy downloaded").executed(), NOTHING);
    lab.arbiter(&["status", "plan.yaml"]).saying("nothing to do");
    lab.write("copy", "old ");
    assert_eq!(lab.run_with(&["--input", "first=copy", "--input", "second=copy"]).id(), id);
    assert_eq!(server.requests().len(), 1);

    lab.run_with(&["--refresh"]).saying("has changed");
    assert_eq!((lab.output("join.both"), server.requests().len()), ("new new ".to_owned(), 2));
}

#[test]
fn freezing_pins_a_download_and_a_cache_keeps_it_after_the_address_moves_on() {
    let (server, replace) = changing(b"old ");
    let lab = Lab::with_plan(&plan(&server.address("/a"), &server.address("/a")));
    lab.arbiter(&["freeze", "plan.yaml"]).expect(0);
    assert!(lab.read("plan.lock").contains(&Digest::of(b"old ").to_string()));
    replace(b"new ");
    let id = lab.run_with(&["--frozen", "--remote", "cache", "--push"]).id();
    lab.start(&["--frozen", "--store", "second"]).finish().expect(2).saying("input first changed");
    assert_eq!(lab.run_with(&["--frozen", "--store", "second", "--remote", "cache"]).id(), id);
}

#[test]
fn a_pin_in_the_plan_is_enforced() {
    let (server, replace) = changing(b"old ");
    let pinned =
        format!("{{ url: '{}', blake3: '{}' }}", server.address("/a"), Digest::of(b"new "));
    let lab = Lab::with_plan(&plan(&pinned, &pinned));
    lab.start(&[])
        .finish()
        .expect(2)
        .saying("input `first`: cannot download")
        .saying("is pinned to");
    replace(b"new ");
    lab.run();
    lab.edit("plan.yaml", "blake3: '", "sha256: '0");
    lab.arbiter(&["check", "plan.yaml"])
        .expect(2)
        .saying("64 hexadecimal digits")
        .saying("plan.yaml:2:");
}

#[test]
fn offline_the_error_says_how_to_give_a_local_file() {
    let (address, _held) = closed_address("/puzzles.csv");
    let lab = Lab::with_plan(&plan(&address, &address));
    lab.start(&[]).finish().expect(2).saying("no connection").saying("--input first=PATH");
}

#[test]
fn a_secret_in_an_address_reaches_nothing_that_is_kept_or_printed() {
    let (server, _) = changing(b"old ");
    let secret = server.address("/a?X-Amz-Signature=hunter2").replace("//", "//ann:hunter3@");
    let lab = Lab::with_plan(&format!("params: {{ from: a }}\n{}", plan("${from}", "${from}")));
    let [first, second, param] = ["first", "second", "from"].map(|name| format!("{name}={secret}"));
    let said = [
        lab.run_with(&["--input", &first, "--input", &second, "--out", "bundle"]),
        lab.start(&["--set", &param]).finish().expect(2).saying("holds a credential"),
        lab.start(&["--input", &secret]).finish().expect(2),
        lab.start(&["--input", &first, "--input", &second, "--force", "--remote", &secret])
            .finish()
            .expect(0),
        lab.arbiter(&["audit", &secret, "--json"]).expect(2).saying("is not a bundle"),
        lab.arbiter(&["export", &secret, "--out", "other"]).expect(2),
        Lab::with_plan(&plan(&secret, "b")).arbiter(&["check", "plan.yaml"]).expect(2),
    ];
    for said in said {
        assert!(
            !(said.stdout.clone() + said.stderr.as_str()).contains("hunter"),
            "{}",
            said.stderr
        );
    }
    assert_eq!(server.requests()[0].path, "/a?X-Amz-Signature=hunter2");
    assert_ne!(server.requests()[0].header("authorization"), "");
    let search =
        std::process::Command::new("grep").args(["-r", "hunter"]).arg(lab.path("")).output();
    assert_eq!(search.unwrap().status.code(), Some(1));
}

#[test]
fn a_published_archive_or_folder_is_audited_by_its_address() {
    let lab = Lab::with_plan(
        "stages:\n  cell:\n    matrix: { name: ['a b', '50%'] }\n    run: echo \"$name\" > out/n\n    out: [n]\n",
    );
    let id = lab.run_with(&["--out", "site/study"]).id();
    lab.arbiter(&["export", "--out", "site/study.zip"]).expect(0);
    fs::copy(lab.path("site/study.zip"), lab.path("site/download")).unwrap();
    let server = serve(lab.path("site"), |_, file| reply(200, &[], file));
    let audit = |path: &str| {
        lab.arbiter(&["audit", &server.address(path), "--expect", &id, "--store", "none"])
    };
    for path in ["/study.zip", "/download", "/study", "/study/"] {
        audit(path).expect(0).saying(&server.address(path));
    }
    audit("/absent.zip").expect(2).saying("404");
    audit(&format!("/study.zip#blake3={id}")).expect(2).saying("is pinned to");
    fs::remove_file(lab.path("site/study/summary.json")).unwrap();
    audit("/study/").expect(1).saying("summary.json");
    assert!(!lab.path("none").exists());
}

/// A lab with a run published as `site/study` and `site/study.zip`.
fn publisher() -> Lab {
    let lab = Lab::with_plan(
        "stages: { a: { run: echo a > out/a; echo '<html>' > out/b, out: [a, b] } }",
    );
    lab.run_with(&["--out", "site/study"]);
    lab.arbiter(&["export", "--out", "site/study.zip"]).expect(0);
    lab
}

#[test]
fn a_host_that_refuses_or_sends_a_page_is_no_finding_against_the_bundle() {
    let lab = publisher();
    let page = reply(200, &[], b"<!DOCTYPE html><title>Just a moment...</title>");
    let pointer = reply(200, &[], b"version https://git-lfs.github.com/spec/v1\n");
    for (answer, words) in
        [(reply(403, &[], b""), "403"), (page, "a web page"), (pointer, "Git LFS")]
    {
        for name in ["study.zip", "B3SUMS", "manifest.json", "report.html", "outputs/a/a"] {
            let answer = answer.clone();
            let server = serve(lab.path("site"), move |request, file| {
                if request.path.ends_with(name) { answer.clone() } else { reply(200, &[], file) }
            });
            let path = if name == "study.zip" { "/study.zip" } else { "/study/" };
            lab.arbiter(&["audit", &server.address(path)]).expect(2).saying(words);
        }
    }
    // A page of the bundle's own is its file, and an edit to its report is a finding.
    let server = serve(lab.path("site"), |_, file| reply(200, &[], file));
    lab.arbiter(&["audit", &server.address("/study/")]).expect(0);
    lab.edit("site/study/report.html", "</title>", " passed</title>");
    lab.arbiter(&["audit", &server.address("/study/")]).expect(1).saying("report.html");
}

#[test]
fn a_bundle_and_a_cache_are_read_from_a_host_that_encodes_everything() {
    let lab = publisher();
    lab.call("push --remote site/cache").expect(0);
    let server = serve(lab.path("site"), |_, file| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(file).unwrap();
        reply(200, &[("Content-Encoding", "gzip")], &encoder.finish().unwrap())
    });
    for path in ["/study.zip", "/study/"] {
        lab.arbiter(&["audit", &server.address(path)]).expect(0);
    }
    lab.arbiter(&["pull", "--remote", &server.address("/cache"), "--store", "second"]).expect(0);
}

#[test]
fn a_download_goes_through_a_socks_proxy() {
    let (server, _) = changing(b"directly");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("socks5h://{}", proxy.local_addr().unwrap());
    // RFC 1928: no authentication, then a request to connect, which this proxy answers itself.
    std::thread::spawn(move || {
        let (mut stream, mut bytes) = (proxy.accept().unwrap().0, [0; 512]);
        for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            assert!(stream.read(&mut bytes).unwrap() > 0 && bytes[0] == 5);
            stream.write_all(answer).unwrap();
        }
        assert_eq!(Request::read(&stream, 0).unwrap().path, "/a");
        stream.write_all(&reply(200, &[], b"by proxy")).unwrap();
    });
    let input = format!("'{}#blake3={}'", server.foreign_address("/a"), Digest::of(b"by proxy"));
    let lab = Lab::with_plan(&plan(&input, &input));
    let mut variables = vec![("ARBITER_OFFLINE", "0"), ("ALL_PROXY", &*address)];
    variables.extend(["HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"].map(|name| (name, "")));
    lab.call_with("run plan.yaml", &variables).expect(0);
    assert!(server.requests().is_empty());
}
