//! Bytes on their way to and from the device.

use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRng, TestRunner};

use super::{TIERS, Validated};
use crate::backend::Backend;
use crate::backend::verify::Samples;
use crate::backend::vulkan::api::commands::Commands;
use crate::backend::vulkan::api::device::Device;
use crate::backend::vulkan::api::memory::Buffer;
use crate::backend::vulkan::run::backend::VulkanBackend;
use crate::backend::vulkan::weights::slabs::Slabs;
use crate::backend::vulkan::{Settings, Tier};
use crate::testing::POOL;

fn device(validated: &Validated) -> std::sync::Arc<Device> {
    Device::open(&validated.driver, validated.info(), Tier::Portable, &Settings::default()).unwrap()
}

fn write(slabs: &Slabs, pieces: &[(std::ops::Range<usize>, &[u8])]) {
    let copy = |piece: &&[u8], bytes: &mut [u8]| {
        bytes.copy_from_slice(piece);
        Ok(())
    };
    slabs.write(pieces, &POOL, copy).unwrap();
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn any_range_reads_back_what_was_written_across_slabs() {
    const BYTES: usize = 5000;
    let validated = Validated::new();
    let slabs = Slabs::new(&device(&validated), BYTES, 768).unwrap();
    let model = Mutex::new(vec![0; BYTES]);
    write(&slabs, &[(0..BYTES, &[0; BYTES])]);

    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config.clone(), TestRng::deterministic_rng(config.rng_algorithm));
    let cuts = prop::collection::btree_set(0..=BYTES, 2..12);
    let cases = (cuts, any::<u16>(), prop::collection::vec(any::<u8>(), BYTES), 0..BYTES, 1..BYTES);
    let outcome = runner.run(&cases, |(cuts, skipped, fresh, start, length)| {
        let cuts = Vec::from_iter(cuts);
        let ranges = cuts.windows(2).enumerate().filter(|(index, _)| *index == 0 || skipped >> index & 1 == 0);
        let pieces: Vec<_> = ranges.map(|(_, cut)| (cut[0]..cut[1], &fresh[cut[0]..cut[1]])).collect();
        write(&slabs, &pieces);
        let mut model = model.lock().unwrap();
        pieces.iter().for_each(|(range, bytes)| model[range.clone()].copy_from_slice(bytes));
        for range in [0..BYTES, start..BYTES.min(start + length)] {
            prop_assert_eq!(&slabs.read(range.clone()).unwrap(), &model[range]);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn an_upload_of_many_staging_buffers_arrives_whole() {
    const PIECE: usize = (3 << 20) + 5;
    let validated = Validated::new();
    let bytes: Vec<u8> = (0..11 * PIECE).map(|index| (index % 251) as u8).collect();
    let slabs = Slabs::new(&device(&validated), bytes.len(), 7 << 20).unwrap();
    let pieces = (0..).step_by(PIECE).zip(bytes.chunks(PIECE)).map(|(start, piece)| (start..start + PIECE, piece));
    write(&slabs, &pieces.collect::<Vec<_>>());
    assert!(slabs.read(0..bytes.len()).unwrap() == bytes);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn one_changed_byte_on_the_device_names_its_weight() {
    let (validated, samples) = (Validated::new(), Samples::new());
    for tier in TIERS {
        let backend = VulkanBackend::new(&validated.gpu(tier).context, &samples.weights, &POOL).unwrap();
        assert_eq!(backend.first_damaged_weight().unwrap(), None);
        let byte = backend.weights.slabs.read(999..1000).unwrap()[0];
        write(&backend.weights.slabs, &[(999..1000, &[byte ^ 1])]);
        assert_eq!(backend.first_damaged_weight().unwrap().as_ref(), Some(&samples.weights.denses()[0].name));
    }
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn the_validation_layer_notices_a_missing_barrier() {
    let validated = Validated::new();
    let device = device(&validated);
    let [first, second] = [64; 2].map(|bytes| Buffer::on_device(&device, bytes).unwrap());
    let unguarded = Commands::new(&device).unwrap().submit(|recorder| {
        recorder.copy(&first, &second, [[0, 0, 64]]);
        recorder.copy(&second, &first, [[0, 0, 64]]);
    });
    unguarded.unwrap();
    assert!(std::mem::take(&mut *validated.complaints.lock().unwrap()).concat().contains("hazard"));
}
