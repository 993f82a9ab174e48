//! Subtly wrong shaders, as a faulty driver might compile them. Each must be named and never used.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Sabotage, TIERS, Validated};
use crate::backend::vulkan::cache::SelfTestCache;
use crate::backend::vulkan::kernels::set::Kernels;
use crate::backend::vulkan::{Gpu, Settings, Tier};
use crate::diagnosis::backends::{Checker, Target};
use crate::testing::POOL;

/// A shader, a piece of its source, what replaces that piece, and the op that goes wrong first.
struct Mutant(&'static str, &'static str, &'static str, &'static str);

const MUTANTS: [Mutant; 39] = [
    Mutant("layer_norm", "i < TEAM / 16;", "i < TEAM / 16 - 1;", "linear"),
    Mutant("gemm", "(q, QUADS / SPLIT_K,", "(q, QUADS / SPLIT_K - 1,", "linear"),
    Mutant("coop_gemm", "own_k() < depth)", "own_k() + 8 < depth)", "linear"),
    Mutant("coop_gemm", "#define CHUNKS STEPS", "#define CHUNKS STEPS\n#define epsilon 0.1", "linear"),
    Mutant(
        "coop_expanded_gemm",
        "slice < SLICES; slice++) multiply(",
        "slice < SLICES - 1; slice++) multiply(",
        "linear",
    ),
    Mutant("coop_expanded_gemm", "first_k + 2 * SPAN", "first_k + SPAN", "linear"),
    Mutant("coop_expand", "(depth - 1) / 16 * 16", "(depth - 17) / 16 * 16", "linear"),
    Mutant("coop_expand", "16 * run >= depth", "16 * run >= depth + 16", "linear"),
    Mutant("dot_gemm", "16 * own_line() < depth", "16 * own_line() + 32 < depth", "linear"),
    Mutant("quantize", "bytes.z << 8 | bytes.y << 16", "bytes.y << 8 | bytes.z << 16", "linear"),
    Mutant("attention", "uvec4(segment.y))", "uvec4(segment.y + 1))", "attention"),
    Mutant("coop_attention", "thread() <= (segment.y - 1)", "thread() < (segment.y - 1)", "attention"),
    Mutant("coop_attention", "totals[d][i] *= shrink;", "", "attention"),
    Mutant("fsmn", "float(tap + t < taps)", "float(tap + t + 1 < taps)", "fsmn"),
    Mutant("positions", "float(row + 1)", "float(segment.x + row + 1)", "positions"),
    Mutant("copy", "source.offset + group * columns", "source.offset + group * (columns - 4)", "group_conv"),
    Mutant("channel_norm", "squares / float(rows)", "squares / float(rows - 1)", "channel_norm"),
    Mutant("top_k", "span = THREADS / 2", "span = THREADS / 4", "head"),
    Mutant("top_k", "gl_LocalInvocationIndex < parts", "gl_LocalInvocationIndex + 1 < parts", "head"),
    Mutant("gemv", "first_k += SPAN)", "first_k += 2 * SPAN)", "linear"),
    Mutant("gemv", "if (held_column(i) < depth) squares", "squares", "linear"),
    Mutant("cache_write", "? peak /", "? 1.01 * peak /", "kv_attention"),
    Mutant("kv_attention", "weight = key < count ?", "weight = key + 1 < max(count, 2) ?", "kv_attention"),
    Mutant("gemm", "patch_of(left_row(i));", "patch_of(left_row(i)) & ~uvec2(0, 1);", "conv2d"),
    Mutant("affine", "if (column < source_columns)", "if (column + 4 < source_columns)", "affine"),
    Mutant("gate", "sum / float(segment.y)", "sum / float(segment.y + 1)", "gate"),
    Mutant("statistics", "max(segment.y - 1, 1)", "segment.y", "statistics"),
    Mutant("sinusoids", "table[column / 2 + 1]", "table[column / 2]", "sinusoids"),
    Mutant("embedding", "line[column % 16 / 4]", "line[column % 8 / 4]", "embedding"),
    Mutant("position_scores", "quad < QUADS;", "quad < QUADS - 1;", "attention"),
    Mutant("coop_position_scores", "M - 1 - row % M", "M - row % M", "attention"),
    Mutant("coop_attention", "side - M) * side", "side - 64) * side", "attention"),
    Mutant("depthwise", "when < run.source_rows", "when + 1 < run.source_rows", "depthwise"),
    Mutant("gated_depthwise", "float(tap + t < time_taps)", "float(tap + t + 1 < time_taps)", "depthwise"),
    Mutant("stem", "(source_bins + 1) / 2", "source_bins / 2", "depthwise"),
    Mutant("lstm_cell", "switch_column] == 0.0", "switch_column] == 2.0", "lstm_cell"),
    Mutant("max_pool", "if (of_magnitudes) x = abs(x);", "", "max_pool"),
    Mutant("lstm", "direction == 0 ? done", "direction < 2 ? done", "lstm"),
    Mutant("advance", "uint(symbols) + 1 >= max_symbols", "uint(symbols) >= max_symbols", "advance"),
];

