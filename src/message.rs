//! The library's messages as the command line and the server show them.

use std::fmt::Display;

use sensevox::Warning;
use sensevox::hub::FetchError;

/// The library names its own settings, and users know them by these flags.
const FLAGS: [(&str, &str); 24] = [
    ("`Backend::Cpu`", "--backend cpu"),
    ("`Backend::Vulkan`", "--backend vulkan"),
    ("`Kernels::Coopmat`", "--kernels coopmat"),
    ("`Kernels::Dot`", "--kernels dot"),
    ("`Kernels::Portable`", "--kernels portable"),
    ("`Config::kernels`", "--kernels"),
    ("`Config::threads`", "--threads"),
    ("`Config::serial`", "--serial"),
    ("`Config::vad_model`", "--vad"),
    ("`Config::speaker_model`", "--speaker-model"),
    ("`Options::diarize`", "--diarize"),
    ("`Options::max_segment_ms`", "--vad-maxseg"),
    ("`Options::ids`", "--ids"),
    ("`Options::cmvn = false`", "--no-cmvn"),
    ("`Options::languages`", "--language"),
    ("`Options::translate`", "--translate"),
    ("`Options::prompt`", "--prompt"),
    ("`Options::beam_size`", "--beam-size"),
    ("`Input::start`", "--start"),
    ("`Input::split_channels`", "--split-channels"),
    ("`Input::track`", "--track"),
    ("`Input::raw_format`", "--raw-format"),
    ("`Input::raw`", "--raw"),
    ("the model's path", "--model"),
];

/// The message with a flag in place of each setting's name.
pub fn with_flags(message: impl Display) -> String {
    FLAGS.iter().fold(message.to_string(), |message, (setting, flag)| message.replace(setting, flag))
}

pub fn warning_with_flags(warning: &Warning) -> Warning {
    let mut worded = warning.clone();
    worded.message = with_flags(warning);
    worded
}

/// An error and its causes as one message. A library error's own message already holds its causes.
pub fn of_error(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        parts.push(cause.to_string());
        if cause.is::<sensevox::Error>() || cause.is::<FetchError>() {
            break;
        }
    }
    with_flags(parts.join(": "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_become_flags() {
        let error =
            anyhow::anyhow!("give `Input::raw` and `Input::raw_format`, or use `Backend::Cpu`").context("a.pcm");
        assert_eq!(of_error(&error), "a.pcm: give --raw and --raw-format, or use --backend cpu");
    }
}
