//! Text for people. A [`Line`] escapes whatever is put into it, and all that is shown is made of
//! lines, so no name, value or message can act on a terminal.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use regex::Regex;
pub use resmon_model::{inert_json, is_active};
use unicode_width::UnicodeWidthChar;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Debug, Default)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    pub fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().with(style, text)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(PLAIN, text)
    }

    pub fn indented(columns: usize) -> Self {
        Self::plain(" ".repeat(columns))
    }

    pub fn with(mut self, style: Style, text: impl AsRef<str>) -> Self {
        if !text.as_ref().is_empty() {
            self.0.push((style, escape(text.as_ref())));
        }
        self
    }

    pub fn then(self, text: impl AsRef<str>) -> Self {
        self.with(PLAIN, text)
    }

    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().flat_map(|(_, text)| text.chars()).filter_map(char::width).sum()
    }

    pub fn pad(self, columns: usize) -> Self {
        let missing = columns.saturating_sub(self.width());
        self.join(Self::indented(missing))
    }

    /// Cuts the line so that it cannot wrap in `columns`.
    pub fn fit(self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let mut used = 1;
        let mut fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used <= columns
        };
        let cut =
            |(style, text): (Style, String)| (style, text.chars().filter(&mut fits).collect());
        Self(self.0.into_iter().map(cut).collect()).with(DIM, "…")
    }

    pub fn render(&self, color: bool, into: &mut String) {
        for (style, text) in &self.0 {
            let style = if color { *style } else { PLAIN };
            let _ = write!(into, "{style}{text}{style:#}");
        }
    }
}

pub fn render(lines: &[Line], color: bool) -> String {
    let mut text = String::new();
    for line in lines {
        line.render(color, &mut text);
        text.push('\n');
    }
    text
}

pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// Drops colour codes, which programs put in their messages and which would show as litter.
pub fn without_colors(text: &str) -> Cow<'_, str> {
    static COLOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;:]*m").expect("the pattern is valid"));
    COLOR.replace_all(text, "")
}

/// The lines of a message or of a program's output.
pub fn prose(text: &str) -> Vec<String> {
    without_colors(text).trim_end().lines().map(|line| line.replace('\t', "    ")).collect()
}

/// `12,345`.
pub fn number(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as u64), if count == 1 { "" } else { "s" })
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        ..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The time between two moments, each in milliseconds since the Unix epoch.
pub fn between(start_ms: i64, end_ms: i64) -> Duration {
    Duration::from_millis(end_ms.saturating_sub(start_ms).try_into().unwrap_or(0))
}

pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// `2026-01-31T09:30:00Z`.
pub fn timestamp(time_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(time_ms).map(|time| format!("{time:.0}")).unwrap_or_default()
}

/// Aligns rows under a header.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> Vec<Line> {
    let width = |text: &str| Line::plain(text).width();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| width(&row[column])).fold(width(header[column]), usize::max)
    });
    let line = |style, cells: [&str; N]| {
        let padded =
            |(cell, room): (&&str, usize)| format!("{cell}{}", " ".repeat(room - width(cell)));
        let cells: Vec<_> = cells.iter().zip(widths).map(padded).collect();
        Line::new(style, cells.join("  ").trim_end())
    };
    let body = rows.iter().map(|row| line(PLAIN, row.each_ref().map(String::as_str)));
    std::iter::once(line(BOLD, header)).chain(body).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_character_survives_in_a_line() {
        let line = Line::plain("a\x1b[2J\r\n\u{9b}\u{202e}é");
        assert_eq!(render(&[line], false), "a\\u{1b}[2J\\r\\n\\u{9b}\\u{202e}é\n");
    }

    #[test]
    fn inert_json_means_the_same() {
        let text = "\u{9b}2J \u{202e} \x1b é";
        let json = inert_json(&serde_json::to_string(text).unwrap());
        assert!(!json.chars().any(is_active));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn a_fitted_line_counts_wide_characters_twice() {
        let line = Line::plain("ab").with(BOLD, "日本語").then("c").fit(6);
        assert_eq!(render(&[line], false), "ab日…\n");
    }

    #[test]
    fn numbers_and_times_are_easy_to_read() {
        assert_eq!([999, 1_000, 10_020_003].map(number), ["999", "1,000", "10,020,003"]);
        let times = [340, 12_000, 61_000, 3_720_000].map(|ms| duration(between(0, ms)));
        assert_eq!(times, ["0.3s", "12s", "1m01s", "1h02m"]);
    }
}
