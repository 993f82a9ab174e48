//! Runs one job at a time: copies its inputs in, submits its dispatches in bounded pieces, and copies its results out.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::context::DeviceContext;
use super::plans::{Key, Lowered, Plans};
use crate::backend::Progress;
use crate::backend::vulkan::api::commands::{Commands, Party, Recorder, Recording};
use crate::backend::vulkan::api::descriptors::Sets;
use crate::backend::vulkan::api::memory::{Buffer, HostBuffer, carve};
use crate::backend::vulkan::api::timestamps::Timestamps;
use crate::backend::vulkan::kernels::dispatch::{Dispatch, Hazards};
use crate::backend::vulkan::kernels::pipelines::Bound;
use crate::backend::vulkan::lower::{Plan, Target, lower};
use crate::backend::vulkan::weights::upload::DeviceWeights;
use crate::graph::{Job, Value};
use crate::pool::Pool;

/// The first submission is this short, so that the device starts while the rest is recorded.
const FIRST_DISPATCHES: usize = 32;
/// Copying less than this is quicker than waking other threads.
const PARALLEL_COPY_BYTES: usize = 2 << 20;

/// Its buffers only grow, so a warm run allocates nothing. After an error it must be dropped.
pub(super) struct Stream {
    /// First, because dropping it waits for the work that uses the rest.
    commands: Commands,
    context: Arc<DeviceContext>,
    arena: Option<Buffer>,
    /// Holds the inputs, and then the results.
    staging: Option<HostBuffer>,
    plans: Plans,
    pub timestamps: Option<Timestamps>,
}

/// Bytes that are copied between the staging buffer, where they lie end to end, and the arena.
struct Transfer {
    start: usize,
    bytes: usize,
}

/// All that a job's commands name.
struct BoundJob<'a> {
    context: &'a DeviceContext,
    weights: &'a DeviceWeights,
    dispatches: &'a [Dispatch],
    sets: &'a Sets,
    set_of_dispatch: &'a [usize],
    arena: &'a Buffer,
    staging: &'a Buffer,
    /// `None` in a later round of a loop.
    inputs: Option<&'a [Transfer]>,
    outputs: &'a [Transfer],
    timestamps: Option<&'a Timestamps>,
}

impl Stream {
    pub fn new(context: &Arc<DeviceContext>, queue: usize) -> Result<Self> {
        let (mut commands, context) = (Commands::new(&context.device)?, context.clone());
        commands.queue = queue;
        Ok(Self { commands, context, arena: None, staging: None, plans: Plans::default(), timestamps: None })
    }

