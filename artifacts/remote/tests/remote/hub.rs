//! Inputs from the Hugging Face Hub.

use arbiter_artifacts::{Artifact, Entry, Form, Listing};
use arbiter_remote::Address;
use arbiter_store::{Access, CollectOptions};

use crate::desk::{Desk, assert_says};
use crate::hub_server::{COMMIT, Hub, WEIGHTS};

fn desk(hub: &Hub) -> Desk {
    let mut desk = Desk::new();
    desk.set("HF_ENDPOINT", &hub.api.address("/"));
    desk
}

fn whole() -> Artifact {
    let file = |bytes: &[u8]| Entry::File(Artifact::of(bytes));
    let entries = [
        ("README.md", file(b"hello\n")),
        ("a b.txt", file(b"")),
        ("onnx", Entry::Folder),
        ("onnx/model.onnx", file(b"abc")),
    ];
    Listing(entries.map(|(name, entry)| (name.to_owned(), entry)).into()).artifact()
}

#[test]
fn an_address_is_read_as_huggingface_hub_reads_it() {
    for (text, meant) in [
        ("hf://lab/tiny", "hf://lab/tiny@main"),
        ("hf://models/lab/tiny@v1/onnx/", "hf://lab/tiny@v1/onnx"),
        ("hf://datasets/lab/tiny/a@1.txt", "hf://datasets/lab/tiny@main/a@1.txt"),
        ("hf://lab/tiny@refs/pr/10/a/b", "hf://lab/tiny@refs%2Fpr%2F10/a/b"),
        ("hf://lab/tiny@feature%2Fx/a", "hf://lab/tiny@feature%2Fx/a"),
    ] {
        assert_eq!(Address::parse(text).unwrap().to_string(), meant);
    }
    for (text, cause) in [
        ("hf://gpt2@main", "no OWNER/REPO"),
        ("hf://datasets/squad", "no OWNER/REPO"),
        ("hf://lab/tiny@/a", "no revision"),
        ("hf://lab/tiny@main/../other", "`..`"),
        ("hf://buckets/lab/tiny", "no commits"),
    ] {
        assert_says(&Address::parse(text).err().unwrap().to_string(), cause);
    }
}

#[test]
fn a_repository_comes_whole_by_folder_or_by_file_and_each_file_once() {
    let hub = Hub::start(None, b"abc");
    let desk = desk(&hub);
    assert_eq!(desk.artifact("hf://lab/tiny@main"), whole());
    assert_says(&desk.notices(), &format!("is commit {COMMIT}, with blake3 {}", whole().digest));
    assert_eq!(desk.download("hf://lab/tiny@refs/pr/1/onnx/model.onnx"), b"abc");
    let folder = desk.artifact(&format!("hf://datasets/lab/tiny@{COMMIT}/onnx"));
    let listing = desk.store(Access::Read).listing(folder.digest).unwrap();
    assert_eq!(Vec::from_iter(listing.files()), [("model.onnx", &Artifact::of(b"abc"))]);
    assert_says(&hub.api.requests().pop().unwrap().path, "/api/datasets/lab/tiny/tree/");
    assert_eq!(hub.storage.requests().len(), 1);

    let other = self::desk(&hub);
    assert_eq!(other.download("hf://datasets/lab/tiny/a b.txt"), b"");
    let path = hub.api.requests().pop().unwrap().path;
    assert_eq!(path, format!("/datasets/lab/tiny/resolve/{COMMIT}/a%20b.txt"));
}

#[test]
fn a_commit_is_never_asked_for_again_and_a_branch_is_said_to_be_old() {
    let hub = Hub::start(None, b"abc");
    let (desk, fixed) = (desk(&hub), format!("hf://lab/tiny@{COMMIT}/README.md"));
    desk.download(&fixed);
    desk.download("hf://lab/tiny/README.md");
    desk.store(Access::Remove).collect(CollectOptions::default()).unwrap();
    let (asked, _) = (hub.api.requests().len(), desk.notices());
    assert_eq!((desk.refresh(&fixed), desk.notices()), (b"hello\n".to_vec(), String::new()));
    desk.download("hf://lab/tiny/README.md");
    assert_says(&desk.notices(), &format!("using commit {COMMIT} downloaded"));
    assert_eq!(hub.api.requests().len(), asked);
    desk.refresh("hf://lab/tiny/README.md");
    assert_says(&desk.notices(), "has not changed");
}

#[test]
fn a_file_is_held_to_the_digest_in_its_commit_and_the_input_to_its_pin() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:ba78\nsize 3\n";
    for (served, cause) in
        [(&b"abd"[..], "pinned to sha256 ba7816bf"), (pointer, "Git LFS pointer")]
    {
        let refusal = desk(&Hub::start(None, served)).refusal("hf://lab/tiny");
        assert_says(&refusal, "`onnx/model.onnx`");
        assert_says(&refusal, cause);
    }
    let hub = Hub::start(None, b"abc");
    let desk = desk(&hub);
    assert_says(&desk.refusal(&format!("hf://lab/tiny#blake3={WEIGHTS}")), "it is pinned to");
    assert_says(&desk.refusal(&format!("hf://lab/tiny#sha256={WEIGHTS}")), "it is a folder");
    assert_eq!(desk.download(&format!("hf://lab/tiny/onnx/model.onnx#sha256={WEIGHTS}")), b"abc");
    let asked = hub.api.requests().len();
    let pinned = desk.artifact(&format!("hf://lab/tiny#blake3={}", whole().digest));
    assert_eq!((pinned.form, hub.api.requests().len()), (Form::Folder, asked));
}

#[test]
fn a_token_goes_to_the_hub_alone() {
    let hub = Hub::start(Some("hf_hunter2"), b"abc");
    let mut desk = desk(&hub);
    let refusal = desk.refusal("hf://lab/tiny");
    assert_says(&refusal, "401 Unauthorized RepoNotFound");
    assert_says(&refusal, "needs HF_TOKEN");
    desk.write(".cache/huggingface/token", "hf_hunter2\r\n");
    let refusal = desk.set("HF_TOKEN", "hf_hunter3").refusal("hf://lab/tiny");
    assert!(refusal.contains("your token") && !refusal.contains("hunter"), "{refusal}");
    assert_eq!(desk.set("HF_TOKEN", "").artifact("hf://lab/tiny"), whole());
    assert_eq!(hub.storage.requests()[0].header("authorization"), "");
    assert_says(
        &desk.set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").refusal("hf://lab/tiny/onnx"),
        "401",
    );
}

#[test]
fn what_the_hub_lacks_is_named() {
    let hub = Hub::start(None, b"abc");
    let mut desk = desk(&hub);
    assert_says(&desk.refusal("hf://lab/tiny@v9"), "404 Not Found RevisionNotFound");
    assert_says(&desk.refusal("hf://lab/tiny/readme.md"), "no such file or folder");
    assert_says(&desk.set("HF_HUB_OFFLINE", "1").refusal("hf://lab/tiny"), "HF_HUB_OFFLINE is set");
}

#[test]
fn a_sound_file_in_the_cache_of_huggingface_hub_is_not_downloaded() {
    for (cached, downloads) in [("abc", 0), ("abd", 1)] {
        let hub = Hub::start(None, b"abc");
        let desk = desk(&hub);
        desk.write(&format!(".cache/huggingface/hub/models--lab--tiny/blobs/{WEIGHTS}"), cached);
        assert_eq!(desk.download("hf://lab/tiny/onnx/model.onnx"), b"abc");
        assert_eq!(hub.storage.requests().len(), downloads);
    }
}
