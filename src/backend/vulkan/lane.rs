//! Runs one job at a time: copies its inputs in, submits its dispatches in bounded pieces, and copies its results out.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::commands::{Commands, Party, Recorder};
use super::descriptors::Sets;
use super::device::Device;
use super::dispatch::{Dispatch, Hazards};
use super::lower::Plan;
use super::memory::{Buffer, HostBuffer, carve};
use super::pipelines::Bound;
use super::resident::Resident;
use super::stopwatch::Stopwatch;
use crate::backend::{Job, Progress};
use crate::graph::Value;

/// The first submission is this short, so that the device starts while the rest is recorded.
const FIRST_DISPATCHES: usize = 32;
/// Copying less than this is quicker than waking other threads.
const PARALLEL_COPY_BYTES: usize = 2 << 20;

/// Its buffers only grow, so a warm run allocates nothing. After an error it must be dropped.
pub(super) struct Lane {
    /// First, because dropping it waits for the work that uses the rest.
    commands: Commands,
    device: Arc<Device>,
    arena: Option<Buffer>,
    /// Holds the inputs, and then the results.
    staging: Option<HostBuffer>,
    sets: Option<Sets>,
    pub stopwatch: Option<Stopwatch>,
}

/// Bytes that are copied between the staging buffer, where they lie end to end, and the arena.
struct Transfer {
    start: usize,
    bytes: usize,
}

