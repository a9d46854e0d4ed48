//! Who signs a request to S3, and where it goes. `checks/test_remote.py` has a real server judge
//! the signatures.

use crate::desk::{Desk, assert_says};
use crate::server::{Request, Server, cut, reply};

const OBJECT: &str = "s3://bucket/some file%41.csv";
const STAMP: [(&str, &str); 3] = [
    ("ETag", "\"1\""),
    ("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT"),
    ("x-amz-bucket-region", "ap-south-1"),
];

fn bucket() -> Server {
    Server::start(|_| reply(200, &STAMP, b"abc"))
}

/// A desk whose bucket and metadata service are both servers of the test.
fn desk(bucket: &Server, metadata: &Server) -> Desk {
    let mut desk = Desk::new();
    desk.set("AWS_ENDPOINT_URL", &bucket.address(""));
    desk.set("AWS_EC2_METADATA_SERVICE_ENDPOINT", &metadata.address("/"));
    desk
}

fn metadata() -> Server {
    Server::start(|request| {
        match &*request.path {
        "/latest/api/token" => reply(200, &[], b"ticket"),
        "/latest/meta-data/iam/security-credentials/" => reply(200, &[], b"role"),
        _ => reply(200, &[], br#"{"AccessKeyId": "INSTANCE", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}"#),
    }
    })
}

fn last(server: &Server) -> Request {
    server.requests().pop().unwrap()
}

/// The key id and the region in `Credential=KEY/DATE/REGION/s3/aws4_request`.
fn signer(server: &Server) -> (String, String) {
    let request = last(server);
    let scope = request.header("authorization").split_once("Credential=").unwrap().1;
    let parts: Vec<&str> = scope.split('/').collect();
    (parts[0].to_owned(), parts[2].to_owned())
}

#[test]
fn without_credentials_a_request_is_unsigned_and_the_metadata_service_is_left_alone() {
    let (bucket, metadata) = (bucket(), metadata());
    assert_eq!(desk(&bucket, &metadata).download(OBJECT), b"abc");
    assert_eq!(last(&bucket).path, "/bucket/some%20file%2541.csv");
    assert_eq!((last(&bucket).header("authorization"), metadata.requests().len()), ("", 0));
}

#[test]
fn the_metadata_service_is_asked_once_that_is_turned_on() {
    let (bucket, metadata) = (bucket(), metadata());
    desk(&bucket, &metadata).set("ARBITER_AWS_METADATA", "1").download(OBJECT);
    assert_eq!(last(&metadata).header("x-aws-ec2-metadata-token"), "ticket");
    assert_eq!(signer(&bucket), ("INSTANCE".to_owned(), "ap-south-1".to_owned()));
}

#[test]
fn variables_outrank_the_profile_and_the_credentials_file_outranks_the_config_file() {
    let (bucket, metadata) = (bucket(), metadata());
    let mut desk = desk(&bucket, &metadata);
    desk.write(
        ".aws/credentials",
        "\u{feff}# saved on Windows\r\n[default]\r\naws_access_key_id=PLAIN\r\naws_secret_access_key=s\r\n\r\n\
         [lab] ; ours\r\n  AWS_ACCESS_KEY_ID = LAB  # new\r\n  aws_secret_access_key = a/b+c\r\n  aws_session_token = to=ken==\r\n",
    );
    desk.write(
        ".aws/config",
        "[default]\nregion: us-west-2\n[profile lab]\ns3 =\n  region = nested\nregion = eu-west-1\naws_access_key_id = OLD\n",
    );
    let mut expect = |variables: &[(&str, &str)], key: &str, region: &str, token: &str| {
        for (name, value) in variables {
            desk.set(name, value);
        }
        desk.refresh(OBJECT);
        assert_eq!(signer(&bucket), (key.to_owned(), region.to_owned()));
        assert_eq!(last(&bucket).header("x-amz-security-token"), token);
    };
    expect(&[], "PLAIN", "us-west-2", "");
    expect(&[("AWS_PROFILE", "lab")], "LAB", "eu-west-1", "to=ken==");
    expect(&[("AWS_DEFAULT_REGION", "sa-east-1")], "LAB", "sa-east-1", "to=ken==");
    expect(
        &[("AWS_ACCESS_KEY_ID", "MINE"), ("AWS_SECRET_ACCESS_KEY", "s")],
        "MINE",
        "sa-east-1",
        "",
    );
    expect(&[("AWS_SESSION_TOKEN", "t"), ("AWS_REGION", "auto")], "MINE", "auto", "t");
    desk.set("AWS_NO_SIGN_REQUEST", "yes").refresh(OBJECT);
    assert_eq!(last(&bucket).header("authorization"), "");
}

#[test]
fn the_most_specific_endpoint_is_used() {
    let (servers, mut desk) = ([bucket(), bucket(), bucket(), bucket()], Desk::new());
    let [profile, service, general, special] = servers.each_ref().map(|server| server.address(""));
    let config = format!(
        "[services lab]\ns3 =\n  endpoint_url = {service}\n[default]\nregion = x\nendpoint_url = {profile}\n"
    );
    let counts = || servers.each_ref().map(|server| server.requests().len().min(1));
    desk.set("AWS_CONFIG_FILE", "~/elsewhere").write("elsewhere", &config);
    desk.refresh(OBJECT);
    assert_eq!(counts(), [1, 0, 0, 0]);
    desk.write("elsewhere", &format!("{config}services = lab\n"));
    desk.refresh(OBJECT);
    assert_eq!(counts(), [1, 1, 0, 0]);
    desk.set("AWS_ENDPOINT_URL", &general).refresh(OBJECT);
    assert_eq!(counts(), [1, 1, 1, 0]);
    desk.set("AWS_ENDPOINT_URL_S3", &special).refresh(OBJECT);
    assert_eq!(counts(), [1, 1, 1, 1]);
}

#[test]
fn settings_that_cannot_work_are_named_before_any_request() {
    let (bucket, metadata) = (bucket(), metadata());
    let with_password = bucket.address("").replace("//", "//ann:hunter2@");
    for (name, value, cause) in [
        ("AWS_PROFILE", "absent", "profile `absent` is in neither"),
        ("AWS_PROFILE", "single", "aws configure export-credentials"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "only one of"),
        ("AWS_ACCESS_KEY_ID", "hunter2\nx", "a space or a foreign character"),
        ("AWS_REGION", "eu west", "not a name"),
        ("AWS_ENDPOINT_URL", &with_password, "endpoint is malformed"),
    ] {
        let mut desk = desk(&bucket, &metadata);
        desk.write(".aws/config", "[profile single]\nsso_session = lab\n");
        let message = desk.set(name, value).refusal(OBJECT);
        assert_says(&message, cause);
        assert!(!message.contains("hunter2"), "{message}");
    }
    assert_eq!(bucket.requests().len(), 0);
}

#[test]
fn a_refusal_that_quotes_the_credentials_is_shown_without_them() {
    let bucket = Server::start(|request| {
        let quoted =
            [request.header("authorization"), request.header("x-amz-security-token")].concat();
        let body =
            format!("<Error><Code>SignatureDoesNotMatch</Code><Message>{quoted}</Message></Error>");
        reply(403, &[], body.as_bytes())
    });
    let mut desk = desk(&bucket, &metadata());
    desk.set("AWS_ACCESS_KEY_ID", "hunter1").set("AWS_SECRET_ACCESS_KEY", "hunter2");
    let message = desk.set("AWS_SESSION_TOKEN", "hunter3").refusal(OBJECT);
    assert_says(&message, "403 SignatureDoesNotMatch");
    assert!(!message.contains("hunter"), "{message}");
}

#[test]
fn an_object_is_resumed_only_if_it_is_the_same() {
    for (is_same, whole) in [(true, b"abc"), (false, b"xyz")] {
        let bucket =
            Server::start(move |request| match (request.number, request.header("if-match")) {
                (0, _) => cut(reply(200, &STAMP, b"abc"), 1),
                (_, "\"1\"") if is_same => {
                    reply(206, &[STAMP[0], STAMP[1], ("Content-Range", "bytes 2-2/3")], b"c")
                }
                (_, "\"1\"") => reply(412, &[], b""),
                _ => reply(200, &STAMP, b"xyz"),
            });
        let mut desk = desk(&bucket, &metadata());
        desk.set("AWS_REGION", "x").set("ARBITER_RETRIES", "0").refusal(OBJECT);
        assert_eq!(desk.download(OBJECT), whole);
    }
}
