//! Serves the page's files, which are built into the program. `page.js` says what each script does.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

const POLICY: &str = "default-src 'self'; img-src data:; media-src blob:; base-uri 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 16] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page.css")),
    ("/page.js", SCRIPT, include_str!("page.js")),
    ("/capture.js", SCRIPT, include_str!("capture.js")),
    ("/dropped.js", SCRIPT, include_str!("dropped.js")),
    ("/elements.js", SCRIPT, include_str!("elements.js")),
    ("/job.js", SCRIPT, include_str!("job.js")),
    ("/lines.js", SCRIPT, include_str!("lines.js")),
    ("/live.js", SCRIPT, include_str!("live.js")),
    ("/microphone.js", SCRIPT, include_str!("microphone.js")),
    ("/player.js", SCRIPT, include_str!("../../../../output/html/player.js")),
    ("/queue.js", SCRIPT, include_str!("queue.js")),
    ("/save.js", SCRIPT, include_str!("save.js")),
    ("/server.js", SCRIPT, include_str!("server.js")),
    ("/upload.js", SCRIPT, include_str!("upload.js")),
    ("/viewer.js", SCRIPT, include_str!("viewer.js")),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        // A cached script of an earlier version would not fit the others.
        let headers = [(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-cache")];
        router.route(path, get((headers, content)))
    })
}
