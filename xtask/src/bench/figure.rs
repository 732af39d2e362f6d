//! One measured result, to about three significant digits.

use std::time::Duration;

pub struct Figure {
    pub what: &'static str,
    pub value: String,
}

impl Figure {
    pub fn time(what: &'static str, time: Duration) -> Self {
        Self::new(what, time.as_secs_f64() * 1e3, "ms")
    }

    pub fn median(what: &'static str, times: impl IntoIterator<Item = Duration>) -> Self {
        Self::percentile(what, 50, times)
    }

    pub fn percentile(what: &'static str, percent: usize, times: impl IntoIterator<Item = Duration>) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort();
        Self::time(what, times[times.len() * percent / 100])
    }

    pub fn size(what: &'static str, bytes: usize) -> Self {
        match bytes as f64 / 1024.0 {
            kib @ ..1024.0 => Self::new(what, kib, "KiB"),
            kib => Self::new(what, kib / 1024.0, "MiB"),
        }
    }

    pub fn share(what: &'static str, part: usize, whole: usize) -> Self {
        Self::new(what, part as f64 / whole as f64 * 100.0, "%")
    }

    fn new(what: &'static str, number: f64, unit: &str) -> Self {
        let decimals = usize::from(number < 100.0) + usize::from(number < 10.0);
        Self { what, value: format!("{number:.decimals$} {unit}") }
    }
}
