//! Secrets in logs and files, and credentials by name.

use std::io::Read;

use arbiter_secrets::{
    Secrets, holds_api_key, holds_private_key, is_credential_path, is_credential_setting,
    is_credential_variable,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn secret(value: &str) -> Secrets {
    Secrets::new([("TOKEN".to_owned(), value.as_bytes().to_vec())]).unwrap()
}

/// Gives its bytes a few at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut buffer[..self.1])
    }
}

fn blanked(value: &str, log: &str, at_a_time: usize) -> String {
    let mut clean = Vec::new();
    secret(value).blank(Trickle(log.as_bytes(), at_a_time), &mut clean).unwrap();
    String::from_utf8(clean).unwrap()
}

#[test]
fn each_line_of_a_secret_is_blanked_however_it_is_quoted() {
    assert_eq!(blanked("{\n head\r\n tail\n}\n", "{tail}, head.", 99), "{***}, ***.");
    let log = r#"a"b'c "a\"b'c" 'a"b\'c' "a""b'c" a%22b%27c"#;
    assert_eq!(blanked("a\"b'c", log, 99), r#"*** "***" '***' "***" ***"#);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_log_is_blanked_alike_in_whatever_pieces_it_arrives(
        value in "[ab]{1,5}", log in "[ab\n]{0,60}", at_a_time in 1..9_usize,
    ) {
        prop_assert_eq!(blanked(&value, &log, at_a_time), log.replace(&value, "***"));
    }
}

#[test]
fn a_file_is_searched_only_for_what_would_not_be_there_by_chance() {
    let finds = |value, text: &str| secret(value).find(text.as_bytes()).unwrap().is_some();
    assert!(finds("4711\n", "pin=4711") && !finds("47", "pin=4711"));
    assert!(finds("user: a\nword: plum-plum", "word: plum-plum"));
    assert!(!finds("user: a\nword: plum-plum", "user: a"));
    assert!(finds("a: 1\nb: 2", "x\na: 1\nb: 2\n"));
}

#[test]
fn credentials_are_told_from_their_look_alikes() {
    for path in [".env", "a/.env.local", "prod.env", ".aws/config", "keys/id_rsa", ".Renviron"] {
        assert!(is_credential_path(path), "{path}");
    }
    for path in [".env.example", "env/data.csv", "id_rsa.pub", "environment.yml"] {
        assert!(!is_credential_path(path), "{path}");
    }
    for name in "DB_PIN HF_TOKEN PGPASSWORD wandb_api_key AWS_ACCESS_KEY_ID MYSQL_PWD".split(' ') {
        assert!(is_credential_variable(name), "{name}");
    }
    for name in "HOME PWD MAX_TOKENS PIN_MEMORY SORT_KEY PAD_TOKEN SECRET_FILE".split(' ') {
        assert!(!is_credential_variable(name), "{name}");
    }
    let armour = ["-----BEGIN PRIVATE", " KEY-----"].concat();
    assert!(holds_private_key(format!("{armour}\n{}\n", "A".repeat(64)).as_bytes()));
    assert!(!holds_private_key(format!("if line == '{armour}': parse(line)").as_bytes()));
}

#[test]
fn a_secret_is_found_in_base64_and_hex() {
    let secret = secret("made-up?secret~12345>");
    // As Python writes it: after 0, 2 and 4 other bytes, for a URL, in hex, and across a line's end.
    for text in [
        "bWFkZS11cD9zZWNyZXR+MTIzNDU+eA==",
        "dTptYWRlLXVwP3NlY3JldH4xMjM0NT54",
        "dXNyOm1hZGUtdXA/c2VjcmV0fjEyMzQ1Png=",
        "bWFkZS11cD9zZWNyZXR-MTIzNDU-",
        "6d6164652d75703f7365637265747e31323334353e",
        "6D6164652D75703F7365637265747E31323334353E",
        "YWFhYWFtYWRlLXVwP3Nl\nY3JldH4xMjM0NT4=\n",
    ] {
        assert_eq!(secret.find(text.as_bytes()).unwrap(), Some("TOKEN"), "{text}");
    }
    assert_eq!(secret.find(&b"bWFkZS11cCwgYW5kIG5vIHNlY3JldA=="[..]).unwrap(), None);
}

#[test]
fn a_credential_in_a_setting_is_told_from_data() {
    for (name, value, is_credential) in [
        ("api_token", "made-up", true),
        ("db_password", "plum", true),
        ("token", "xx_MadeUpMadeUpMadeUpMadeUp", true),
        ("database", "postgres://lab:plum@host/db", true),
        ("database", "postgres://lab:$PASSWORD@host:5432/db", false),
        ("api_token", "none", false),
        ("stop_token", "<|endoftext|>", false),
        ("model_key", "resnet50_imagenet1k_v2", false),
    ] {
        assert_eq!(is_credential_setting(name, value), is_credential, "{name}: {value}");
    }
    assert!(holds_api_key(br#"{"lr": 1, "apiKey": "made-up-value-0123456789"}"#));
    assert!(!holds_api_key(b"api_key = os.environ['KEY']\ncache_key: 0123456789abcdef012345"));
}
