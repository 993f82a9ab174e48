//! The flags of Whisper and whisper.cpp, which clap would misread: `-osrt` as `-o srt`, and `-ml` as `-m l`.

use std::ffi::OsString;
use std::path::Path;

use clap::CommandFactory;
use sensevox::output::Format;

use super::Arguments;
use crate::error::Usage;

/// Flags, alone or with a value, that mean the same as ours. Their underscores have become hyphens.
const SAME: &[(&str, &str)] = &[
    ("--output-format all", "--format txt,vtt,srt,tsv,json"),
    ("--output-format", "--format"),
    ("--max-line-count", "--max-lines"),
    ("--device cpu", "--backend cpu"),
    ("--device cuda", "--backend vulkan --only-nvidia"),
    ("--backend cuda", "--backend vulkan --only-nvidia"),
    ("--device mps", "--backend auto"),
    ("--device auto", "--backend auto"),
    ("--device gpu", "--backend vulkan"),
    ("--verbose true", ""),
    ("--verbose false", ""),
    ("--task transcribe", ""),
    ("--task translate", "--translate"),
    ("-tr", "--translate"),
    ("--initial-prompt", "--prompt"),
    ("-bs", "--beam-size"),
    ("--word-timestamps true", ""),
    ("--word-timestamps false", ""),
    ("--highlight-words true", "--highlight-words"),
    ("--highlight-words false", ""),
    ("--file", ""),
    ("-t", "--threads"),
    ("-ng", "--backend cpu"),
    ("--no-gpu", "--backend cpu"),
    ("-np", "--quiet"),
    ("--no-prints", "--quiet"),
];

/// The main command, which needs no name.
const TRANSCRIBE: &str = "transcribe";

const FIXED: &str = "leave it out, since there is no such setting";

/// Flags that have no equal, and what to do.
const DIFFERENT: &[(&str, &str)] = &[
    ("-otxt --output-txt", "use -o FILE.txt, or --output-dir DIR"),
    ("-osrt --output-srt", "use -o FILE.srt, or --format srt with --output-dir DIR"),
    ("-ovtt --output-vtt", "use -o FILE.vtt, or --format vtt with --output-dir DIR"),
    ("-oj -ojf --output-json --output-json-full", "use -o FILE.json, or --format json with --output-dir DIR"),
    ("-ocsv --output-csv", "use -o FILE.csv, or --format csv with --output-dir DIR"),
    ("-olrc --output-lrc", "use -o FILE.lrc, or --format lrc with --output-dir DIR"),
    ("-owts --output-words", "use -o FILE.ass with --highlight-words"),
    ("-of --output-file", "use -o FILE, with the extension of the format"),
    ("-ot -on -d --offset-t --offset-n --duration --clip-timestamps", "use --start TIME and --end TIME"),
    ("-ml --max-len -sow --split-on-word --max-words-per-line", "use --max-line-width N and --max-lines N"),
    ("-mc --max-context --condition-on-previous-text", "leave it out, since no window sees the text before it"),
    ("--carry-initial-prompt", "leave it out, since every window gets --prompt"),
    ("-fa -nfa --flash-attn --no-flash-attn -ac --audio-ctx -dtw --dtw -debug --debug-mode", "leave it out"),
    ("-oved --ov-e-device", "use --backend cpu or --backend vulkan"),
    ("-p --processors", "use --threads N"),
    ("-pp --print-progress", "leave it out, since a terminal gets a progress bar"),
    ("-ps --print-special", "use --keep-tags"),
    ("-ls --log-score -pc --print-colors --print-confidence", "use --format json, which has each word's probability"),
    ("-di -tdrz --tinydiarize", "use --diarize, or --split-channels if each speaker has a channel"),
    ("--min-speakers --max-speakers --num-speakers", "use --speakers N or --speakers MIN-MAX"),
    ("-bo --best-of --patience --length-penalty", "use --beam-size N"),
    ("-tp -tpi --temperature --temperature-inc --temperature-increment-on-fallback -nf --no-fallback", FIXED),
    ("-wt -et -nth --word-thold --entropy-thold --logprob-thold --no-speech-thold", FIXED),
    ("--compression-ratio-threshold --logprob-threshold --no-speech-threshold", FIXED),
    ("--hallucination-silence-threshold -sns --suppress-nst --suppress-regex --suppress-tokens", FIXED),
    ("--prepend-punctuations --append-punctuations", "use --format json, which has each word"),
    ("--grammar --grammar-rule --grammar-penalty", "use --hotwords FILE to favour phrases"),
    ("-vsd --vad-min-silence-duration-ms", "use --vad-silence MS"),
    ("-vmsd --vad-max-speech-duration-s", "use --vad-maxseg MS"),
    ("-vt -vspd -vp --vad-threshold --vad-min-speech-duration-ms --vad-speech-pad-ms", FIXED),
    ("-nt --no-timestamps", "leave it out, since plain text has no times"),
    ("-dl --detect-language", "use --format json, which names the language"),
    ("-vm --vad-model", "use --vad fsmn, which is the default"),
    ("--fp16 --compute-type", "leave it out, or use --quantize none or q8"),
    ("--model-dir", "set SENSEVOX_MODELS to the folder for models"),
];

