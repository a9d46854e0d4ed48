//! Who signs a request to S3, where it goes, and what becomes of one that stalls. Every service is a
//! server of the test. `checks/test_remote.py` has a real one judge the signatures.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::lab::{Lab, Said};
use crate::server::{Request, Server, cut, reply, stall};

const PLAN: &str = "inputs: { data: 's3://bucket/some file%41.csv' }
stages: { copy: { in: { data: inputs.data }, run: wc -c < in/data > out/size; head -c 3 in/data > out/start, out: [size, start] } }";
const STAMP: [(&str, &str); 3] = [
    ("ETag", "\"1\""),
    ("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT"),
    ("x-amz-bucket-region", "ap-south-1"),
];
const ROLE: &str = "arn:aws:iam::123456789012:role/lab";

fn bucket() -> Server {
    Server::start(|_| reply(200, &STAMP, b"abc"))
}

fn keys_as_json(key: &str, expiry: &str) -> String {
    format!(
        r#"{{"Code": "Success", "Version": 1, "AccessKeyId": "{key}", "SecretAccessKey": "hunter2", "Token": "t", "SessionToken": "t", "Expiration": "{expiry}-01-01T00:00:00Z"}}"#
    )
}

/// The metadata service, a container's agent, STS and SSO, as their references describe them.
fn services() -> Server {
    Server::start(|request| {
        let action = request.body.split('&').find_map(|pair| pair.strip_prefix("Action="));
        let body = match (request.path.split('?').next().unwrap(), action) {
            ("/latest/api/token", _) => {
                return reply(200, &[("x-aws-ec2-metadata-token-ttl-seconds", "21600")], b"ticket");
            }
            ("/latest/meta-data/placement/region", _) => "ca-central-1".to_owned(),
            ("/latest/meta-data/iam/security-credentials/", _) => "role".to_owned(),
            ("/latest/meta-data/iam/security-credentials/role", _) => keys_as_json("INSTANCE", "2999"),
            ("/container", _) => keys_as_json("CONTAINER", "2999"),
            ("/expiring", _) => keys_as_json(&format!("KEY{}", request.number), "2001"),
            ("/federation/credentials", _) => {
                r#"{"roleCredentials": {"accessKeyId": "SSO", "secretAccessKey": "s", "sessionToken": "t", "expiration": 32472144000000}}"#.to_owned()
            }
            ("/", Some(action)) => format!(
                "<{action}Response xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\"><{action}Result><Credentials>\
                 <AccessKeyId>{action}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
                 <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></{action}Result></{action}Response>"
            ),
            _ => return reply(404, &[], b""),
        };
        reply(200, &[], body.as_bytes())
    })
}

/// Someone with a home of their own, and none of the tester's AWS variables.
struct User {
    lab: Lab,
    variables: BTreeMap<String, String>,
}

impl User {
    fn new(bucket: &Server, services: &Server) -> Self {
        let mut user = Self { lab: Lab::with_plan(PLAN), variables: BTreeMap::new() };
        let home = user.lab.path("").to_str().unwrap().to_owned();
        user.set("HOME", &home).set("ARBITER_RETRIES", "1");
        user.set("AWS_ENDPOINT_URL_S3", &bucket.address(""));
        user.set("AWS_ENDPOINT_URL", &services.address(""));
        user.set("AWS_EC2_METADATA_SERVICE_ENDPOINT", &services.address("/"));
        user
    }

    fn with_keys(bucket: &Server) -> Self {
        let mut user = Self::new(bucket, &services());
        user.set("AWS_ACCESS_KEY_ID", "hunter1").set("AWS_SECRET_ACCESS_KEY", "hunter2");
        user.set("AWS_REGION", "eu-west-1");
        user
    }

    fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    fn call(&self, arguments: &[&str]) -> Said {
        let mut command = self.lab.command(arguments);
        for (name, _) in std::env::vars().filter(|(name, _)| name.contains("AWS_")) {
            command.env_remove(name);
        }
        let said = Said::of(command.envs(&self.variables).output().unwrap());
        assert!(!said.stderr.contains("hunter"), "{}", said.stderr);
        said
    }

