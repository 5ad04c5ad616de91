//! Puts lines on the standard streams, above a panel that a terminal redraws in place.

use std::fmt::Write;

use crate::terminal::Stream;
use crate::text::{self, Line};

#[derive(Default)]
pub struct Screen {
    /// The height of the panel now showing.
    panel_rows: usize,
}

impl Screen {
    /// Another process has written below the panel, which can no longer be erased.
    pub fn leave_panel(&mut self) {
        self.panel_rows = 0;
    }

    /// Write errors are dropped: a closed pipe is no reason to abandon a run.
    pub fn draw(&mut self, lines: &[(Stream, Line)], panel: &[Line]) {
        if lines.is_empty() && !panel.is_empty() && panel.len() == self.panel_rows {
            // The cursor's own row stays as it is: a provider may just have put a question there.
            let rows = text::render(panel, Stream::Out.has_color()).replace('\n', "\x1b[K\n");
            let out = format!("\x1b7\r\x1b[{}A{rows}\x1b8", self.panel_rows);
            let _ = Stream::Out.write(out.as_bytes());
            return;
        }
        let mut out = String::new();
        if self.panel_rows > 0 {
            // To the start of the panel, and erase all below.
            let _ = write!(out, "\r\x1b[{}A\x1b[J", self.panel_rows);
        }
        for run in lines.chunk_by(|a, b| a.0 == b.0) {
            let stream = run[0].0;
            let color = stream.has_color();
            let mut text = String::new();
            for (_, line) in run {
                line.render(color, &mut text);
                text.push('\n');
            }
            if stream == Stream::Out {
                out += &text;
            } else {
                let _ = Stream::Out.write(std::mem::take(&mut out).as_bytes());
                let _ = Stream::Err.write(text.as_bytes());
            }
        }
        if !panel.is_empty() {
            out += &text::render(panel, Stream::Out.has_color());
        }
        self.panel_rows = panel.len();
        let _ = Stream::Out.write(out.as_bytes());
    }
}
