//! Serves the page's files, which are built into the program. `page.js` says what each script does.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

const POLICY: &str = "default-src 'self'; img-src data:; media-src blob:; base-uri 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($script:literal)+) => {
        &[
            ("/", "text/html; charset=utf-8", include_str!("index.html")),
            ("/page.css", "text/css; charset=utf-8", include_str!("page.css")),
            ("/player.js", SCRIPT, include_str!("../../../../output/html/player.js")),
            $((concat!("/", $script, ".js"), SCRIPT, include_str!(concat!($script, ".js"))),)+
        ]
    };
}

const FILES: &[(&str, &str, &str)] = files!(
    "capture" "dropped" "elements" "history" "job" "lines" "live" "microphone" "mp3" "page" "queue"
    "recording" "save" "search" "server" "speakers" "store" "upload" "viewer" "wording"
);

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().copied().fold(Router::new(), |router, (path, media_type, content)| {
        // A cached script of an earlier version would not fit the others.
        let headers = [(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-cache")];
        router.route(path, get((headers, content)))
    })
}
