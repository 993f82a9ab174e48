//! CAM++, which turns a window of speech into an embedding of its speaker's voice.

mod load;
mod network;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use network::CamPlusPlus;
