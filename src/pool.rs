//! Threads that help their callers with short parallel loops.
//!
//! A graph is hundreds of loops of some tens of microseconds each, so a caller works on its own loop and helpers spin
//! briefly between loops before they sleep. Helpers stand down as callers arrive: one short clip gets every thread,
//! while many segments run side by side on one thread each. Between loops, helpers work ahead on spawned tasks.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, bounded};
use crossbeam::queue::SegQueue;
use crossbeam::utils::Backoff;

const SPIN_BEFORE_SLEEP: Duration = Duration::from_micros(200);
/// Each holds its memory until all are done.
const MAX_BATCH_TASKS: usize = 16;

thread_local! {
    /// A loop inside a task runs on the task's own thread.
    static IN_TASK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Pool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    threads: usize,
    callers: AtomicUsize,
    loops: RwLock<Vec<Arc<Loop>>>,
    spawned: SegQueue<Box<dyn FnOnce() + Send>>,
    /// Counts the loops ever opened, and the tasks ever spawned.
    opened: AtomicUsize,
    sleepers: AtomicUsize,
    closed: Mutex<bool>,
    wake: Condvar,
}

struct Loop {
    /// Valid only until `finished` reaches `count`.
    task: *const (dyn Fn(usize) + Sync),
    count: usize,
    next: AtomicUsize,
    finished: AtomicUsize,
    panicked: AtomicBool,
}

// SAFETY: `task` points at a `Sync` closure, and the other fields are plain or atomic.
unsafe impl Send for Loop {}
// SAFETY: as above.
unsafe impl Sync for Loop {}

/// The result of a task that runs while its caller does other things.
pub(crate) struct Spawned<T> {
    shared: Arc<Shared>,
    result: Receiver<std::thread::Result<T>>,
}

impl<T> Spawned<T> {
    pub(crate) fn is_done(&self) -> bool {
        !self.result.is_empty()
    }

    /// Runs waiting tasks meanwhile, so it ends even if no helper is free.
    pub(crate) fn join(self) -> T {
        while !self.is_done() && self.shared.run_spawned() {}
        self.result.recv().expect("a task always answers").unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// Counts its holder as a busy thread.
pub(crate) struct Slot<'a>(Option<&'a Shared>);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        if let Some(shared) = self.0 {
            shared.callers.fetch_sub(1, SeqCst);
        }
    }
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        let shared = Arc::new(Shared { threads, ..Shared::default() });
        for rank in 1..threads {
            let shared = shared.clone();
            // Callers finish their own loops, so a helper that cannot start costs only speed.
            let _ = std::thread::Builder::new().name(format!("cpu-{rank}")).spawn(move || shared.help(rank));
        }
        Self(shared)
    }

    pub(crate) fn threads(&self) -> usize {
        self.0.threads
    }

    pub(crate) fn claim_slot(&self) -> Slot<'_> {
        // A task's thread is counted already; counting it again would send the other helpers away from its loop.
        if IN_TASK.get() {
            return Slot(None);
        }
        self.0.callers.fetch_add(1, SeqCst);
        Slot(Some(&self.0))
    }

    /// How many threads a loop opened now could count on, the caller included.
    pub(crate) fn available(&self) -> usize {
        if IN_TASK.get() { 1 } else { self.0.threads.div_ceil(self.0.callers.load(SeqCst).max(1)) }
    }

    /// How many long, equal tasks to gather for one loop. One more than the free threads would double its time.
    pub(crate) fn batch_tasks(&self) -> usize {
        (self.0.threads + 1).saturating_sub(self.0.callers.load(SeqCst).max(1)).clamp(1, MAX_BATCH_TASKS)
    }

    pub(crate) fn each<T: Send>(&self, items: impl IntoIterator<Item = T>, task: impl Fn(T) + Sync) {
        if self.available() == 1 {
            return items.into_iter().for_each(task);
        }
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        let run = |index: usize| task(items[index].lock().unwrap().take().expect("an index is claimed once"));
        match items.len() {
            0 => {}
            1 => run(0),
            count => self.0.share(count, &run),
        }
    }

    pub(crate) fn spawn<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> Spawned<T> {
        let (sender, result) = bounded(1);
        self.0.spawned.push(Box::new(move || _ = sender.send(catch_unwind(AssertUnwindSafe(task)))));
        self.0.announce(Condvar::notify_one);
        Spawned { shared: self.0.clone(), result }
    }

    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
        self.each(items.into_iter().zip(&mut results), |(item, result)| *result = Some(task(item)));
        results.into_iter().flatten().collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        *self.0.closed.lock().unwrap() = true;
        self.0.wake.notify_all();
    }
}