impl Mutant {
    fn tier(&self) -> Tier {
        match self.0 {
            shader if shader.starts_with("coop_") => Tier::Coopmat,
            "dot_gemm" | "quantize" => Tier::Dot,
            _ => Tier::Portable,
        }
    }

    fn sabotage(&self) -> Sabotage {
        let Self(shader, right, wrong, _) = *self;
        let source = std::fs::read_to_string(shaders().join(shader).with_extension("comp")).unwrap();
        assert!(source.contains(right), "{shader} no longer holds {right}");
        Sabotage {
            shaders: [(shader, compile(&source.replacen(right, wrong, 1), self.tier()))].into(),
            ..Sabotage::default()
        }
    }
}

pub(super) fn compile(source: &str, tier: Tier) -> Vec<u8> {
    let file = tempfile::Builder::new().suffix(".comp").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let target = if tier == Tier::Coopmat { "--target-env=vulkan1.3" } else { "--target-env=vulkan1.1" };
    let compiled =
        Command::new("glslc").args([target, "-o", "-", "-I"]).args([&shaders(), file.path()]).output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    compiled.stdout
}

pub(super) fn shaders() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders")
}

fn open(validated: &Validated, settings: &Settings) -> (anyhow::Result<Tier>, String) {
    let warnings = RefCell::new(String::new());
    let gpu =
        Gpu::open(&validated.driver, validated.info().index, settings, &|text| warnings.borrow_mut().push_str(&text));
    (gpu.map(|gpu| gpu.tier()), warnings.into_inner())
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn every_shader_has_a_wrong_version() {
    let validated = Validated::new();
    let mut specs = TIERS.into_iter().flat_map(|tier| Kernels::new(validated.info(), tier).specs());
    assert!(specs.all(|spec| MUTANTS.iter().any(|mutant| mutant.0 == spec.shader.name)));
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer and glslc"]
fn a_failed_tier_gives_way_to_the_next_until_it_is_asked_for() {
    let (validated, folder) = (Validated::new(), tempfile::tempdir().unwrap());
    let auto =
        |sabotage: Sabotage| Settings { cache: Some(folder.path().into()), avoid_crashed: true, ..sabotage.settings() };
    let (tier, warning) = open(&validated, &auto(MUTANTS[2].sabotage()));
    assert!(tier.unwrap() == Tier::Portable && warning.contains("failed the self-test"), "{warning}");

    let sound = auto(Sabotage::default());
    let (tier, warning) = open(&validated, &sound);
    assert!(tier.unwrap() == Tier::Portable && warning.contains("`backend = vulkan` `kernels = coopmat`"), "{warning}");
    assert!(!sound.sabotage.calls.lock().unwrap().contains(&"vkQueueSubmit"), "a pass is remembered too");

    assert_eq!(open(&validated, &Settings { avoid_crashed: false, ..sound.clone() }).0.unwrap(), Tier::Coopmat);
    assert_eq!(open(&validated, &sound).0.unwrap(), Tier::Coopmat);
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices, and the validation layer"]
fn a_crash_in_the_self_test_is_avoided_and_a_damaged_cache_is_rebuilt() {
    let (validated, folder) = (Validated::new(), tempfile::tempdir().unwrap());
    let auto = Settings { cache: Some(folder.path().into()), avoid_crashed: true, ..Sabotage::default().settings() };
    let cache = |tier| SelfTestCache::new(Some(folder.path()), validated.info(), tier);
    cache(Tier::Coopmat).trial().begin();
    let (tier, warning) = open(&validated, &auto);
    assert!(
        tier.unwrap() == Tier::Portable && warning.contains("crashed") && warning.contains("try again"),
        "{warning}"
    );

    let mut files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|path| path.extension().unwrap() == "pipelines").unwrap();
    let whole = std::fs::read(&file).unwrap();
    for damaged in [&whole[..whole.len() - 1], b"", &vec![0; whole.len()]] {
        std::fs::write(&file, damaged).unwrap();
        assert_eq!(cache(Tier::Portable).passed(), None);
    }
    assert_eq!(open(&validated, &auto).0.unwrap(), Tier::Portable);
    assert!(cache(Tier::Portable).passed().is_some());
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a Vulkan driver with cooperative matrices, the validation layer and glslc"]
    fn each_wrong_shader_is_named_and_its_tier_refused() {
        let validated = Validated::new();
        for mutant in &MUTANTS {
            let settings = Settings { tier: Some(mutant.tier()), ..mutant.sabotage().settings() };
            let refusal = format!("{:#}", open(&validated, &settings).0.expect_err(mutant.0));
            assert!(
                refusal.contains("self-test") && refusal.contains(&format!(", {} in ", mutant.3)),
                "{}: {refusal}",
                mutant.0
            );
            let (driver, info) = (validated.driver.clone(), Box::new(validated.info().clone()));
            let target = Target::Gpu { driver, info, tier: mutant.tier(), settings };
            let findings = Checker::new(None, &POOL).check(&target, &|_| {});
            assert!(findings[0].is_fault() && findings[0].divergence.as_ref().unwrap().op == mutant.3, "{findings:?}");
        }
    }
}
