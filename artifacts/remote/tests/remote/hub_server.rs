//! A stand-in for the Hugging Face Hub, with one repository. Its answers have the form that
//! `huggingface_hub` reads: a listing in pages, and large files on another server.

use crate::server::{Server, reply};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
/// What `git hash-object` gives for `hello\n` and for an empty file.
const HELLO: &str = "ce013625030ba8dba906f756967f9e9ca394464a";
const EMPTY: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
/// The SHA-256 of `abc`, from FIPS 180-4's examples.
pub const WEIGHTS: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

pub struct Hub {
    pub api: Server,
    /// Where large files are redirected to.
    pub storage: Server,
}

impl Hub {
    /// `lab/tiny`, as a model and as a dataset, holds `README.md`, `a b.txt` and `onnx/model.onnx`,
    /// for which `weights` is served. With a `token`, it is private.
    pub fn start(token: Option<&'static str>, weights: &'static [u8]) -> Self {
        let storage = Server::start(move |_| reply(200, &[], weights));
        let large = storage.address("/blob?signature=x");
        let file = |path: &str, oid: &str, size: u8| {
            format!(r#"{{"type": "file", "oid": "{oid}", "size": {size}, "path": "{path}"}}"#)
        };
        let folder = r#"{"type": "directory", "oid": "0", "size": 0, "path": "onnx"}"#;
        let top =
            [file("README.md", HELLO, 6), file("a b.txt", EMPTY, 0), folder.to_owned()].join(",");
        let model = file("onnx/model.onnx", HELLO, 3)
            .replace('}', &format!(r#", "lfs": {{"oid": "{WEIGHTS}", "size": 3}}}}"#));
        let api = Server::start(move |request| {
            let is_allowed =
                token.is_none_or(|it| request.header("authorization") == format!("Bearer {it}"));
            let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
            let path = path.replace(COMMIT, "COMMIT");
            let page = |entries: &str, headers: &[(&str, &str)]| {
                reply(200, headers, format!("[{entries}]").as_bytes())
            };
            match path.split_once("/lab/tiny/").filter(|_| is_allowed).map(|it| it.1) {
                None => reply(401, &[("X-Error-Code", "RepoNotFound")], b""),
                Some("revision/main" | "revision/refs%2Fpr%2F1") => {
                    reply(200, &[], format!(r#"{{"sha": "{COMMIT}"}}"#).as_bytes())
                }
                Some("tree/COMMIT") if query == "cursor=2" => page(&model, &[]),
                Some("tree/COMMIT") if query.contains("recursive=true") => {
                    page(&top, &[("Link", "<?cursor=2>; rel=\"next\"")])
                }
                Some("tree/COMMIT") => page(&top, &[]),
                Some("tree/COMMIT/onnx") => page(&model, &[]),
                Some("resolve/COMMIT/README.md") => {
                    reply(307, &[("Location", "/x/lab/tiny/hello")], b"")
                }
                Some("hello") => reply(200, &[], b"hello\n"),
                Some("resolve/COMMIT/a%20b.txt") => reply(200, &[], b""),
                Some("resolve/COMMIT/onnx/model.onnx") => reply(302, &[("Location", &large)], b""),
                Some(_) => reply(404, &[("X-Error-Code", "RevisionNotFound")], b""),
            }
        });
        Self { api, storage }
    }
}
