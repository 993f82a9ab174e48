//! Sizes submissions by measured speed. Drivers reset a device whose work takes too long, some after half a second.

use std::sync::Mutex;
use std::time::Duration;

/// Well within that time on the slowest phone GPU.
const FIRST_BUDGET: f64 = 2e9;
/// A short measurement says little, so the budget takes a few of them to reach a fast device's.
const MAX_GROWTH: f64 = 16.0;

pub(crate) struct SubmissionBudget {
    aim: Duration,
    budget: Mutex<f64>,
}

impl SubmissionBudget {
    /// `cautious` is for a device that has been lost once.
    pub fn new(cautious: bool) -> Self {
        let share = if cautious { 0.25 } else { 1.0 };
        Self { aim: Duration::from_millis(100).mul_f64(share), budget: Mutex::new(FIRST_BUDGET * share) }
    }

    /// Divides work alike however busy the machine is.
    #[cfg(test)]
    pub fn unhurried() -> Self {
        Self { aim: Duration::MAX, ..Self::new(false) }
    }

    /// The work for one submission.
    pub fn work(&self) -> f64 {
        *self.budget.lock().unwrap()
    }

    /// Small jobs cannot fill a device, so their low speed counts only when they take long.
    pub fn observe(&self, work: f64, elapsed: Duration) {
        let budget = &mut *self.budget.lock().unwrap();
        let fitting = (work * self.aim.div_duration_f64(elapsed)).min(*budget * MAX_GROWTH);
        *budget = if elapsed > self.aim { fitting } else { fitting.max(*budget) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(budget: &SubmissionBudget, speed: f64) -> f64 {
        for _ in 0..6 {
            budget.observe(budget.work(), Duration::from_secs_f64(budget.work() / speed));
        }
        budget.work() / speed
    }

    #[test]
    fn submissions_settle_at_the_aim_on_fast_and_slow_devices() {
        let budget = SubmissionBudget::new(false);
        for speed in [2e14, 5e9, 1e12] {
            assert!((settle(&budget, speed) - 0.1).abs() < 1e-3);
        }
        assert!((settle(&SubmissionBudget::new(true), 1e12) - 0.025).abs() < 1e-3);
    }

    #[test]
    fn a_quick_small_job_neither_shrinks_the_budget_nor_inflates_it() {
        let budget = SubmissionBudget::new(false);
        budget.observe(1e3, Duration::from_millis(1));
        assert_eq!(budget.work(), FIRST_BUDGET);
        budget.observe(1e9, Duration::from_nanos(1));
        assert_eq!(budget.work(), FIRST_BUDGET * MAX_GROWTH);
    }
}
