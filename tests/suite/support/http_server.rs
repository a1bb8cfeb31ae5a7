//! A local HTTP server for steps, alarms and the console.

use axum::Router;

/// Serves `router` on a free loopback port, and returns its URL, with no trailing slash.
pub async fn serve_router(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}