impl Shared {
    fn share(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        // SAFETY: only the lifetime changes, and this function outlasts every call of the task.
        let task: &'static (dyn Fn(usize) + Sync) = unsafe { std::mem::transmute(task) };
        let own = Arc::new(Loop { task, count, next: 0.into(), finished: 0.into(), panicked: false.into() });
        self.loops.write().unwrap().push(own.clone());
        self.announce(Condvar::notify_all);
        own.work();
        let backoff = Backoff::new();
        while own.finished.load(SeqCst) < count {
            backoff.snooze();
        }
        self.loops.write().unwrap().retain(|other| !Arc::ptr_eq(other, &own));
        assert!(!own.panicked.load(SeqCst), "a parallel task panicked");
    }

    fn announce(&self, notify: fn(&Condvar)) {
        self.opened.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            drop(self.closed.lock());
            notify(&self.wake);
        }
    }

    /// Runs the oldest, and says whether there was one.
    fn run_spawned(&self) -> bool {
        let Some(task) = self.spawned.pop() else { return false };
        let was_in_task = IN_TASK.replace(true);
        task();
        IN_TASK.set(was_in_task);
        true
    }

    fn help(&self, rank: usize) {
        loop {
            let seen = self.opened.load(SeqCst);
            let wanted = rank + self.callers.load(SeqCst) <= self.threads;
            if wanted && let Some(open) = self.unfinished_loop(rank) {
                open.work();
                continue;
            }
            // Any helper may be the one that is woken for a task, so here its rank does not count.
            let awake = self.threads - 1 - self.sleepers.load(SeqCst);
            if (wanted || awake + self.callers.load(SeqCst) <= self.threads) && self.run_spawned() {
                continue;
            }
            let idle_since = Instant::now();
            let backoff = Backoff::new();
            while wanted && self.opened.load(SeqCst) == seen && idle_since.elapsed() < SPIN_BEFORE_SLEEP {
                backoff.snooze();
            }
            if self.opened.load(SeqCst) == seen {
                let closed = self.closed.lock().unwrap();
                self.sleepers.fetch_add(1, SeqCst);
                let closed = self.wake.wait_while(closed, |closed| !*closed && self.opened.load(SeqCst) == seen);
                self.sleepers.fetch_sub(1, SeqCst);
                if *closed.unwrap() {
                    return;
                }
            }
        }
    }

    /// Helpers start their search at different loops, which spreads them over the callers.
    fn unfinished_loop(&self, rank: usize) -> Option<Arc<Loop>> {
        let loops = self.loops.read().unwrap();
        let mut in_turn = (0..loops.len()).map(|index| &loops[(index + rank) % loops.len()]);
        in_turn.find(|open| open.next.load(SeqCst) < open.count).cloned()
    }
}

impl Loop {
    fn work(&self) {
        IN_TASK.set(true);
        while let index = self.next.fetch_add(1, SeqCst)
            && index < self.count
        {
            // SAFETY: this index is not yet counted as finished, so `share` is still waiting with the task alive.
            let task = unsafe { &*self.task };
            if catch_unwind(AssertUnwindSafe(|| task(index))).is_err() {
                self.panicked.store(true, SeqCst);
            }
            self.finished.fetch_add(1, SeqCst);
        }
        IN_TASK.set(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn concurrent_and_nested_loops_each_get_their_own_results() {
        let pool = Pool::new(4);
        std::thread::scope(|scope| {
            for caller in 0..3 {
                let pool = &pool;
                scope.spawn(move || {
                    for count in 0..200 {
                        let _slot = pool.claim_slot();
                        let sums = pool
                            .map(0..count, |item| pool.map(0..3, |part| part + item * caller).iter().sum::<usize>());
                        assert_eq!(sums, (0..count).map(|item| 3 + 3 * item * caller).collect::<Vec<usize>>());
                    }
                });
            }
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_the_pool() {
        let pool = Pool::new(2);
        assert!(catch_unwind(AssertUnwindSafe(|| pool.each(0..8, |item| assert_ne!(item, 5)))).is_err());
        assert!(catch_unwind(AssertUnwindSafe(|| pool.spawn(|| assert_eq!(1 + 1, 3)).join())).is_err());
        assert_eq!(pool.map(0..3, |item| item * 2), [0, 2, 4]);
    }

    #[test]
    fn spawned_tasks_give_their_own_results_with_helpers_or_without() {
        for threads in [1, 3] {
            let pool = Pool::new(threads);
            let tasks = Vec::from_iter((0..50).map(|item| pool.spawn(move || item * item)));
            assert!(tasks.into_iter().rev().map(Spawned::join).eq((0..50).rev().map(|item| item * item)));
        }
    }
}
