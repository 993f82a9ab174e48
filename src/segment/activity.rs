//! What a segmentation model says of a window of audio.

/// The probabilities for one frame of 10 ms.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Activity {
    pub nobody: f32,
    /// The three are local to a window: another may number the same people otherwise.
    pub alone: [f32; 3],
    pub overlap: f32,
}

impl Activity {
    /// The frames in a window of the length that the model was trained on.
    pub(crate) const WINDOW_FRAMES: usize = 1000;
}
