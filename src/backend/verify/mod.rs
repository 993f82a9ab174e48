//! Compares a backend with the reference, op by op and then over a whole graph.

mod samples;

use std::cell::RefCell;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

pub(crate) use samples::{Samples, noise};

use super::Backend;
use super::reference::{self, Caches};
use crate::graph::{Activation, Graph, Job, Node, Op, Runner, Value};

/// Errors add up over a graph, but far more slowly than its steps do.
const WHOLE_GRAPH_ALLOWANCE: f32 = 3.0;
/// The largest attention score that the backends' tolerances allow for.
const USUAL_SCORE: f32 = 100.0;
/// However large the scores, a wrong kernel must still stand out.
const MAX_SENSITIVITY: f32 = 10.0;

/// A result that is further from the reference's than rounding explains.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Divergence {
    /// `None` where every op is right by itself, and the whole graph is wrong.
    pub step: Option<usize>,
    pub op: &'static str,
    pub layer: String,
    /// Rows and columns.
    pub input: [usize; 2],
    pub output: [usize; 2],
    /// Relative, in the L2 norm of the worst row; infinite for a NaN.
    pub error: f32,
    pub tolerance: f32,
}

impl fmt::Display for Divergence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { op, layer, input: [rows_in, columns_in], output: [rows, columns], error, tolerance, .. } = self;
        match self.step {
            Some(step) => write!(formatter, "step {step}, {op}")?,
            None => write!(formatter, "the whole graph, up to {op}")?,
        }
        write!(formatter, " in {layer} ({rows_in}×{columns_in} to {rows}×{columns}), ")?;
        write!(formatter, "is off by {error:.1e} where {tolerance:.0e} is allowed")
    }
}

/// A graph with every value as the reference computes it, in the first round if it has a loop.
pub(crate) struct Trace {
    pub graph: Graph,
    values: Vec<Vec<f32>>,
}

/// The reference backend as a model's runner. It keeps the trace of every graph that it has run.
#[derive(Default)]
pub(crate) struct Tracer {
    caches: RefCell<Caches>,
    traces: RefCell<Vec<Trace>>,
}

impl Tracer {
    pub(crate) fn into_traces(self) -> Vec<Trace> {
        self.traces.into_inner()
    }
}

impl Runner for Tracer {
    fn run(&self, job: &Job) -> Result<Vec<Vec<f32>>> {
        let inputs: Vec<_> = job.feeds.iter().map(|(_, pieces)| pieces.concat()).collect();
        let caches = &mut *self.caches.borrow_mut();
        let mut values = Vec::new();
        job.in_rounds(|steps| {
            if values.is_empty() {
                values = reference::trace(job.graph, &inputs, caches);
                self.traces.borrow_mut().push(Trace { graph: job.graph.clone(), values: values.clone() });
            } else {
                reference::trace_again(job.graph, steps, &mut values, caches);
            }
            Ok(job.results.iter().map(|result| values[result.index()].clone()).collect())
        })
    }

    /// As few as any backend has, so that the traces can be compared on all of them.
    fn slots(&self) -> usize {
        1
    }
}

/// Compares graphs in the order that they were traced, since later ones may read what earlier ones cached.
pub(crate) fn compare(traces: &[Trace], backend: &dyn Backend) -> Result<Result<Agreement, Divergence>> {
    let mut total = Agreement::default();
    for trace in traces {
        match trace.compare(backend)? {
            Ok(Agreement { steps, worst_step, whole_graph }) => {
                total.steps += steps;
                total.worst_step = total.worst_step.max(worst_step);
                total.whole_graph = total.whole_graph.max(whole_graph);
            }
            divergence => return Ok(divergence),
        }
    }
    Ok(Ok(total))
}

/// The largest errors of a backend that agrees with the reference.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Agreement {
    pub steps: usize,
    pub worst_step: f32,
    pub whole_graph: f32,
}

impl Trace {
    pub(super) fn value(&self, value: Value) -> &[f32] {
        &self.values[value.index()]
    }

