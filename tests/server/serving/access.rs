//! Tokens and scopes.

use futures_util::stream;
use prost::Message;
use tempfile::NamedTempFile;
use tonic::{Code, Status};

use super::raw::{Connection, QUERY, frame, refusal};
use crate::support::pb::Reason;
use crate::support::{DESCRIPTORS, Server, command, detail};

const TOKENS: &str = "read secret-r\nwrite secret-w\nadmin secret-a\n";

fn start(tokens: &str) -> Result<Server, String> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, tokens).unwrap();
    Server::spawn(command().args(["serve", "--token-file"]).arg(file.path()).env("RUST_LOG", "trace"))
}

fn every_path() -> Vec<String> {
    use tonic_reflection::pb::{v1, v1alpha};
    let sets =
        [DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET, v1::FILE_DESCRIPTOR_SET, v1alpha::FILE_DESCRIPTOR_SET];
    let mut paths = Vec::new();
    for file in sets.into_iter().flat_map(|set| prost_types::FileDescriptorSet::decode(set).unwrap().file) {
        for service in &file.service {
            let prefix = format!("/{}.{}/", file.package(), service.name());
            paths.extend(service.method.iter().map(|method| format!("{prefix}{}", method.name())));
        }
    }
    paths
}

/// The row of the manual's table of scopes that lists the method, from 0 for no token to 3 for admin.
fn documented_scope(path: &str) -> usize {
    let method = format!("`{}`", path.rsplit('/').next().unwrap());
    let lists_it = |row: &&str| {
        include_str!("../../../docs/reference/server.md")
            .lines()
            .any(|line| line.starts_with(row) && line.contains(&method))
    };
    let rows = ["| No token |", "| `read` |", "| `write` |", "| `admin` |"];
    rows.iter().position(lists_it).unwrap_or_else(|| panic!("docs/reference/server.md gives {path} no scope"))
}

/// Why the call was turned away at the door, if it was.
async fn barred(connection: &Connection, path: &str, authorization: Option<&str>) -> Option<(Code, Reason)> {
    let headers = Vec::from_iter(authorization.map(|value| ("authorization", value)));
    let response = connection.open(path, &headers, stream::iter([frame(0, b"")])).await.unwrap();
    let status = Status::from_header_map(response.headers())?;
    assert!(!status.message().contains("secret") && status.code() != Code::Internal, "{status}");
    matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied)
        .then(|| (status.code(), detail(&status).reason()))
}

#[tokio::test]
async fn every_method_needs_its_documented_scope() {
    let server = start(TOKENS).unwrap();
    let connection = Connection::to(&server).await;
    let callers = [
        (0, None),
        (0, Some("Bearer secret-x")),
        (0, Some("Bearer secret-")),
        (0, Some("Bearer secret-aa")),
        (0, Some("Basic secret-a")),
        (0, Some("secret-a")),
        (1, Some("Bearer secret-r")),
        (2, Some("bearer  secret-w")),
        (3, Some("Bearer secret-a")),
    ];
    for path in every_path() {
        for (held, authorization) in callers {
            let expected = match held {
                _ if held >= documented_scope(&path) => None,
                0 => Some((Code::Unauthenticated, Reason::Unauthenticated)),
                _ => Some((Code::PermissionDenied, Reason::PermissionDenied)),
            };
            assert_eq!(barred(&connection, &path, authorization).await, expected, "{path} with {authorization:?}");
        }
    }
    let unknown = connection.call(&format!("{QUERY}/"), &[], frame(0, b"")).await;
    assert_eq!(refusal(unknown), (Code::Unauthenticated, Reason::Unauthenticated));
    assert!(server.log().contains("TRACE") && !server.log().contains("secret"));
}

#[tokio::test]
async fn with_no_token_file_everyone_is_admin() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    for path in every_path() {
        assert_eq!(barred(&connection, &path, None).await, None, "{path}");
    }
}

#[tokio::test]
async fn a_token_file_may_be_saved_as_editors_save_it() {
    let server = start("\u{feff}READ\tsecret-r \r\n\r\n# operators\r\n  Admin   secret-a # on call").unwrap();
    let connection = Connection::to(&server).await;
    let record = "/tensormeta.v1.ProfilerService/Record";
    assert_eq!(barred(&connection, QUERY, Some("Bearer secret-r")).await, None);
    assert_eq!(barred(&connection, record, Some("Bearer secret-r")).await.unwrap().0, Code::PermissionDenied);
    assert_eq!(barred(&connection, record, Some("Bearer secret-a")).await, None);
}

#[test]
fn a_doubtful_token_file_stops_the_start_and_is_not_quoted() {
    for (tokens, cause) in [
        ("", "no token"),
        ("\r\n# read secret\r\n", "no token"),
        ("secret\n", "line 1 is not two words"),
        ("read a\nsecret read\n", "line 2 does not begin with a scope"),
        ("admin #secret-goes-here\n", "line 1 is not two words"),
        ("read \"secret\"\n", "without quotes"),
        ("read secret words\n", "line 1 is not two words"),
        ("read secret\u{200b}\n", "printable ASCII"),
        ("read secret\nadmin secret\n", "line 2 already has another scope"),
    ] {
        let log = start(tokens).err().unwrap();
        assert!(log.contains(cause) && !log.contains("secret"), "{log}");
    }
}
