//! The front end against FunASR's, and at its edges.

use super::filterbank::floored_log;
use super::*;
use crate::testing::{clip, data, floats, largest_difference};

#[test]
fn rows_match_funasr() {
    let frames = filterbank(&clip("en"), &Pool::new(2));
    let mut rows = Vec::new();
    Lfr { frames: 7, step: 6 }.append(frames.as_chunks().0, &mut rows);
    Cmvn::built_in().apply(&mut rows);
    let difference = largest_difference(&rows, &floats(&data("expected/en.features.f32")));
    assert!(difference < 1e-3, "{difference}");
}

#[test]
fn only_whole_frames_count() {
    assert_eq!([0, 399, 400, 559, 560].map(whole_frames), [0, 0, 1, 1, 2]);
}

#[test]
fn the_fast_logarithm_and_its_inverse_are_accurate_over_the_whole_range() {
    for bits in (f32::EPSILON.to_bits()..f32::MAX.to_bits()).step_by(9973) {
        let x = f32::from_bits(bits);
        assert!((f64::from(floored_log(x)) - f64::from(x).ln()).abs() < 1e-5, "{x}");
        let log = floored_log(x).min(88.0);
        assert!((f64::from(energy_of_log(log)) / f64::from(log).exp() - 1.0).abs() < 2e-5, "{x}");
    }
    assert_eq!(floored_log(0.0), floored_log(f32::EPSILON));
}

#[test]
fn absurd_samples_give_finite_frames() {
    let samples: Vec<f32> = (0..800).map(|index| if index % 3 == 0 { f32::MAX } else { -1e30 }).collect();
    assert!(filterbank(&samples, &Pool::new(1)).iter().all(|value| value.is_finite()));
}

#[test]
fn a_pair_needs_every_column_and_a_positive_scale() {
    assert!(Cmvn::checked(vec![-1.0; 4], vec![0.5; 4], 4).is_some());
    assert!(Cmvn::checked(vec![0.0], vec![0.5; 4], 4).is_none());
    assert!(Cmvn::checked(vec![-1.0; 4], vec![-8.0; 4], 4).is_none());
    assert!(Cmvn::checked(vec![f32::NAN; 4], vec![0.5; 4], 4).is_none());
}