    fn run(&self) -> Said {
        self.call(&["run", "plan.yaml", "--refresh"])
    }
}

fn last(server: &Server) -> Request {
    server.requests().pop().unwrap()
}

/// `KEY REGION` of `Credential=KEY/DATE/REGION/s3/aws4_request`; nothing if it is unsigned.
fn signer(request: &Request) -> String {
    let Some((_, scope)) = request.header("authorization").split_once("Credential=") else {
        return String::new();
    };
    let parts: Vec<&str> = scope.split('/').collect();
    format!("{} {}", parts[0], parts[2])
}

#[test]
fn without_credentials_a_request_is_unsigned_and_the_metadata_service_is_left_alone() {
    let (bucket, services) = (bucket(), services());
    let user = User::new(&bucket, &services);
    user.run().expect(0);
    assert_eq!(last(&bucket).path, "/bucket/some%20file%2541.csv");
    assert_eq!(signer(&last(&bucket)), "");

    let config = format!("[default]\nrole_arn = {ROLE}\ncredential_source = Ec2InstanceMetadata\n");
    user.lab.write(".aws/config", &config);
    user.run().expect(2).saying("needs ARBITER_AWS_METADATA=1");
    assert!(services.requests().is_empty());
}

#[test]
fn the_refusal_of_an_unsigned_request_says_that_it_was_unsigned() {
    let bucket = Server::start(|_| reply(403, &[], b"<Error><Code>AccessDenied</Code></Error>"));
    let said = User::new(&bucket, &services()).run().expect(2);
    said.saying("403 AccessDenied to an unsigned request").saying("no AWS credentials were found");
    assert!(!User::with_keys(&bucket).run().expect(2).stderr.contains("unsigned"));
}

#[test]
fn the_metadata_service_gives_the_role_and_the_region_once_it_is_turned_on() {
    let (bucket, services) = (bucket(), services());
    User::new(&bucket, &services).set("ARBITER_AWS_METADATA", "1").run().expect(0);
    assert_eq!(last(&services).header("x-aws-ec2-metadata-token"), "ticket");
    assert_eq!(signer(&last(&bucket)), "INSTANCE ca-central-1");
}

#[test]
fn containers_web_identities_roles_programs_and_sso_give_credentials() {
    let (bucket, services) = (bucket(), services());
    let signer_with = |config: &str, variables: &[(&str, &str)]| {
        let mut user = User::new(&bucket, &services);
        user.lab.write(".aws/config", &format!("[default]\nregion = eu-west-1\n{config}"));
        user.lab.write("token", "a-web-identity");
        user.lab.write("keys.json", &keys_as_json("PROGRAM", "2999"));
        // The file's name is the SHA-1 of the session's, `abc`, as in FIPS 180-4's example.
        user.lab.write(
            ".aws/sso/cache/a9993e364706816aba3e25717850c26c9cd0d89d.json",
            r#"{"accessToken": "signed-in", "expiresAt": "2999-01-01T00:00:00Z"}"#,
        );
        for (name, value) in variables {
            user.set(name, value);
        }
        user.run().expect(0);
        signer(&last(&bucket))
    };
    let container = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*services.address("/container")),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod"),
    ];
    assert_eq!(signer_with("", &container), "CONTAINER eu-west-1");
    assert_eq!(last(&services).header("authorization"), "pod");

    let identity = [("AWS_WEB_IDENTITY_TOKEN_FILE", "token"), ("AWS_ROLE_ARN", ROLE)];
    assert_eq!(signer_with("", &identity), "AssumeRoleWithWebIdentity eu-west-1");
    assert!(last(&services).body.contains("WebIdentityToken=a-web-identity"));

    let role = format!(
        "role_arn = {ROLE}\nsource_profile = own\n\
         [profile own]\naws_access_key_id = OWN\naws_secret_access_key = s\n"
    );
    assert_eq!(signer_with(&role, &[]), "AssumeRole eu-west-1");
    assert_eq!(signer(&last(&services)), "OWN eu-west-1");

    assert_eq!(signer_with("credential_process = cat keys.json\n", &[]), "PROGRAM eu-west-1");

    let sso = format!(
        "sso_session = abc\nsso_account_id = 123456789012\nsso_role_name = lab\n\
         [sso-session abc]\nsso_region = us-east-1\nsso_start_url = {}\n",
        services.address("/start")
    );
    assert_eq!(signer_with(&sso, &[]), "SSO eu-west-1");
    assert_eq!(last(&services).header("x-amz-sso_bearer_token"), "signed-in");
}

