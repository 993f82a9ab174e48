//! `sensevox bench`: the model's speed once warm, and where its time goes.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use sensevox::settings::Settings;
use sensevox::{Benchmark, OpTime, VadModel};
use serde::Serialize;

use super::setup::opener;
use crate::args::BenchArgs;
use crate::log::Log;

/// Long enough for a GPU to raise its clocks, and for its submissions to grow to their full size.
const WARM_UP: Duration = Duration::from_millis(500);
const MEASURING: Duration = Duration::from_secs(1);
const MIN_RUNS: usize = 3;

#[derive(Serialize)]
struct Report {
    model: &'static str,
    backend: String,
    seconds: f64,
    batch: usize,
    runs: usize,
    median_ms: f64,
    min_ms: f64,
    max_ms: f64,
    /// Seconds of audio a second.
    realtime: f64,
    tflops: f64,
    ops: Vec<OpRow>,
}

#[derive(Serialize)]
struct OpRow {
    op: &'static str,
    /// Inputs and outputs of a matmul.
    shape: Option<(usize, usize)>,
    count: usize,
    ms: f64,
    tflops: f64,
}

pub fn run(args: &BenchArgs, mut settings: Settings, log: &Log) -> Result<()> {
    settings.options.ids = true;
    if settings.models.model.is_none() && settings.options.languages.is_empty() {
        // A benchmark has no speech to choose a model by.
        settings.options.languages = vec!["en".into()];
    }
    let transcriber = opener(&settings, log).vad(VadModel::Energy).open(&settings.config, &settings.options)?;
    let benchmark = transcriber.benchmark(args.seconds, args.batch)?;
    let benchmark = args.tokens.into_iter().fold(benchmark, Benchmark::tokens);
    repeat(&benchmark, 1, WARM_UP)?;
    let mut times = match args.runs {
        Some(runs) => repeat(&benchmark, runs, Duration::ZERO)?,
        None => repeat(&benchmark, MIN_RUNS, MEASURING)?,
    };
    times.sort();
    let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2;
    let ops = benchmark.profile()?;
    let row = |op: &OpTime| OpRow {
        op: op.op,
        shape: op.shape,
        count: op.count,
        ms: millis(op.time),
        tflops: tflops(op.flops, op.time),
    };
    let report = Report {
        model: transcriber.family(),
        backend: transcriber.ready()?.to_string(),
        seconds: args.seconds,
        batch: args.batch,
        runs: times.len(),
        median_ms: millis(median),
        min_ms: millis(times[0]),
        max_ms: millis(times[times.len() - 1]),
        realtime: args.seconds * args.batch as f64 / median.as_secs_f64(),
        tflops: tflops(ops.iter().map(|op| op.flops).sum(), median),
        ops: ops.iter().map(row).collect(),
    };
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?,
        false => print_table(&report, &mut io::stdout())?,
    }
    super::release(transcriber, log);
    Ok(())
}

fn repeat(benchmark: &Benchmark, min: usize, at_least: Duration) -> Result<Vec<Duration>> {
    let (mut times, mut total) = (Vec::new(), Duration::ZERO);
    while times.len() < min || total < at_least {
        let time = benchmark.run()?;
        times.push(time);
        total += time;
    }
    Ok(times)
}

fn print_table(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let Report { model, backend, seconds, batch, runs, median_ms, min_ms, max_ms, realtime, tflops, .. } = report;
    writeln!(out, "{model} on {backend}, {batch} × {seconds} s")?;
    writeln!(out, "median {median_ms:.2} ms ({min_ms:.2} to {max_ms:.2} in {runs} runs)")?;
    writeln!(out, "{realtime:.1}× real time, {tflops:.3} TFLOP/s\n")?;
    writeln!(out, "{:<13} {:<14} {:>6} {:>10} {:>6} {:>9}", "op", "shape", "count", "ms", "share", "TFLOP/s")?;
    let total: f64 = report.ops.iter().map(|row| row.ms).sum();
    for OpRow { op, shape, count, ms, tflops } in &report.ops {
        let shape = shape.map(|(inputs, outputs)| format!("{inputs} → {outputs}")).unwrap_or_default();
        writeln!(out, "{op:<13} {shape:<14} {count:>6} {ms:>10.3} {:>5.1}% {tflops:>9.3}", 100.0 * ms / total)?;
    }
    writeln!(out, "{:<35} {total:>10.3}", "all, one graph at a time")
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn tflops(flops: f64, time: Duration) -> f64 {
    if time.is_zero() { 0.0 } else { flops / time.as_secs_f64() / 1e12 }
}
