//! The process's subscriber: the log on stderr, and traces if they were asked for.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use super::log_queue::LogQueue;
use super::settings::{LogFormat, variable};
use super::traces::Exporter;

/// Dropping it writes out the last lines.
pub struct Log(LogQueue);

impl Drop for Log {
    fn drop(&mut self) {
        self.0.drain();
    }
}

pub fn start(format: LogFormat, traces: Option<&Exporter>) -> io::Result<Log> {
    let level = variable("RESMON_LOG").and_then(|level| level.parse().ok());
    start_at(level.unwrap_or(Level::INFO), format, traces)
}

/// For a command that may host the server. `verbosity` is from 1 to 9, as Pulumi has it.
pub fn log_for_command(verbosity: u8) -> io::Result<Log> {
    start_at(if verbosity > 3 { Level::DEBUG } else { Level::INFO }, LogFormat::Text, None)
}

fn start_at(level: Level, format: LogFormat, traces: Option<&Exporter>) -> io::Result<Log> {
    let queue = LogQueue::start()?;
    let log = Log(queue.clone());
    // Libraries log what goes over the wire at their lower levels, so only ours can be turned up.
    let filter = EnvFilter::new(format!("warn,resmon={level}"));
    let logs = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(io::stderr().is_terminal())
        .log_internal_errors(false)
        .with_writer(move || queue.clone());
    let logs = match format {
        LogFormat::Text => logs.boxed(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let subscriber = tracing_subscriber::registry()
        .with(logs.with_filter(filter))
        .with(traces.map(Exporter::layer));
    // A program that embeds the daemon may have a subscriber of its own.
    _ = subscriber.try_init();
    Ok(log)
}
