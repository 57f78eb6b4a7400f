//! Durations, sizes and counts, as people write and read them.

use std::time::Duration;

pub use asiago_report::words::{clock, count, number, share};

/// A century, which keeps all arithmetic on durations in range.
const LONGEST_S: f64 = 3.2e9;

/// A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let units = [("", 1.0), ("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0)];
    let seconds = quantity(text, &units).filter(|seconds| (0.001..LONGEST_S).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("write a time above zero, such as 250ms, 90s, 10m or 2h".into())
}

/// A bare number is bytes, and the units are powers of 1,024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.to_ascii_uppercase();
    let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
    let power = |bits| (1_u64 << bits) as f64;
    let units = [("", 1.0), ("K", power(10)), ("M", power(20)), ("G", power(30)), ("T", power(40))];
    let bytes = quantity(text, &units).filter(|bytes| (1.0..power(48)).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or("write a size above zero, such as 4096, 64K, 512M or 2G".into())
}

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some(number.parse::<f64>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        for (text, millis) in
            [("90s", 90_000), ("10m", 600_000), ("1.5h", 5_400_000), ("250ms", 250), ("3", 3000)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for bad in ["", "s", "0", "-1s", "1x", "1e3", "1.2.3s", "99999999999999999999d", "é"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes() {
        for (text, bytes) in [("4096", 4096), ("64k", 64 << 10), ("512MiB", 512 << 20), ("1.5GB", 3 << 29)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for bad in ["", "G", "0", "0.5", "-1", "2X", "99999999T"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }
}
