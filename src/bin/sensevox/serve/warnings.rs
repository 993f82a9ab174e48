//! Delivers warnings: in JSON where an answer is that, and otherwise in headers.

use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sensevox::Warning;
use serde_json::{Value, json};

pub const MESSAGE_HEADER: HeaderName = HeaderName::from_static("x-sensevox-warning");
/// One for each of those, in the same order.
pub const CODE_HEADER: HeaderName = HeaderName::from_static("x-sensevox-warning-code");
/// Proxies refuse answers whose headers exceed 4 KiB.
const MAX_HEADER_BYTES: usize = 3000;
const NAME_BYTES: usize = 48;
const ENCODED: &AsciiSet = &CONTROLS.add(b'%');

pub fn add_to_object(object: &mut Value, warnings: &[Warning]) {
    if !warnings.is_empty() {
        object["warnings"] = warnings.iter().map(|warning| &warning.message[..]).collect();
        object["warning_details"] = json!(warnings);
    }
}

pub fn add_to_headers(mut response: Response, warnings: &[Warning]) -> Response {
    let value = |text: String| HeaderValue::try_from(text).expect("the text is printable ASCII");
    let (headers, mut bytes) = (response.headers_mut(), 0);
    for (index, Warning { code, message, start, end, .. }) in warnings.iter().enumerate() {
        let message = utf8_percent_encode(message, ENCODED).to_string();
        let time = start.zip(*end).map(|(start, end)| format!("; start={start}; end={end}")).unwrap_or_default();
        let code = format!("{}{time}", json!(code).as_str().unwrap_or_default());
        bytes += NAME_BYTES + message.len() + code.len();
        if bytes > MAX_HEADER_BYTES {
            let rest = format!("{} more warnings do not fit here; a JSON answer has them all", warnings.len() - index);
            headers.append(MESSAGE_HEADER, value(rest));
            headers.append(CODE_HEADER, value("other".into()));
            break;
        }
        headers.append(MESSAGE_HEADER, value(message));
        headers.append(CODE_HEADER, value(code));
    }
    response
}

#[cfg(test)]
mod tests {
    use sensevox::WarningCode;

    use super::*;

    #[test]
    fn headers_hold_any_text_and_stay_within_a_proxy_s_limit() {
        let warning = Warning::new(WarningCode::MissingText, "好\r\nSet-Cookie: 5%").during(1.0..2.5);
        let response = add_to_headers(Response::default(), &vec![warning; 500]);
        let all = |name| Vec::from_iter(response.headers().get_all(name).iter().map(|value| value.to_str().unwrap()));
        let (messages, codes) = (all(MESSAGE_HEADER), all(CODE_HEADER));
        assert_eq!((messages[0], codes[0]), ("%E5%A5%BD%0D%0ASet-Cookie: 5%25", "missing_text; start=1; end=2.5"));
        assert!(messages.len() < 30 && messages[messages.len() - 1].starts_with(&(501 - messages.len()).to_string()));
    }
}