    /// Each op starts from the reference's inputs, so that one fault does not hide behind another.
    fn compare(&self, backend: &dyn Backend) -> Result<Result<Agreement, Divergence>> {
        let graph = &self.graph;
        // Small errors can reorder a head's candidates, so the last rows before it are compared. This
        // comes first, so that the caches are left as the steps write them from the reference's values.
        let before_head = graph.nodes.iter().take_while(|node| !matches!(node.op, Op::Head { .. }));
        // A transducer's choices would likewise change all that follows them.
        let last = before_head.take(graph.repeat.map_or(usize::MAX, |repeat| repeat.first_step));
        let last = last.take_while(|node| !matches!(node.op, Op::Advance { .. })).last();
        let last = last.expect("a graph does not start with its head");
        let mut exposed = graph.clone();
        (exposed.outputs, exposed.repeat) = (vec![last.output], None);
        let inputs = graph.inputs.iter().map(|&input| vec![self.value(input)]).collect();
        let found = backend.run(&Job::whole(&exposed, inputs), &|_| {})?.remove(0);
        let whole_graph = worst_row_error(&found, self.value(last.output), None, found.len());

        let (mut worst_step, mut loosest) = (0f32, 0f32);
        for (step, node) in graph.nodes.iter().enumerate() {
            let found = backend.run(&Job::step(graph, step, |value| self.value(value)), &|_| {})?.remove(0);
            let (error, tolerance) = (self.step_error(node, &found), backend.tolerance(graph, step));
            let allowed = tolerance * self.sensitivity(node);
            if error > allowed {
                return Ok(Err(self.divergence(Some(step), node, error, allowed)));
            }
            (worst_step, loosest) = (worst_step.max(error), loosest.max(tolerance));
        }

        let tolerance = WHOLE_GRAPH_ALLOWANCE * loosest;
        Ok(if whole_graph > tolerance {
            Err(self.divergence(None, last, whole_graph, tolerance))
        } else {
            Ok(Agreement { steps: graph.nodes.len(), worst_step, whole_graph })
        })
    }

    fn divergence(&self, step: Option<usize>, node: &Node, error: f32, tolerance: f32) -> Divergence {
        let [input, output] =
            [node.input, node.output].map(|value| [self.graph.rows(value), self.graph.columns(value)]);
        Divergence { step, op: node.op.name(), layer: node.layer.to_string(), input, output, error, tolerance }
    }

    /// How many times the usual error rounding may cause. The softmax multiplies a score's relative error by the
    /// score, and a trained wav2vec2's last layer has scores in the thousands.
    fn sensitivity(&self, node: &Node) -> f32 {
        let Op::Attention { heads, .. } = node.op else { return 1.0 };
        let width = self.graph.columns(node.output);
        let rows = self.value(node.input).chunks(3 * width);
        let longest = |start: usize| {
            let squares = rows.clone().map(|row| row[start..][..width / heads].iter().map(|x| x * x).sum::<f32>());
            squares.fold(0.0, f32::max).sqrt()
        };
        let products = (0..width).step_by(width / heads).map(|start| longest(start) * longest(width + start));
        (products.fold(0.0, f32::max) / ((width / heads) as f32).sqrt() / USUAL_SCORE).clamp(1.0, MAX_SENSITIVITY)
    }

    fn step_error(&self, node: &Node, found: &[f32]) -> f32 {
        let (expected, columns) = (self.value(node.output), self.graph.columns(node.output));
        let Op::Head { dense, mask, .. } = node.op else {
            return worst_row_error(found, expected, node.overwrites().map(|value| self.value(value)), columns);
        };
        let weights = self.graph.weights();
        let rows: Vec<_> = self.value(node.input).chunks(self.graph.columns(node.input)).collect();
        let logits = reference::linear(&rows, weights.dense(dense), Activation::None);
        let rows = logits.chunks(weights.dense(dense).outputs).zip(found.chunks(columns).zip(expected.chunks(columns)));
        let errors = rows.enumerate().map(|(row, (logits, (found, expected)))| {
            let allowed = |token: usize| {
                mask.is_none_or(|mask| reference::allows(weights, mask, self.value(mask.forbidden)[row], token))
            };
            candidates_error(found.as_chunks().0, expected.as_chunks().0, logits, allowed)
        });
        errors.fold(0.0, f32::max)
    }
}