    pub fn run(
        &mut self,
        job: &Job,
        target: &Target,
        pool: &Pool,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<Vec<f32>>> {
        let known = self.plans.take(job, target.forced_tile, target.budget);
        let repeats = known.is_some();
        let lowered = match known {
            Some(known) => known,
            None => Lowered {
                key: Key::new(job, target.forced_tile, target.budget),
                plan: lower(job, target)?,
                set_of_dispatch: None,
                is_recorded: [false; 2],
                handles: self.plans.evict(),
            },
        };
        let (inputs, outputs) = transfers(job, &lowered.plan);
        let total = |transfers: &[Transfer]| transfers.iter().map(|transfer| transfer.bytes).sum::<usize>();
        let replaced = self.reserve(lowered.plan.bytes(), total(&inputs).max(total(&outputs)))?;
        if replaced {
            self.plans.unbind();
        }
        let (arena, staging) = self.arena.as_ref().zip(self.staging.as_mut()).expect("reserved");
        let Lowered { plan, set_of_dispatch, is_recorded, handles, .. } = self.plans.put(lowered);
        if replaced || set_of_dispatch.is_none() {
            let (indices, sets) = bind(&self.context, plan, arena, handles.sets.take())?;
            (*set_of_dispatch, handles.sets, *is_recorded) = (Some(indices), Some(sets), [false; 2]);
        }
        progress(Progress::Allocated);

        let pool_for = |transfers: &[Transfer]| (total(transfers) >= PARALLEL_COPY_BYTES).then_some(pool);
        let turn = pool_for(&inputs).map(|_| self.context.staging_turn.lock());
        staging.write(|bytes| stage(job, plan, bytes, pool_for(&inputs)))?;
        drop(turn);
        progress(Progress::Computing);
        job.in_rounds(|steps| {
            let is_later = steps != job.steps;
            let part = plan.dispatches.partition_point(|dispatch| dispatch.step < steps.start)..plan.dispatches.len();
            let bound = BoundJob {
                context: &self.context,
                weights: target.weights,
                dispatches: &plan.dispatches[part.clone()],
                sets: handles.sets.as_ref().expect("bound"),
                set_of_dispatch: &set_of_dispatch.as_ref().expect("bound")[part],
                arena,
                staging: &staging.buffer,
                inputs: (!is_later).then_some(&inputs),
                outputs: &outputs,
                timestamps: self.timestamps.as_ref().filter(|_| !is_later),
            };
            if (repeats || is_later) && bound.timestamps.is_none() && bound.work() <= target.budget {
                let (recording, is_recorded) =
                    (&mut handles.recordings[usize::from(is_later)], &mut is_recorded[usize::from(is_later)]);
                bound.replay(&mut self.commands, recording, is_recorded, progress)?;
            } else {
                bound.submit_in_pieces(&mut self.commands, progress)?;
            }

            Ok(unstage(job, plan, staging.read()?, pool_for(&outputs)))
        })
    }

    /// Says whether a buffer was replaced.
    fn reserve(&mut self, arena_bytes: usize, staging_bytes: usize) -> Result<bool> {
        let device = &self.context.device;
        // Graphs of one run differ a little in size, and each new buffer costs milliseconds.
        let with_slack = |bytes: usize| (bytes + bytes / 4).min(device.info.limits.allocation_bytes).max(bytes);
        self.arena.take_if(|arena| arena.bytes < arena_bytes);
        self.staging.take_if(|staging| staging.buffer.bytes < staging_bytes);
        let replaces = self.arena.is_none() || self.staging.is_none();
        if self.arena.is_none() {
            self.arena = Some(Buffer::on_device(device, with_slack(arena_bytes))?);
        }
        if self.staging.is_none() {
            self.staging = Some(HostBuffer::new(device, with_slack(staging_bytes))?);
        }
        Ok(replaces)
    }
}

/// The inputs, after the plan's tables, and the outputs.
fn transfers(job: &Job, plan: &Plan) -> (Vec<Transfer>, Vec<Transfer>) {
    let transfer = |value: Value| Transfer {
        start: plan.arena.value(value),
        bytes: job.graph.len(value) * plan.precisions[value.index()].element_bytes(),
    };
    let mut inputs = vec![Transfer { start: plan.arena.bytes, bytes: size_of_val(&plan.tables[..]) }];
    inputs.extend(job.feeds.iter().map(|(value, _)| transfer(*value)));
    (inputs, job.results.iter().copied().map(transfer).collect())
}

fn stage(job: &Job, plan: &Plan, bytes: &mut [u8], pool: Option<&Pool>) {
    let precision = |value: Value| plan.precisions[value.index()];
    let tables: &[u8] = bytemuck::cast_slice(&plan.tables);
    let (head, rest) = bytes.split_at_mut(tables.len());
    head.copy_from_slice(tables);
    let pieces = || job.feeds.iter().flat_map(|(value, pieces)| pieces.iter().map(|&piece| (*value, piece)));
    let spaces = carve(rest, pieces().map(|(value, piece)| piece.len() * precision(value).element_bytes()), 1);
    each(pool, pieces().zip(spaces), |((value, piece), space)| {
        precision(value).encode(piece, job.graph.columns(value), space);
    });
}

fn unstage(job: &Job, plan: &Plan, mut bytes: &[u8], pool: Option<&Pool>) -> Vec<Vec<f32>> {
    let precision = |value: Value| plan.precisions[value.index()];
    let mut results = Vec::from_iter(job.results.iter().map(|&value| Vec::with_capacity(job.graph.len(value))));
    let sources = job.results.iter().map(|&value| {
        (value, bytes.split_off(..job.graph.len(value) * precision(value).element_bytes()).expect("reserved"))
    });
    each(pool, sources.zip(&mut results), |((value, bytes), result)| {
        precision(value).decode(bytes, job.graph.columns(value), result);
    });
    results
}

fn each<T: Send>(pool: Option<&Pool>, items: impl Iterator<Item = T>, task: impl Fn(T) + Sync) {
    match pool {
        None => items.for_each(task),
        Some(pool) => pool.each(items, task),
    }
}

/// Layers reuse the same places in the arena, so hundreds of dispatches share a few sets.
fn bind(context: &DeviceContext, plan: &Plan, arena: &Buffer, spent: Option<Sets>) -> Result<(Vec<usize>, Sets)> {
    let (mut known, mut entries) = (HashMap::new(), Vec::new());
    let indices = plan.dispatches.iter().map(|dispatch| {
        *known.entry(&dispatch.windows).or_insert_with(|| {
            entries.push(dispatch.windows.each_ref().map(|window| arena.binding(window)));
            entries.len() - 1
        })
    });
    Ok((indices.collect(), context.pipelines.arena_layout.sets(&entries, spent)?))
}

impl BoundJob<'_> {
    fn work(&self) -> f64 {
        self.dispatches.iter().map(|dispatch| dispatch.work).sum()
    }

