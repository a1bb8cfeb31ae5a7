//! Adapter that serves the console from actix-web by forwarding each request to the axum router.

use actix_web::{
    HttpRequest, HttpResponse, Scope,
    error::{ErrorBadRequest, ErrorInternalServerError},
    http::StatusCode,
    web::{self, Payload},
};
use axum::{Router, body::Body, extract::ConnectInfo, http::Request};
use futures_util::{StreamExt, stream};
use tower::ServiceExt;

use crate::Console;

/// The console for an actix-web application. Clone it into each worker.
///
/// ```no_run
/// use yyjob_console::{Access, Console};
///
/// # async fn serve(jobs: yyjob_core::Client, secret: String) -> std::io::Result<()> {
/// let console = Console::new(jobs, Access::password(secret)).actix();
/// actix_web::HttpServer::new(move || actix_web::App::new().service(console.scope("/yyJob")))
///     .bind("127.0.0.1:8080")?
///     .run()
///     .await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct ActixConsole(Router);

impl Console {
    /// Like [`Console::router`], for actix-web.
    pub fn actix(self) -> ActixConsole {
        ActixConsole(self.router())
    }
}

impl ActixConsole {
    /// The routes, under `prefix`.
    pub fn scope(&self, prefix: &str) -> Scope {
        let router = self.0.clone();
        web::scope(prefix).default_service(web::to(move |request, body| {
            forward_request(router.clone(), request, body)
        }))
    }
}

async fn forward_request(
    router: Router,
    request: HttpRequest,
    body: Payload,
) -> actix_web::Result<HttpResponse> {
    // actix percent-decodes the unprocessed path, so copy the same number of segments from the raw
    // path.
    let path = request.uri().path();
    let segment_count = request.match_info().unprocessed().matches('/').count();
    let separator = path.rmatch_indices('/').take(segment_count).last();
    let subpath = separator.map_or("/", |(index, _)| &path[index..]);
    let uri = format!("{subpath}?{}", request.query_string());
    let mut head = Request::builder().method(request.method().as_str()).uri(uri);
    for (name, value) in request.headers() {
        head = head.header(name.as_str(), value.as_bytes());
    }
    // HTTP/2 requests have no `Host` header, which `check_origin` requires.
    if let Some(host) =
        request.uri().authority().filter(|_| !request.headers().contains_key("host"))
    {
        head = head.header("host", host.as_str());
    }
    if let Some(address) = request.peer_addr() {
        head = head.extension(ConnectInfo(address));
    }
    let request = head.body(stream_body(body)).map_err(ErrorBadRequest)?;
    let (head, body) = router.oneshot(request).await?.into_parts();

    let mut response = HttpResponse::build(
        StatusCode::from_u16(head.status.as_u16()).map_err(ErrorInternalServerError)?,
    );
    for (name, value) in &head.headers {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    Ok(response
        .body(axum::body::to_bytes(body, usize::MAX).await.map_err(ErrorInternalServerError)?))
}

/// Streams `body`, so that a rejected request is never buffered. `Payload` is not `Send`, so its
/// chunks pass through a channel.
fn stream_body(mut body: Payload) -> Body {
    let (sender, mut chunks) = tokio::sync::mpsc::channel(1);
    actix_web::rt::spawn(async move {
        while let Some(chunk) = body.next().await {
            if sender.send(chunk.map_err(|error| error.to_string())).await.is_err() {
                return;
            }
        }
    });
    Body::from_stream(stream::poll_fn(move |context| chunks.poll_recv(context)))
}
