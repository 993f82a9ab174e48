//! pyannote's segmentation 3.0: a `network` that says which of three speakers talk in each frame of a window, and the
//! `detector` that finds speech with it.

mod detector;
mod load;
mod network;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use detector::Detector;
pub(crate) use network::Pyannote;

/// No other model is read from ONNX.
pub(crate) fn is_pyannote(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}