#[test]
fn credentials_that_have_expired_are_renewed() {
    let (bucket, services) = (bucket(), services());
    let mut user = User::new(&bucket, &services);
    user.set("AWS_CONTAINER_CREDENTIALS_FULL_URI", &services.address("/expiring")).run().expect(0);
    assert_eq!(signer(&last(&bucket)), "KEY1 ap-south-1");
}

#[test]
fn a_source_of_credentials_that_fails_is_an_error_and_no_unsigned_request() {
    let refusing = Server::start(|request| {
        let body = format!(
            "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>{}</Message></Error></ErrorResponse>",
            request.body
        );
        reply(400, &[], body.as_bytes())
    });
    let bucket = bucket();
    let mut user = User::new(&bucket, &refusing);
    user.lab.write("token", "hunter4");
    user.set("AWS_WEB_IDENTITY_TOKEN_FILE", "token").set("AWS_ROLE_ARN", ROLE);
    user.run().expect(2).saying("no AWS credentials").saying("answered 400 ExpiredToken");
    user.lab.write(".aws/config", "[default]\ncredential_process = echo log in first >&2 && false");
    user.run().expect(2).saying("log in first");
    assert!(bucket.requests().is_empty());
}

#[test]
fn offline_the_library_asks_no_other_machine() {
    let (bucket, services) = (bucket(), services());
    let elsewhere = services.foreign_address("/");
    let mut user = User::new(&bucket, &services);
    user.set("ARBITER_AWS_METADATA", "1").set("AWS_EC2_METADATA_SERVICE_ENDPOINT", &elsewhere);
    user.run().expect(2).saying("ARBITER_OFFLINE is set");

    let mut user = User::new(&bucket, &services);
    user.lab.write("token", "hunter4");
    user.set("AWS_WEB_IDENTITY_TOKEN_FILE", "token").set("AWS_ROLE_ARN", ROLE);
    user.set("AWS_ENDPOINT_URL_STS", &elsewhere).run().expect(2).saying("ARBITER_OFFLINE is set");
    user.set("ARBITER_OFFLINE", "0").run().expect(2).saying("is not encrypted");
    assert!(services.requests().is_empty() && bucket.requests().is_empty());
}

#[test]
fn variables_outrank_the_profile_and_the_credentials_file_outranks_the_config_file() {
    let bucket = bucket();
    let mut user = User::new(&bucket, &services());
    user.lab.write(
        ".aws/credentials",
        "\u{feff}# saved on Windows\r\n[default]\r\naws_access_key_id=PLAIN\r\naws_secret_access_key=s\r\n\r\n\
         [lab] ; ours\r\n  AWS_ACCESS_KEY_ID = LAB  # new\r\n  aws_secret_access_key = a/b+c\r\n  aws_session_token = to=ken==\r\n",
    );
    user.lab.write(
        ".aws/config",
        "[default]\nregion: us-west-2\n[profile lab]\ns3 =\n  region = nested\nregion = eu-west-1\naws_access_key_id = OLD\n",
    );
    let mut expect = |variables: &[(&str, &str)], scope: &str, token: &str| {
        for (name, value) in variables {
            user.set(name, value);
        }
        user.run().expect(0);
        assert_eq!(signer(&last(&bucket)), scope);
        assert_eq!(last(&bucket).header("x-amz-security-token"), token);
    };
    expect(&[], "PLAIN us-west-2", "");
    expect(&[("AWS_DEFAULT_PROFILE", "lab")], "LAB eu-west-1", "to=ken==");
    expect(&[("AWS_DEFAULT_REGION", "sa-east-1")], "LAB sa-east-1", "to=ken==");
    expect(&[("AWS_ACCESS_KEY_ID", "MINE"), ("AWS_SECRET_ACCESS_KEY", "s")], "MINE sa-east-1", "");
    expect(&[("AWS_SESSION_TOKEN", "t"), ("AWS_REGION", "auto")], "MINE auto", "t");
    expect(&[("AWS_NO_SIGN_REQUEST", "yes")], "", "");
}