/// The command line in our own spelling.
pub fn translate(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>, Usage> {
    let (mut arguments, mut ours) = (arguments.into_iter().peekable(), Vec::new());
    while let Some(argument) = arguments.next() {
        let Some(typed) = argument.to_str().filter(|text| text.starts_with('-')) else {
            ours.push(argument);
            continue;
        };
        if typed == "--" {
            ours.extend([argument].into_iter().chain(arguments));
            break;
        }
        let is_long = typed.starts_with("--");
        let (name, attached) = typed.split_once('=').filter(|_| is_long).unzip();
        let name = name.unwrap_or(typed);
        let flag = if is_long { name.replace('_', "-") } else { name.to_owned() };
        let value = attached.or(arguments.peek().and_then(|next| next.to_str())).unwrap_or_default().to_lowercase();
        if let Some(advice) = advice(&flag, &value) {
            return Err(Usage(format!("{name} is a flag of Whisper or whisper.cpp; {advice}")));
        }
        let same = |spelling: &str| SAME.iter().find(|(theirs, _)| *theirs == spelling).map(|(_, ours)| *ours);
        match (same(&format!("{flag} {value}")), same(&flag)) {
            (Some(words), _) => {
                arguments.next_if(|_| attached.is_none());
                ours.extend(words.split_whitespace().map(OsString::from));
            }
            (None, Some(words)) => ours.extend(words.split_whitespace().chain(attached).map(OsString::from)),
            (None, None) => ours.push(attached.map(|value| format!("{flag}={value}")).unwrap_or(flag).into()),
        }
    }
    Ok(command_first(ours))
}

/// The flags of the log and of the defaults apply to every command, and so may come before it.
fn command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut place = 1;
    while let Some(word) = arguments.get(place).and_then(|word| word.to_str()) {
        place += match word {
            "-q" | "--quiet" | "-v" | "--verbose" | "--serial" | "--no-config" => 1,
            "--config" => 2,
            _ if word.starts_with("--config=") => 1,
            _ => break,
        };
    }
    // `models pull` is the command even beside a folder named models.
    let has_action = |word| {
        let (all, action) = (Arguments::command(), arguments.get(place + 1));
        all.find_subcommand(word).zip(action).is_some_and(|(command, action)| command.find_subcommand(action).is_some())
    };
    match arguments.get(place) {
        Some(word) if word == TRANSCRIBE && !Path::new(word).exists() => _ = arguments.remove(place),
        Some(word) if place > 1 && (is_command(word.as_ref()) || has_action(word)) => {
            arguments[1..=place].rotate_right(1)
        }
        _ => {}
    }
    arguments
}

/// Unless a file has that name.
pub fn is_command(word: &Path) -> bool {
    !word.exists() && (word == Path::new(TRANSCRIBE) || Arguments::command().find_subcommand(word).is_some())
}

fn advice(flag: &str, value: &str) -> Option<&'static str> {
    match flag {
        "-f" if value.parse::<Format>().is_ok() && !Path::new(value).exists() => Some("use --format"),
        // Without a number, they are `-l pt` and `-v -o`.
        "-lpt" | "-vo" if value.parse::<f32>().is_ok() => Some(FIXED),
        "--device" if value.starts_with("cuda:") => Some("use --device N, with a number from `sensevox devices`"),
        _ => {
            DIFFERENT.iter().find(|(flags, _)| flags.split(' ').any(|theirs| theirs == flag)).map(|(_, advice)| *advice)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_are_translated() {
        for (typed, ours) in [
            ("a_b.wav --output_format=srt --output_dir=a_b", "a_b.wav --format srt --output-dir=a_b"),
            ("--device=cpu --word_timestamps True -t 2 --device 0", "--backend cpu --threads 2 --device 0"),
            ("--verbose False a.wav --verbose b.wav -lpt -vo c", "a.wav --verbose b.wav -lpt -vo c"),
            ("--device auto --device GPU", "--backend auto --backend vulkan"),
            ("--task translate --initial_prompt Hi --beam_size 5", "--translate --prompt Hi --beam-size 5"),
            ("-oa_b.srt - -- -osrt --a_b", "-oa_b.srt - -- -osrt --a_b"),
        ] {
            assert_eq!(translate(typed.split(' ').map(OsString::from)).unwrap(), Vec::from_iter(ours.split(' ')));
        }
    }
}
