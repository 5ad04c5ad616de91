//! A provider's errors and warnings, and the way to the run that they are for.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use resmon_model::Urn;
use resmon_proto_terraform::Diagnostic;
use resmon_proto_terraform::diagnostic::Severity;
use resmon_provider::{LogLevel, LogLine, shortened};
use tokio::sync::mpsc;

use crate::compare::path_from_wire;

/// How long a warning waits for a run that is not reading its log.
const PATIENCE: Duration = Duration::from_secs(5);
/// Of the errors in one reply, and of its warnings.
const MOST_SHOWN: usize = 200;

/// The errors among `diagnostics`, one a line.
pub(crate) fn errors(diagnostics: &[Diagnostic]) -> Option<String> {
    let errors = diagnostics.iter().filter(|it| it.severity() != Severity::Warning);
    errors.take(MOST_SHOWN).map(describe).reduce(|all, next| all + "\n" + &next)
}

fn describe(diagnostic: &Diagnostic) -> String {
    let path = diagnostic.path.as_ref().map(path_from_wire).filter(|path| !path.0.is_empty());
    let path = path.map(|path| format!("`{path}`")).unwrap_or_default();
    let parts = [&path, diagnostic.summary.trim(), diagnostic.detail.trim()];
    parts.into_iter().filter(|part| !part.is_empty()).map(shortened).collect::<Vec<_>>().join(": ")
}

/// The log of the run that a provider is serving now.
pub(crate) struct Log(Mutex<Reader>);

struct Reader {
    lines: mpsc::Sender<LogLine>,
    /// A provider repeats its warnings in every check, plan and apply.
    warned: HashSet<(Option<Urn>, String)>,
}

impl Log {
    pub fn new(lines: mpsc::Sender<LogLine>) -> Self {
        Self(Mutex::new(Reader { lines, warned: HashSet::new() }))
    }

    pub fn redirect(&self, lines: mpsc::Sender<LogLine>) {
        *self.reader() = Reader { lines, warned: HashSet::new() };
    }

    /// Drops the line rather than hold up the provider.
    pub fn print(&self, text: &str) {
        let line = LogLine { level: LogLevel::Info, urn: None, text: shortened(text) };
        self.reader().lines.try_send(line).ok();
    }

    pub async fn warn(&self, urn: Option<&Urn>, text: String) {
        let lines = {
            let mut reader = self.reader();
            reader.warned.insert((urn.cloned(), text.clone())).then(|| reader.lines.clone())
        };
        if let Some(lines) = lines {
            let line = LogLine { level: LogLevel::Warning, urn: urn.cloned(), text };
            lines.send_timeout(line, PATIENCE).await.ok();
        }
    }

    /// Logs the warnings among `diagnostics`, and returns the errors.
    pub async fn sift(&self, urn: Option<&Urn>, diagnostics: &[Diagnostic]) -> Option<String> {
        let warnings = diagnostics.iter().filter(|it| it.severity() == Severity::Warning);
        for warning in warnings.take(MOST_SHOWN) {
            self.warn(urn, describe(warning)).await;
        }
        errors(diagnostics)
    }

    fn reader(&self) -> MutexGuard<'_, Reader> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
