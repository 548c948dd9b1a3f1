//! Dates as people type them: `2024-05-01 12:00 +0200`, `May 1`, `last friday`, `2.weeks.ago`.
//!
//! gitoxide reads them. This file respells the few that it doesn't take, and tells full dates from loose ones.

use gix_date::{Time, ZonedDateTime};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Clock;

/// Without an `@`, a smaller number could be a date such as 20240501.
const SMALLEST_TIMESTAMP: i64 = 100_000_000;

/// The first line, without a closing remark or the `GMT` before an offset, as in `GMT+0200 (CEST)`.
fn plain(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let line = text.lines().next().unwrap_or_default();
    let line = line.split_once(" (").map_or(line, |(date, _remark)| date);
    line.trim().replace("GMT+", "+").replace("GMT-", "-")
}

/// Spells a leading date in numbers, such as `5/1/2024`, as `1 May 2024`. Only that form may be followed by
/// words such as `noon`, or by nothing.
fn with_month_name(text: &str) -> Option<String> {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    // To Git, `20240501` is a date only with a time of day.
    let is_compact = first.len() == 8 && first.bytes().all(|byte| byte.is_ascii_digit()) && rest.contains(':');
    let midnight = format!("{first}{}00:00:00 +0000", if is_compact { "T" } else { " " });
    let day = Timestamp::from_second(gix_date::parse(&midnight, None).ok()?.seconds).ok()?;
    Some(format!("{} {rest}", day.to_zoned_datetime(TimeZone::UTC).strftime("%d %B %Y")))
}

fn present(clock: &Clock) -> Option<ZonedDateTime> {
    Some(Timestamp::from_second(clock.now).ok()?.to_zoned_datetime(clock.zone.clone()))
}

/// A date that is given in full, with its time of day, as `GIT_AUTHOR_DATE` must be.
pub fn parse_exact(text: &[u8], clock: &Clock) -> Option<Time> {
    let text = plain(text);
    let (first, rest) = text.split_once(' ').unwrap_or((&text, ""));
    let is_timestamp = |seconds: &i64| first.starts_with('@') || *seconds >= SMALLEST_TIMESTAMP;
    if let Some(seconds) = first.trim_start_matches('@').parse().ok().filter(is_timestamp) {
        let offset = match rest.trim() {
            "" => clock.offset_at(seconds),
            zone => gix_date::parse(&format!("2000-01-01 00:00:00 {zone}"), None).ok()?.offset,
        };
        return (seconds >= 0).then(|| Time::new(seconds, offset));
    }
    // With no present moment to go by, only a full date can be read. One with no time of day is not full.
    let is_full = |text: &String| text.contains([':', 'T']) && gix_date::parse(text, None).is_ok();
    let full = [Some(text.clone()), with_month_name(&text)].into_iter().flatten().find(is_full)?;
    gix_date::parse(&full, present(clock)).ok().filter(|time| time.seconds >= 0)
}

/// Seconds since the epoch, for `--since` or `@{…}`. `None` if `text` is not about a date.
pub fn parse_loose(text: &[u8], clock: &Clock) -> Option<i64> {
    if let Some(time) = parse_exact(text, clock) {
        return Some(time.seconds);
    }
    // To Git 2.47, `today` is the present moment. To gitoxide it is midnight.
    let text = plain(text).replace("today", "now");
    let text = with_month_name(&text).unwrap_or(text);
    gix_date::parse(&text, present(clock)).ok().map(|time| time.seconds)
}