#[test]
fn the_most_specific_endpoint_is_used() {
    let servers = [bucket(), bucket(), bucket(), bucket()];
    let mut user = User::new(&servers[0], &services());
    user.variables.retain(|name, _| !name.starts_with("AWS_ENDPOINT_URL"));
    let [profile, service, general, special] = servers.each_ref().map(|server| server.address(""));
    let config = format!(
        "[services lab]\ns3 =\n  endpoint_url = {service}\n[default]\nregion = x\nendpoint_url = {profile}\n"
    );
    let counts = || servers.each_ref().map(|server| server.requests().len().min(1));
    user.set("AWS_CONFIG_FILE", "~/elsewhere").lab.write("elsewhere", &config);
    user.run().expect(0);
    assert_eq!(counts(), [1, 0, 0, 0]);
    user.lab.write("elsewhere", &format!("{config}services = lab\n"));
    user.run().expect(0);
    assert_eq!(counts(), [1, 1, 0, 0]);
    user.set("AWS_ENDPOINT_URL", &general).run().expect(0);
    assert_eq!(counts(), [1, 1, 1, 0]);
    user.set("AWS_ENDPOINT_URL_S3", &special).run().expect(0);
    assert_eq!(counts(), [1, 1, 1, 1]);
}

#[test]
fn settings_that_cannot_work_are_named_before_any_request() {
    let (bucket, services) = (bucket(), services());
    let with_password = bucket.address("").replace("//", "//ann:hunter2@");
    for (name, value, cause) in [
        ("AWS_PROFILE", "absent", "profile `absent` is in neither"),
        ("AWS_CONFIG_FILE", "~/broken", "is malformed: line 2"),
        ("AWS_SECRET_ACCESS_KEY", "", "only one of"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "token", "only one of"),
        ("AWS_ACCESS_KEY_ID", "hunter2\nx", "a space or a foreign character"),
        ("AWS_REGION", "eu west", "not a name"),
        ("AWS_ENDPOINT_URL_S3", &with_password, "endpoint is malformed"),
        ("AWS_ENDPOINT_URL_S3", &bucket.foreign_address(""), "is not encrypted"),
        ("ARBITER_TIMEOUT", "soon", "not a number of seconds"),
    ] {
        let mut user = User::new(&bucket, &services);
        user.lab.write("broken", "[default]\nhunter2\n");
        user.set("AWS_ACCESS_KEY_ID", "key").set("AWS_SECRET_ACCESS_KEY", "hunter2");
        user.set(name, value).run().expect(2).saying(cause);
    }
    assert!(bucket.requests().is_empty());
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
    let said = User::with_keys(&bucket).set("AWS_SESSION_TOKEN", "hunter3").run();
    said.expect(2).saying("403 SignatureDoesNotMatch");
}

#[test]
fn a_bucket_outside_the_configured_region_is_followed_there() {
    let in_body =
        b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>ap-south-1</Region></Error>";
    for refusal in [
        reply(301, &STAMP[2..], b"<Error><Code>PermanentRedirect</Code></Error>"),
        reply(400, &[], in_body),
        reply(400, &[], b"<Error><Code>IllegalLocationConstraintException</Code></Error>"),
    ] {
        let bucket = Server::start(move |request| match &*signer(request) {
            "hunter1 ap-south-1" => reply(200, &STAMP, b"abc"),
            "" => reply(403, &STAMP[2..], b""),
            _ => refusal.clone(),
        });
        let user = User::with_keys(&bucket);
        user.run().expect(0);
        assert_eq!(user.lab.output("copy.start"), "abc");
    }
}

