use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, SecondsFormat, Timelike};

use super::{Called, charge_arguments, not_a};
use crate::cel::meter::Meter;
use crate::cel::value::Val::{self, Duration, Int, Timestamp};
use crate::cel::value::parse_timestamp;
use crate::cel::{Error, Result};
use crate::golang;

const SECOND: i64 = 1_000_000_000;

pub(super) fn call<'a>(name: &str, arguments: &[Val<'a>], meter: &mut Meter) -> Called<'a> {
    charge_arguments(arguments, meter)?;
    Ok(Some(match (name, arguments) {
        ("duration", [same @ Duration(_)]) | ("timestamp", [same @ Timestamp(_)]) => same.clone(),
        ("duration", [Val::String(text)]) => Duration(golang::duration(text).ok_or_else(|| not_a("a duration", text))?),
        ("timestamp", [Val::String(text)]) => {
            in_range(Some(parse_timestamp(text).ok_or_else(|| not_a("a timestamp", text))?))?
        }
        ("timestamp", &[Int(seconds)]) => {
            in_range(DateTime::from_timestamp(seconds, 0).map(|time| time.fixed_offset()))?
        }
        (".getHours", [Duration(nanos)]) => Int(nanos / (3_600 * SECOND)),
        (".getMinutes", [Duration(nanos)]) => Int(nanos / (60 * SECOND)),
        (".getSeconds", [Duration(nanos)]) => Int(nanos / SECOND),
        (".getMilliseconds", [Duration(nanos)]) => Int(nanos / 1_000_000),
        (_, [Timestamp(time)]) => return Ok(part(name, time.naive_utc())),
        (_, [Timestamp(time), Val::String(zone)]) => {
            return Ok(part(name, in_zone(time, zone).ok_or_else(|| not_a("a time zone", zone))?));
        }
        _ => return Ok(None),
    }))
}

fn part<'a>(name: &str, time: NaiveDateTime) -> Option<Val<'a>> {
    Some(Int(i64::from(match name {
        ".getFullYear" => return Some(Int(time.year().into())),
        ".getMonth" => time.month0(),
        ".getDate" => time.day(),
        ".getDayOfMonth" => time.day0(),
        ".getDayOfWeek" => time.weekday().num_days_from_sunday(),
        ".getDayOfYear" => time.ordinal0(),
        ".getHours" => time.hour(),
        ".getMinutes" => time.minute(),
        ".getSeconds" => time.second(),
        ".getMilliseconds" => time.nanosecond() / 1_000_000,
        _ => return None,
    })))
}

/// The local time in a zone such as `Asia/Seoul` or `-05:30`.
fn in_zone(time: &DateTime<FixedOffset>, zone: &str) -> Option<NaiveDateTime> {
    let Some((hours, minutes)) = zone.split_once(':') else {
        return Some(time.with_timezone(&zone.parse::<chrono_tz::Tz>().ok()?).naive_local());
    };
    let (hours, minutes) = (i32::from(hours.parse::<i8>().ok()?), i32::from(minutes.parse::<u8>().ok()?));
    let minutes = hours * 60 + if zone.starts_with('-') { -minutes } else { minutes };
    Some(time.with_timezone(&FixedOffset::east_opt(minutes * 60)?).naive_local())
}

pub(super) fn in_range<'a>(time: Option<DateTime<FixedOffset>>) -> Result<Val<'a>> {
    let time = time.filter(|time| (1..=9999).contains(&time.naive_utc().year()));
    time.map(Timestamp).ok_or_else(|| Error::Failed("timestamp overflow".into()))
}

pub(super) fn duration_text(nanos: i64) -> String {
    format!("{}s", (nanos / SECOND) as f64 + (nanos % SECOND) as f64 / 1e9)
}

pub(super) fn timestamp_text(time: &DateTime<FixedOffset>) -> String {
    let text = time.to_rfc3339_opts(SecondsFormat::Nanos, true);
    let (local, zone) = text.split_at(text.rfind(['Z', '+', '-']).unwrap_or(text.len()));
    format!("{}{zone}", local.trim_end_matches('0').trim_end_matches('.'))
}
