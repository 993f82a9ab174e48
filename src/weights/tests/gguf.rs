//! One fault at a time in a GGUF file.

use tempfile::NamedTempFile;

use super::*;
use crate::testing::{clip, data};

const MATRIX: &str = "encoder.encoders.0.feed_forward.w_1.weight";
/// Where a matrix's fields lie after its name.
const AXES: usize = 0;
const COLUMNS: usize = 4;
const ROWS: usize = 12;
const TYPE: usize = 20;
const OFFSET: usize = 24;
/// Where a value, and an array's count, lie after the key.
const VALUE: usize = 4;
const COUNT: usize = 8;

fn original(kind: &str) -> Vec<u8> {
    std::fs::read(data(&format!("standin-tiny-{kind}.gguf"))).unwrap()
}

fn saved(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn end_of(bytes: &[u8], name: &str) -> usize {
    let stored = text(name);
    bytes.windows(stored.len()).position(|window| window == stored).unwrap() + stored.len()
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// Writes `new` at `offset` from the end of a key's or tensor's name.
fn patched(name: &str, offset: usize, new: &[u8]) -> Vec<u8> {
    let mut bytes = original("q8");
    let at = end_of(&bytes, name) + offset;
    bytes[at..at + new.len()].copy_from_slice(new);
    bytes
}

fn renamed(old: &str, new: &str) -> Vec<u8> {
    let mut bytes = original("q8");
    let end = end_of(&bytes, old);
    bytes.splice(end - text(old).len()..end, text(new));
    bytes
}

#[test]
fn things_saved_in_a_model_s_place_are_named() {
    let cases: [(&[u8], &str); 8] = [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html><body>Sign in</body></html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4ae4\nsize 254208320\n", "Git LFS pointer"),
        (b"lmgg\x99\xca\0\0", "whisper.cpp (ggml) file"),
        (b"PK\x03\x04", "PyTorch checkpoint"),
        (b"RIFF\0\0\0\0WAVE", "not a model"),
        (b"GGUF\x01\0\0\0", "version 1"),
        (b"GGUF\0\0\0\x03", "little-endian"),
    ];
    for (bytes, cause) in cases {
        assert_refused(saved(bytes).path(), cause);
    }
    let missing = data("no-such-model.gguf");
    assert_refused(&missing, &std::fs::metadata(&missing).unwrap_err().to_string());
}

#[test]
fn other_architectures_are_named_with_the_file_to_get() {
    for (architecture, cause) in [
        ("SenseVoiceSmall", "another port's layout"),
        ("sensevoice", "sensevoice-small-q8.gguf"),
        ("fsmn-vad", "give it as `vad`"),
        ("llama", "\"llama\""),
    ] {
        assert_refused(saved(&renamed("sensevoice-small", architecture)).path(), cause);
    }
    let error = format!("{:#}", load_vad(&data("standin-tiny-q8.gguf")).err().unwrap());
    assert!(error.contains("standin-tiny-q8.gguf") && error.contains("give it as `model`"), "{error}");
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    let bytes = original("q8");
    for length in [4, 20, 100, 3_000, 9_000, bytes.len() / 2, bytes.len() - 40] {
        assert_refused(saved(&bytes[..length]).path(), "truncated");
    }
}

#[test]
fn each_fault_in_the_header_is_named() {
    let (small, large) = (u32::to_le_bytes, u64::to_le_bytes);
    let counted = |at: usize| [&original("q8")[..at], &large(1 << 40), &original("q8")[at + 8..]].concat();
    let cases = [
        (counted(8), "1099511627776 tensors"),
        (counted(16), "1099511627776 keys"),
        (counted(24), "runs past the end"),
        (patched("sv.vocab", COUNT, &large(u64::MAX)), "key sv.vocab: the header claims a count"),
        (patched("sv.vocab_size", VALUE, &small(306)), "holds 307 pieces, but sv.vocab_size is 306"),
        (patched("sv.blank_id", VALUE, &small(307)), "sv.blank_id is 307"),
        (patched("sv.attention_heads", VALUE, &small(0)), "sv.attention_heads has the impossible value 0"),
        (patched("sv.attention_heads", VALUE, &small(3)), "does not divide"),
        (patched("sv.num_blocks", VALUE, &small(1 << 20)), ".norm1.weight is missing"),
        (patched("sv.tp_blocks", VALUE, &small(u32::MAX)), ".norm1.weight is missing"),
        (patched("sv.output_size", 0, &small(6)), "key sv.output_size: expected a whole number"),
        (patched("sv.output_size", 0, &small(99)), "unknown value type 99"),
        (patched("sv.query_tokens", COUNT + 8, &small(1000)), "sv.query_tokens does not name"),
        (renamed("sv.kernel_size", "sv.kernel_sizf"), "key sv.kernel_size is missing"),
        (renamed("ctc.ctc_lo.bias", "ctc.ctc_lo.biaz"), "tensor ctc.ctc_lo.bias is missing"),
        (renamed("encoder.encoders.1.norm1.bias", "encoder.encoders.0.norm1.bias"), "appears twice"),
        (patched(MATRIX, AXES, &small(9)), "claims 9 axes"),
        (patched(MATRIX, COLUMNS, &large(96)), "96], expected ["),
        (patched(MATRIX, COLUMNS, &large(100)), "does not divide into Q8_0 blocks"),
        (patched(MATRIX, ROWS, &large(1 << 60)), "is impossible"),
        (patched(MATRIX, TYPE, &small(12)), "type 12 is not supported"),
        (patched(MATRIX, OFFSET, &large(1)), "misaligned"),
        (patched(MATRIX, OFFSET, &large(64)), "overlaps"),
        (patched(MATRIX, OFFSET, &large(u64::MAX - 31)), "is impossible"),
    ];
    for (bytes, cause) in cases {
        assert_refused(saved(&bytes).path(), cause);
    }
}

#[test]
fn a_file_without_a_vocabulary_gives_only_ids() {
    let file = saved(&renamed("sv.vocab", "xx.vocab"));
    assert!(run(file.path(), false).unwrap_err().to_string().contains("use `ids`"));
    let loaded = Loaded::on_cpu(file.path(), Quantization::None);
    let (decoder, speech) =
        (loaded.decoder(&Options { ids: true, ..Options::default() }).unwrap(), loaded.speech(&clip("en")));
    let segment = loaded.recognize(&*decoder, vec![speech], &mut EarlierSpeech::default()).unwrap().segments.pop();
    assert_eq!(segment.unwrap().text, "294 302 299 304 74 196 44 201 92 58 1 112 106 202");
}

#[test]
fn a_nan_or_an_infinity_in_any_kind_of_tensor_is_an_error() {
    let names = [MATRIX, "embed.weight", "ctc.ctc_lo.bias", "encoder.encoders0.0.self_attn.linear_q_k_v.weight"];
    for kind in ["q8", "f16"] {
        let file = open_gguf(&data(&format!("standin-tiny-{kind}.gguf")));
        for (name, value) in names.into_iter().flat_map(|name| [(name, f32::NAN), (name, f32::NEG_INFINITY)]) {
            let tensor = file.tensors.find(name).unwrap();
            // A Q8 block opens with its f16 scale.
            let mut damage = Vec::new();
            if tensor.element == Element::F32 { Element::F32 } else { Element::F16 }.encode(&[value], &mut damage);
            let mut bytes = original(kind);
            bytes[tensor.range.start..][..damage.len()].copy_from_slice(&damage);
            assert_not_finite(saved(&bytes).path(), name);
        }
    }
}
