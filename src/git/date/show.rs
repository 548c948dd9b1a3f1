//! The `--date` formats.

use bstr::{BString, ByteSlice};
use gix_date::Time;

use super::Clock;
use super::calendar::Civil;
use super::pattern::{self, Moment};
use crate::base::{Result, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Default,
    Relative,
    Human,
    Short,
    Iso,
    IsoStrict,
    Rfc,
    Raw,
    Unix,
    Pattern(BString),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DateFormat {
    pub style: Style,
    /// In the reader's time zone, not the writer's.
    pub local: bool,
}

impl From<Style> for DateFormat {
    fn from(style: Style) -> Self {
        Self { style, local: false }
    }
}

impl DateFormat {
    /// `terminal` decides `auto:…`.
    pub fn parse(text: &[u8], terminal: bool) -> Result<Self> {
        let text = text.strip_prefix(b"auto:").map_or(text, |rest| if terminal { rest } else { b"default" });
        let (name, pattern) = text.split_once_str(":").map_or((text, None), |(name, rest)| (name, Some(rest)));
        let (name, local) = name.strip_suffix(b"-local").map_or((name, false), |name| (name, true));
        let style = match (name, pattern) {
            (b"local", None) if !local => return Ok(Self { style: Style::Default, local: true }),
            (b"default", None) => Style::Default,
            (b"relative", None) => Style::Relative,
            (b"human", None) => Style::Human,
            (b"short", None) => Style::Short,
            (b"iso" | b"iso8601", None) => Style::Iso,
            (b"iso-strict" | b"iso8601-strict", None) => Style::IsoStrict,
            (b"rfc" | b"rfc2822", None) => Style::Rfc,
            (b"raw", None) => Style::Raw,
            (b"unix", None) => Style::Unix,
            (b"format", Some(pattern)) => Style::Pattern(pattern.into()),
            _ => {
                return Err(fatal!("unknown date format {}", text.as_bstr())
                    .hint("use default, relative, human, short, iso, iso-strict, rfc, raw, unix or format:PATTERN"));
            }
        };
        Ok(Self { style, local })
    }

    pub fn show(&self, time: Time, clock: &Clock) -> BString {
        let offset = if self.local { clock.offset_at(time.seconds) } else { time.offset };
        let civil = Civil::at(time.seconds.saturating_add(offset.into()));
        let Civil { year, month, day, hour, minute, second, .. } = civil;
        let (weekday, month_name) = (&civil.weekday_name()[..3], &civil.month_name()[..3]);
        let hms = format_args!("{hour:02}:{minute:02}:{second:02}");
        let ymd = format_args!("{year:04}-{month:02}-{day:02}");
        BString::from(match &self.style {
            Style::Default if self.local => format!("{weekday} {month_name} {day} {hms} {year}"),
            Style::Default => format!("{weekday} {month_name} {day} {hms} {year} {}", zone(offset, "")),
            Style::Relative => relative(clock.now.saturating_sub(time.seconds)),
            Style::Human => human(civil, time.seconds, (!self.local).then_some(offset), clock),
            Style::Short => ymd.to_string(),
            Style::Iso => format!("{ymd} {hms} {}", zone(offset, "")),
            Style::IsoStrict if offset == 0 => format!("{ymd}T{hms}Z"),
            Style::IsoStrict => format!("{ymd}T{hms}{}", zone(offset, ":")),
            Style::Rfc => format!("{weekday}, {day} {month_name} {year} {hms} {}", zone(offset, "")),
            Style::Raw => format!("{} {}", time.seconds, zone(offset, "")),
            Style::Unix => time.seconds.to_string(),
            Style::Pattern(text) => {
                let at = jiff::Timestamp::from_second(time.seconds).ok().filter(|_| self.local);
                let zone_name = at.map(|at| clock.zone.to_offset_info(at).abbreviation().to_owned());
                let moment = Moment { civil, seconds: time.seconds, offset, zone_name: zone_name.unwrap_or_default() };
                return pattern::expand(text, &moment);
            }
        })
    }
}

pub(super) fn zone(offset: i32, separator: &str) -> String {
    let minutes = offset.unsigned_abs() / 60;
    format!("{}{:02}{separator}{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
}

/// Each unit is rounded from the one before it.
fn relative(age: i64) -> String {
    let Ok(seconds) = usize::try_from(age) else { return "in the future".into() };
    let minutes = (seconds + 30) / 60;
    let hours = (minutes + 30) / 60;
    let days = (hours + 12) / 24;
    let months = (days * 24 + 365) / 730;
    let amount = match days {
        _ if seconds < 90 => text::count(seconds, "second"),
        _ if minutes < 90 => text::count(minutes, "minute"),
        _ if hours < 36 => text::count(hours, "hour"),
        ..14 => text::count(days, "day"),
        14..70 => text::count((days + 3) / 7, "week"),
        70..365 => text::count((days + 15) / 30, "month"),
        365..1825 if months.is_multiple_of(12) => text::count(months / 12, "year"),
        365..1825 => format!("{}, {}", text::count(months / 12, "year"), text::count(months % 12, "month")),
        _ => text::count((days + 183) / 365, "year"),
    };
    amount + " ago"
}

/// The further back a date lies, the less of it matters.
fn human(then: Civil, seconds: i64, offset: Option<i32>, clock: &Clock) -> String {
    let today = clock.local(clock.now);
    let Civil { year, day, hour, minute, .. } = then;
    let (weekday, month) = (&then.weekday_name()[..3], &then.month_name()[..3]);
    match ((year, then.month) == (today.year, today.month)).then_some(today.day - day) {
        Some(0) => relative(clock.now.saturating_sub(seconds)),
        Some(1..5) => {
            let foreign = offset.filter(|offset| *offset != clock.offset_at(clock.now));
            let zone = foreign.map(|offset| format!(" {}", zone(offset, ""))).unwrap_or_default();
            format!("{weekday} {hour:02}:{minute:02}{zone}")
        }
        _ if year == today.year => format!("{weekday} {month} {day} {hour:02}:{minute:02}"),
        _ => format!("{month} {day} {year}"),
    }
}
