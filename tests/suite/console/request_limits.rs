//! The limits on request bodies, which also apply when a service mounts the router.

use std::io::ErrorKind;

use axum::{Router, http::Method};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use url::Url;
use yyjob_console::{Access, Console};

use super::fixture::*;
use crate::support::*;

conformance!([sqlite] mounted_router_caps_buffered_request_bytes);

const BODY_LIMIT_BYTES: usize = 16 << 20;
const CONTINUE_RESPONSE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// Sends the head of a request with the largest body allowed. The server responds with
/// `CONTINUE_RESPONSE` when it starts to read that body.
async fn begin_upload(url: &Url, token: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).await.unwrap();
    let head = format!(
        "POST /yyJob/api/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
         Expect: 100-continue\r\nContent-Length: {BODY_LIMIT_BYTES}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn assert_response(stream: &mut TcpStream, expected_prefix: &[u8]) {
    let mut prefix = vec![0; expected_prefix.len()];
    stream.read_exact(&mut prefix).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&prefix), String::from_utf8_lossy(expected_prefix));
}

async fn mounted_router_caps_buffered_request_bytes(db: TestDb) {
    let mut fixture = ConsoleFixture::start(&db).await;
    let console = Console::new(fixture.client.clone(), Access::password(SECRET));
    let url = start_server(Router::new().nest_service("/yyJob", console.router())).await;
    fixture.url = url.join("yyJob/").unwrap();
    let mut admitted = Vec::new();
    for _ in 0..4 {
        let mut upload = begin_upload(&url, SECRET).await;
        assert_response(&mut upload, CONTINUE_RESPONSE).await;
        admitted.push(upload);
    }
    let mut queued = begin_upload(&url, SECRET).await;

    // Neither a small request nor an unauthorized one waits for the uploads.
    fixture.post("api/jobs", r#"{"module":"shop","job":"echo"}"#).await.expect_json(201);
    assert_response(&mut begin_upload(&url, "wrong").await, b"HTTP/1.1 401").await;
    assert_eq!(queued.try_read(&mut [0]).map_err(|error| error.kind()), Err(ErrorKind::WouldBlock));

    admitted.pop();
    assert_response(&mut queued, CONTINUE_RESPONSE).await;
    let mut body = br#"{"module":"shop","job":"echo"}"#.to_vec();
    body.resize(BODY_LIMIT_BYTES, b' ');
    queued.write_all(&body).await.unwrap();
    assert_response(&mut queued, b"HTTP/1.1 201").await;

    // Sign-in requires no credentials, so its limit is small.
    let sign_in = fixture.build_anonymous_request(Method::POST, "console/signIn");
    let password = "x".repeat(128 << 10);
    let response = send_request(with_form_body(sign_in, &[("password", &password)])).await;
    assert_eq!(response.status, 413);
}
