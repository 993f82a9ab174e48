//! Times as whole milliseconds, so that limits and order hold exactly in what is written.

pub(super) type Millis = u64;

/// Exact as an f64, and small enough that sums of times cannot overflow.
const LATEST: Millis = 1 << 52;

/// Rounds to the nearest millisecond. Negative times and NaN give 0.
pub(super) fn millis(seconds: f64) -> Millis {
    ((seconds * 1000.0).round() as Millis).min(LATEST)
}

pub(super) fn centis(time: Millis) -> u64 {
    (time + 5) / 10
}

/// `HH:MM:SS`. Hours go on past 24 and 99.
pub(super) fn clock(time: Millis) -> String {
    let seconds = time / 1000;
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub(super) fn timestamp(time: Millis, decimal_mark: char) -> String {
    format!("{}{decimal_mark}{:03}", clock(time), time % 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_carry_and_stay_exact_for_days() {
        assert_eq!(timestamp(millis(59.9996), ','), "00:01:00,000");
        assert_eq!(timestamp(millis(90_061.001), '.'), "25:01:01.001");
        assert_eq!(timestamp(millis(3_600_000.007), ','), "1000:00:00,007");
        assert_eq!([-1.0, f64::NAN].map(millis), [0, 0]);
    }
}
