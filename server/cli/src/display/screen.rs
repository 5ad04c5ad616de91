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
    /// Write errors are dropped: a closed pipe is no reason to abandon a run.
    pub fn draw(&mut self, lines: &[(Stream, Line)], panel: &[Line]) {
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
