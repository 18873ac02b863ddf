//! Lengths of time on the command line.

use std::time::Duration;

const UNITS: [(&str, f64); 6] = [
    ("", 1.0),
    ("ms", 1e-3),
    ("s", 1.0),
    ("m", 60.0),
    ("min", 60.0),
    ("h", 3600.0),
];

/// Longer than any allocation, and short enough to add to a clock.
const LONGEST: Duration = Duration::from_hours(366 * 24);

/// Reads `30s`, `1.5m` or `2h`. A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let time = || {
        let (_, seconds) = UNITS
            .iter()
            .find(|(unit, _)| *unit == &text[number.len()..])?;
        Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
    };
    let time = time().filter(|&time| time <= LONGEST);
    time.ok_or("write a time such as 30s, 10m or 2h, of at most a year")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_one_unit() {
        for (text, milliseconds) in [
            ("30", 30_000),
            ("250ms", 250),
            ("1.5m", 90_000),
            ("2 h", 7_200_000),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(milliseconds)));
        }
        for text in ["", "s", "-1s", "1e99", "inf", "10:00", "1h30m", "3d"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
