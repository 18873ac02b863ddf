//! Numbers and lists in a person's words.

use std::time::Duration;

/// `1 rank` or `3 ranks`, for a noun whose plural takes an s.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `12 bytes` or `1.5 MiB`.
pub fn bytes(bytes: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    if bytes < 10_000 {
        return count(bytes, "byte");
    }
    let power = bytes.ilog(1024);
    let amount = format!("{:.1}", bytes as f64 / 1024f64.powi(power as i32));
    let unit = UNITS[power as usize - 1];
    format!("{} {unit}", amount.trim_end_matches(".0"))
}

/// `40 µs`, `1.2 ms` or `35 s`.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs_f64();
    let (amount, unit) = match seconds {
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    let decimals = usize::from(amount < 10.0);
    format!("{amount:.decimals$} {unit}")
}

/// `a`, `a and b` or `a, b and c`, with any conjunction.
pub fn list(items: &[String], conjunction: &str) -> String {
    match items {
        [head @ .., last] if !head.is_empty() => {
            format!("{} {conjunction} {last}", head.join(", "))
        }
        _ => items.concat(),
    }
}

/// At most `most` characters of some text, ending in `…` if there were more.
pub fn shortened(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// The last part of a path on the job's machine.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_naturally() {
        let sizes = [1, 4096, 3 << 19, 1 << 30, u64::MAX].map(bytes);
        let expected = "1 byte, 4096 bytes, 1.5 MiB, 1 GiB or 16 EiB";
        assert_eq!(list(&sizes, "or"), expected);
        let times = [40, 1_230, 35_000_000].map(|us| duration(Duration::from_micros(us)));
        assert_eq!(times, ["40 µs", "1.2 ms", "35 s"]);
    }
}