#[test]
fn an_object_is_resumed_only_if_it_is_the_same() {
    for (is_same, whole) in [(true, "abc"), (false, "xyz")] {
        let bucket =
            Server::start(move |request| match (request.number, request.header("if-match")) {
                (0, _) => cut(reply(200, &STAMP, b"abc"), 1),
                (_, "\"1\"") if is_same => {
                    reply(206, &[STAMP[0], STAMP[1], ("Content-Range", "bytes 2-2/3")], b"c")
                }
                (_, "\"1\"") => reply(412, &[], b""),
                _ => reply(200, &STAMP, b"xyz"),
            });
        let mut user = User::with_keys(&bucket);
        user.set("ARBITER_RETRIES", "0").run().expect(2);
        user.run().expect(0);
        assert_eq!(user.lab.output("copy.start"), whole);
    }
}

#[test]
fn a_part_that_stalls_times_out_and_is_fetched_again() {
    const SIZE: usize = 17 << 20;
    let has_stalled = AtomicBool::new(false);
    let bucket = Server::start(move |request| {
        let Some((first, last)) =
            request.header("range").trim_start_matches("bytes=").split_once('-')
        else {
            return cut(reply(200, &STAMP, &vec![7; SIZE]), SIZE);
        };
        let (first, last): (usize, usize) = (first.parse().unwrap(), last.parse().unwrap());
        let range = format!("bytes {first}-{last}/{SIZE}");
        let part = reply(
            206,
            &[STAMP[0], STAMP[1], ("Content-Range", &range)],
            &vec![7; last + 1 - first],
        );
        let stalls = last == SIZE - 1 && !has_stalled.swap(true, Ordering::Relaxed);
        if stalls { stall(cut(part, 1000)) } else { part }
    });
    let mut user = User::with_keys(&bucket);
    user.set("ARBITER_TIMEOUT", "1").set("ARBITER_RETRIES", "5").run().expect(0);
    assert_eq!(user.lab.output("copy.size").trim(), SIZE.to_string());

    let silent = Server::start(|_| stall(Vec::new()));
    let said = User::with_keys(&silent).set("ARBITER_TIMEOUT", "0.1").run();
    said.expect(2).saying("nothing came for 0.1 s");
}

#[test]
fn a_push_outlives_a_request_timeout_and_a_stall() {
    let timed_out = reply(400, &[], b"<Error><Code>RequestTimeout</Code></Error>");
    for trouble in [timed_out, stall(Vec::new())] {
        let was_troubled = AtomicBool::new(false);
        let bucket = Server::start(move |request| match &*request.method {
            "PUT"
                if request.path.contains("objects")
                    && !was_troubled.swap(true, Ordering::Relaxed) =>
            {
                trouble.clone()
            }
            "PUT" => reply(200, &STAMP, b""),
            _ if request.path.ends_with("/v1/cache") => {
                reply(200, &STAMP, b"Arbiter cache, layout 1\n")
            }
            _ if request.path.contains("list-type") => reply(200, &[], b"<ListBucketResult/>"),
            _ => reply(404, &[], b""),
        });
        let mut user = User::with_keys(&bucket);
        user.lab.write("plan.yaml", "stages: { a: { run: echo a > out/a, out: [a] } }");
        user.run().expect(0);
        user.set("ARBITER_TIMEOUT", "1").set("ARBITER_RETRIES", "5");
        user.call(&["push", "--remote", "s3://bucket/cache"]).expect(0);
        let is_object = |it: &&Request| it.method == "PUT" && it.path.contains("objects");
        assert!(bucket.requests().iter().filter(is_object).count() >= 2);
    }
}