fn or_infinite(error: f64) -> f32 {
    if error.is_nan() { f32::INFINITY } else { error as f32 }
}

/// Relative to what the op adds to its `residual`, which can be far larger than that and would hide a fault.
fn worst_row_error(found: &[f32], expected: &[f32], residual: Option<&[f32]>, columns: usize) -> f32 {
    // Adding to the residual rounds by a share of the sum, however small the addend.
    const SHARE_OF_SUM: f64 = 1e-2;
    let squares = |term: &dyn Fn(usize) -> f64| -> Vec<f64> {
        let rows = (0..expected.len()).step_by(columns);
        rows.map(|start| (start..start + columns).map(|index| term(index).powi(2)).sum()).collect()
    };
    let errors = squares(&|index| f64::from(found[index]) - f64::from(expected[index]));
    let sizes = squares(&|index| {
        let sum = f64::from(expected[index]);
        (sum - residual.map_or(0.0, |residual| residual[index].into())).abs().max(SHARE_OF_SUM * sum.abs())
    });
    let typical = (sizes.iter().sum::<f64>() / sizes.len() as f64).max(f64::MIN_POSITIVE);
    errors.iter().zip(sizes).map(|(error, size)| or_infinite((error / size.max(typical)).sqrt())).fold(0.0, f32::max)
}

/// Tokens that nearly tie may swap places, so each is judged by its log-probability, relative to the logits' size.
fn candidates_error(found: &[[f32; 2]], expected: &[[f32; 2]], logits: &[f32], allowed: impl Fn(usize) -> bool) -> f32 {
    let truth = reference::log_softmax(logits);
    let size = logits.iter().fold(1f32, |size, logit| size.max(logit.abs()));
    let errors = found.iter().zip(expected).enumerate().map(|(rank, (&[token, claimed], &[_, expected]))| {
        let is_new = found[..rank].iter().all(|&[earlier, _]| earlier != token);
        match truth.get(token as usize) {
            _ if expected == f32::NEG_INFINITY && claimed == expected => 0.0,
            Some(&actual) if is_new && allowed(token as usize) => {
                or_infinite((((claimed - actual).abs() + (actual - expected).abs()) / size).into())
            }
            _ => f32::INFINITY,
        }
    });
    errors.fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cpu;
    use crate::testing::POOL;

    #[test]
    fn every_kernel_set_of_this_cpu_agrees_with_the_reference() {
        let samples = Samples::new();
        for kernel_set in cpu::kernel_sets() {
            let backend = cpu::load(&samples.weights, kernel_set, &POOL).unwrap();
            assert_eq!(samples.first_divergence(&*backend).unwrap(), None, "{kernel_set}");
            assert_eq!(backend.first_damaged_weight().unwrap(), None);
        }
    }

    #[test]
    fn a_large_residual_hides_neither_a_wrong_branch_nor_a_nan() {
        let (residual, expected) = ([1e4; 4], [10_200.0; 4]);
        assert_eq!(worst_row_error(&expected, &expected, Some(&residual), 2), 0.0);
        assert!(worst_row_error(&[10_200.0, 10_200.0, 10_200.0, 10_220.0], &expected, Some(&residual), 2) > 0.07);
        assert_eq!(worst_row_error(&[f32::NAN, 10_200.0, 10_200.0, 10_200.0], &expected, None, 2), f32::INFINITY);
    }

    #[test]
    fn candidates_may_swap_only_when_they_tie() {
        let logits = [1.0, 1.0, -3.0];
        let [best, _, worst] = reference::log_softmax(&logits)[..] else { panic!() };
        let error = |found: [[f32; 2]; 2]| candidates_error(&found, &[[0.0, best], [1.0, best]], &logits, |_| true);
        assert_eq!(error([[1.0, best], [0.0, best]]), 0.0);
        assert!(error([[0.0, best], [2.0, worst]]) > 1.0 && error([[0.0, best], [2.0, best]]) > 1.0);
        assert_eq!(error([[0.0, best], [0.0, best]]), f32::INFINITY);
    }
}
