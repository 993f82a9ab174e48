//! Archives as `torch.save` writes them, and ones that ask for more than tensors.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::testing::fuzz::{Effort, fuzz};
use crate::weights::{Tensors, read_pytorch};

fn text(text: &str) -> Vec<u8> {
    [&b"X"[..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}

/// A name and a matrix in the one storage. The function that makes it is in the memo.
fn entry(name: &str, kind: &str, offset: u8, [rows, columns]: [u8; 2], [down, across]: [u8; 2]) -> Vec<u8> {
    let storage = [text("storage"), format!("ctorch\n{kind}Storage\n").into(), text("0"), text("cpu")].concat();
    let view = [b'K', offset, b'K', rows, b'K', columns, 0x86, b'K', down, b'K', across, 0x86];
    [&text(name)[..], b"h\x01((", &storage, b"K\x06tQ", &view, b"\x89ccollections\nOrderedDict\n)RtR"].concat()
}

fn pickle(entries: &[Vec<u8>]) -> Vec<u8> {
    [&b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\nq\x01}("[..], &entries.concat(), b"u."].concat()
}

fn archive(pickle: &[u8]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let values = [1f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    for (name, bytes) in [("data.pkl", pickle), ("data/0", bytemuck::cast_slice(&values)), ("version", b"3\n")] {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).with_alignment(64);
        zip.start_file(format!("model/{name}"), options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn read(bytes: &[u8]) -> anyhow::Result<Tensors> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    read_pytorch(file.path())
}

fn sound_pickle() -> Vec<u8> {
    let [whole, tail] = [entry("whole", "Float", 0, [2, 3], [3, 1]), entry("tail", "Float", 4, [1, 2], [9, 1])];
    pickle(&[whole, tail, entry("steps", "Long", 0, [1, 1], [1, 1])])
}

#[test]
fn tensors_are_views_of_their_storage() {
    let tensors = read(&archive(&sound_pickle())).unwrap();
    assert_eq!(tensors.values("whole", &[2, 3]).unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!((tensors.values("tail", &[1, 2]).unwrap(), tensors.len()), (vec![5.0, 6.0], 2));
}

#[test]
fn all_else_is_refused_with_its_cause() {
    let (sound, one) = (archive(&sound_pickle()), |entry| archive(&pickle(&[entry])));
    let mut flipped = sound.clone();
    flipped[sound.windows(4).position(|bytes| bytes == 3f32.to_le_bytes()).unwrap()] ^= 1;
    let mut misplaced = archive(&[]);
    // The high byte of the length of the first entry's extra field.
    misplaced[29] = 0x7F;
    for (bytes, cause) in [
        (misplaced, "beyond its end"),
        (archive(b"\x80\x02cbuiltins\nprint\n)R."), "it asks for \"builtins.print\""),
        (archive(b"\x80\x04\x93."), "the opcode 0x93"),
        (archive(b"\x80\x02K\x01)R."), "does not make a tensor"),
        (archive(&[&b")"[..], &[0x85; 100_000]].concat()), "nest too deep"),
        (one(entry("wide", "Float", 1, [2, 3], [3, 1])), "tensor wide: it is larger than its storage"),
        (one(entry("turned", "Float", 0, [2, 3], [1, 2])), "tensor turned: it is not contiguous"),
        (sound[..sound.len() / 2].to_vec(), "truncated or damaged"),
        (flipped, "truncated or damaged"),
        (b"<!DOCTYPE html>".to_vec(), "an HTML page"),
        (b"GGUF".to_vec(), "not an archive of PyTorch"),
    ] {
        let error = format!("{:#}", read(&bytes).err().expect(cause));
        assert!(error.contains(cause), "{error}");
    }
}

/// The pickle is damaged before it is packed, since the archive's checksum would stop it otherwise.
pub(super) fn fuzz_pytorch(effort: Effort) {
    let (pickle, packed) = (sound_pickle(), archive(&sound_pickle()));
    let load = |bytes: &[u8]| read(bytes).iter().flat_map(Tensors::sorted).for_each(|(_, tensor)| _ = tensor.values());
    fuzz(std::slice::from_ref(&pickle), pickle.len(), effort, |pickle| load(&archive(pickle)));
    fuzz(std::slice::from_ref(&packed), packed.len(), effort, load);
}