    /// Runs all the dispatches from `recording`, which is made first unless it `is_recorded`.
    fn replay(
        &self,
        commands: &mut Commands,
        recording: &mut Option<Recording>,
        is_recorded: &mut bool,
        progress: &dyn Fn(Progress),
    ) -> Result<()> {
        let all = 0..self.dispatches.len();
        if !*is_recorded {
            let record = |recorder: &Recorder| self.record(recorder, all.clone(), &mut Hazards::default());
            *recording = Some(commands.keep(recording.take(), record)?);
            *is_recorded = true;
        }
        progress(self.submitting(&all));
        let started = Instant::now();
        commands.replay(recording.as_mut().expect("recorded"), || progress(Progress::Waiting))?;
        self.context.budget.observe(self.work(), started.elapsed());
        Ok(())
    }

    fn submit_in_pieces(&self, commands: &mut Commands, progress: &dyn Fn(Progress)) -> Result<()> {
        let (dispatches, budget) = (self.dispatches, &self.context.budget);
        // Timestamps are slow to record, and the device's wait for the next submission would be charged to an op.
        let mut max_dispatches = if self.timestamps.is_some() { usize::MAX } else { FIRST_DISPATCHES };
        let (mut hazards, mut next) = (Hazards::default(), 0);
        // All the work up to the end of each pending submission.
        let (mut work, mut milestones, started) = (0.0, VecDeque::new(), Instant::now());
        while next < dispatches.len() {
            let (first, allowed) = (next, work + budget.work());
            while let Some(dispatch) = dispatches.get(next)
                && (next == first || (next - first < max_dispatches && work + dispatch.work <= allowed))
            {
                work += dispatch.work;
                next += 1;
            }
            max_dispatches = max_dispatches.saturating_mul(4);
            progress(self.submitting(&(first..next)));
            commands.submit(|recorder| self.record(recorder, first..next, &mut hazards))?;
            milestones.push_back(work);

            // One submission stays pending while the next is recorded, so the device never idles.
            let left = usize::from(next < dispatches.len() && !self.context.device.settings.serial);
            while commands.pending() > left {
                commands.wait(commands.pending() - 1)?;
                budget.observe(milestones.pop_front().expect("one for each submission"), started.elapsed());
            }
        }
        Ok(())
    }

    fn submitting(&self, part: &Range<usize>) -> Progress {
        Progress::Submitting {
            first_step: self.dispatches[part.start].step,
            last_step: self.dispatches[part.end - 1].step,
        }
    }

    /// The first part copies the inputs in, and the last copies the outputs out.
    fn record(&self, recorder: &Recorder, part: Range<usize>, hazards: &mut Hazards) {
        let (dispatches, arena, staging) = (self.dispatches, self.arena, self.staging);
        let mark =
            |step: usize| self.timestamps.iter().for_each(|clock| clock.mark(recorder, step - dispatches[0].step));
        if part.start == 0 {
            if let Some(inputs) = self.inputs {
                recorder.copy(staging, arena, staged(inputs).map(|(at, input)| [at, input.start, input.bytes]));
            }
            recorder.hand_over(Party::Copies, Party::Shaders);
            if self.inputs.is_none() || !self.weights.source.caches().is_empty() {
                recorder.hand_over(Party::Shaders, Party::Shaders);
            }
            mark(dispatches[0].step);
        }
        let mut bound = Bound::default();
        for index in part.clone() {
            let dispatch = &dispatches[index];
            let starts_step = index > 0 && dispatch.step != dispatches[index - 1].step;
            if hazards.admit(dispatch) || (starts_step && self.timestamps.is_some()) {
                recorder.hand_over(Party::Shaders, Party::Shaders);
            }
            if starts_step {
                mark(dispatch.step);
            }
            let sets = [
                self.weights.set(dispatch.weight),
                self.sets.sets[self.set_of_dispatch[index]],
                self.weights.set(dispatch.second_weight),
            ];
            self.context.pipelines.record(recorder, &mut bound, dispatch, sets);
        }
        if part.end == dispatches.len() {
            mark(dispatches[part.end - 1].step + 1);
            recorder.hand_over(Party::Shaders, Party::Copies);
            recorder.copy(arena, staging, staged(self.outputs).map(|(at, output)| [output.start, at, output.bytes]));
            recorder.hand_over(Party::Copies, Party::Host);
        }
    }
}

/// Each transfer with its place in the staging buffer.
fn staged(transfers: &[Transfer]) -> impl Iterator<Item = (usize, &Transfer)> {
    transfers.iter().scan(0, |next, transfer| Some((std::mem::replace(next, *next + transfer.bytes), transfer)))
}