impl Lane {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let commands = Commands::new(device)?;
        Ok(Self { commands, device: device.clone(), arena: None, staging: None, sets: None, stopwatch: None })
    }

    pub fn run(
        &mut self,
        model: &Resident,
        job: &Job,
        plan: &Plan,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<Vec<f32>>> {
        let form = |value: Value| plan.forms[value.index()];
        let transfer = |value| Transfer {
            start: plan.arena.value(value),
            bytes: job.graph.len(value) * form(value).element_bytes(),
        };
        let tables: &[u8] = bytemuck::cast_slice(&plan.tables);
        let mut inputs = vec![Transfer { start: plan.arena.bytes, bytes: tables.len() }];
        inputs.extend(job.feeds.iter().map(|(value, _)| transfer(*value)));
        let outputs: Vec<_> = job.results.iter().copied().map(transfer).collect();
        let total = |transfers: &[Transfer]| transfers.iter().map(|transfer| transfer.bytes).sum::<usize>();

        self.reserve(plan.bytes(), total(&inputs).max(total(&outputs)))?;
        let set_of_dispatch = self.bind(model, plan)?;
        progress(Progress::Allocated);

        self.staging.as_mut().expect("reserved").write(|bytes| {
            let (head, rest) = bytes.split_at_mut(tables.len());
            head.copy_from_slice(tables);
            let pieces = || job.feeds.iter().flat_map(|(value, pieces)| pieces.iter().map(|&piece| (*value, piece)));
            let spaces = carve(rest, pieces().map(|(value, piece)| piece.len() * form(value).element_bytes()), 1);
            let copy = |((value, piece), space)| form(value).encode(piece, job.graph.columns(value), space);
            match total(&inputs) {
                ..PARALLEL_COPY_BYTES => pieces().zip(spaces).for_each(copy),
                _ => model.pool.each(pieces().zip(spaces), copy),
            }
        })?;
        progress(Progress::Computing);
        self.compute(model, &plan.dispatches, &set_of_dispatch, [&inputs, &outputs], progress)?;

        let mut bytes = self.staging.as_mut().expect("reserved").read()?;
        let results = job.results.iter().zip(&outputs).map(|(&value, output)| {
            form(value).decode(bytes.split_off(..output.bytes).expect("reserved"), job.graph.columns(value))
        });
        Ok(results.collect())
    }

    fn reserve(&mut self, arena_bytes: usize, staging_bytes: usize) -> Result<()> {
        // Graphs of one run differ a little in size, and each new buffer costs milliseconds.
        let roomy = |bytes: usize| (bytes + bytes / 4).min(self.device.info.limits.allocation_bytes).max(bytes);
        self.arena.take_if(|arena| arena.bytes < arena_bytes);
        self.staging.take_if(|staging| staging.buffer.bytes < staging_bytes);
        if self.arena.is_none() {
            self.arena = Some(Buffer::on_device(&self.device, roomy(arena_bytes))?);
        }
        if self.staging.is_none() {
            self.staging = Some(HostBuffer::new(&self.device, roomy(staging_bytes))?);
        }
        Ok(())
    }

    /// Layers reuse the same places in the arena, so hundreds of dispatches share a few sets.
    fn bind(&mut self, model: &Resident, plan: &Plan) -> Result<Vec<usize>> {
        let arena = self.arena.as_ref().expect("reserved");
        let (mut known, mut entries) = (HashMap::new(), Vec::new());
        let indices = plan.dispatches.iter().map(|dispatch| {
            *known.entry(&dispatch.windows).or_insert_with(|| {
                entries.push(dispatch.windows.each_ref().map(|window| arena.binding(window)));
                entries.len() - 1
            })
        });
        let indices = indices.collect();
        self.sets = Some(model.gpu.pipelines.arena_layout.sets(&entries, self.sets.take())?);
        Ok(indices)
    }

    fn compute(
        &mut self,
        model: &Resident,
        dispatches: &[Dispatch],
        set_of_dispatch: &[usize],
        [inputs, outputs]: [&[Transfer]; 2],
        progress: &dyn Fn(Progress),
    ) -> Result<()> {
        let (Some(arena), Some(staging), Some(sets)) = (&self.arena, &self.staging, &self.sets) else {
            unreachable!("reserved and bound")
        };
        let (pace, first_step) = (&model.gpu.pace, dispatches[0].step);
        let mark = |recorder: &Recorder, step: usize| {
            self.stopwatch.iter().for_each(|watch| watch.mark(recorder, step - first_step))
        };
        // Timestamps are slow to record, and the device's wait for the next submission would be charged to an op.
        let mut most_dispatches = if self.stopwatch.is_some() { usize::MAX } else { FIRST_DISPATCHES };
        let (mut hazards, mut next) = (Hazards::default(), 0);
        // All the work up to the end of each pending submission.
        let (mut work, mut milestones, started) = (0.0, VecDeque::new(), Instant::now());
        while next < dispatches.len() {
            let (first, allowed) = (next, work + pace.budget());
            while let Some(dispatch) = dispatches.get(next)
                && (next == first || (next - first < most_dispatches && work + dispatch.work <= allowed))
            {
                work += dispatch.work;
                next += 1;
            }
            most_dispatches = most_dispatches.saturating_mul(4);
            progress(Progress::Submitting { first_step: dispatches[first].step, last_step: dispatches[next - 1].step });
            self.commands.submit(|recorder| {
                if first == 0 {
                    staged(inputs).for_each(|(at, input)| {
                        recorder.copy((&staging.buffer, at), (arena, input.start), input.bytes)
                    });
                    recorder.hand_over(Party::Copies, Party::Shaders);
                    mark(recorder, first_step);
                }
                let mut bound = Bound::default();
                for (index, dispatch) in dispatches.iter().enumerate().take(next).skip(first) {
                    let starts_step = index > 0 && dispatch.step != dispatches[index - 1].step;
                    if hazards.admit(dispatch) || (starts_step && self.stopwatch.is_some()) {
                        recorder.hand_over(Party::Shaders, Party::Shaders);
                    }
                    if starts_step {
                        mark(recorder, dispatch.step);
                    }
                    let sets = [model.store.set(dispatch.weight), sets.sets[set_of_dispatch[index]]];
                    model.gpu.pipelines.record(recorder, &mut bound, dispatch, sets);
                }
                if next == dispatches.len() {
                    mark(recorder, dispatches[next - 1].step + 1);
                    recorder.hand_over(Party::Shaders, Party::Copies);
                    staged(outputs).for_each(|(at, output)| {
                        recorder.copy((arena, output.start), (&staging.buffer, at), output.bytes)
                    });
                    recorder.hand_over(Party::Copies, Party::Host);
                }
            })?;
            milestones.push_back(work);

            // One submission stays pending while the next is recorded, so the device never idles.
            let left = usize::from(next < dispatches.len() && !self.device.settings.serial);
            while self.commands.pending() > left {
                self.commands.wait(self.commands.pending() - 1)?;
                pace.observe(milestones.pop_front().expect("one for each submission"), started.elapsed());
            }
        }
        Ok(())
    }
}

/// Each transfer with its place in the staging buffer.
fn staged(transfers: &[Transfer]) -> impl Iterator<Item = (usize, &Transfer)> {
    transfers.iter().scan(0, |next, transfer| Some((std::mem::replace(next, *next + transfer.bytes), transfer)))
}
