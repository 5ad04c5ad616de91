//! What providers print, kept within bounds.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line is passed on in pieces, so that a process cannot fill our memory with one.
const PIECE_BYTES: usize = 64 * 1024;
/// The most that is shown of one line or message.
const SHOWN_BYTES: usize = 256 * 1024;
/// How much of a plugin's last stderr is kept for a crash report.
pub(crate) const TAIL_BYTES: usize = 8 * 1024;
/// More than this waits in a file with no name, since many commands may be printing at once.
const HELD_IN_MEMORY: usize = 1 << 20;

/// A message, without its end if it is too long to show. A secret that was cut would escape
/// masking, so the cut falls between lines, or else between words.
pub fn shortened(text: &str) -> String {
    if text.len() <= SHOWN_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    let kept = &start[..start.rfind('\n').or(start.rfind(' ')).unwrap_or(0)];
    format!("{kept}\n({} more bytes are not shown)", text.len() - kept.len())
}

/// Hands on each line until the pipe closes. True if it gave up on one of more than `limit` bytes.
pub(crate) async fn each_line(
    pipe: Option<impl AsyncRead + Unpin>,
    limit: usize,
    mut handle: impl FnMut(&str),
) -> bool {
    let Some(pipe) = pipe else { return false };
    let mut reader = BufReader::with_capacity(PIECE_BYTES, pipe);
    let (mut piece, mut length) = (Vec::new(), 0);
    while let Ok(1..) = (&mut reader).take(PIECE_BYTES as u64).read_until(b'\n', &mut piece).await {
        if length < SHOWN_BYTES {
            handle(String::from_utf8_lossy(&piece).trim_end_matches(['\n', '\r']));
        }
        length = if piece.ends_with(b"\n") { 0 } else { length + piece.len() };
        if length > limit {
            return true;
        }
        piece.clear();
    }
    false
}

/// The last lines of a stream. They are kept whole: a secret that was cut would escape masking.
#[derive(Default)]
pub(crate) struct Tail {
    lines: VecDeque<String>,
    bytes: usize,
}

impl Tail {
    pub fn push(&mut self, line: &str) {
        self.bytes += line.len() + 1;
        self.lines.push_back(line.to_owned());
        while self.bytes > TAIL_BYTES && self.lines.len() > 1 {
            self.bytes -= self.lines.pop_front().map_or(0, |oldest| oldest.len() + 1);
        }
    }

    pub fn text(&mut self) -> String {
        self.lines.make_contiguous().join("\n")
    }
}

/// All that a command writes to one stream.
pub(crate) struct Capture(SpooledTempFile);

impl Capture {
    pub fn new() -> Self {
        Self(SpooledTempFile::new(HELD_IN_MEMORY))
    }

    /// Reads until the pipe closes. `admit` is told the size of each chunk, and may refuse it.
    pub async fn fill(
        &mut self,
        pipe: Option<impl AsyncRead + Unpin>,
        admit: impl Fn(usize) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(mut pipe) = pipe else { return Ok(()) };
        let mut chunk = Vec::with_capacity(PIECE_BYTES);
        while let Ok(size @ 1..) = pipe.read_buf(&mut chunk).await {
            admit(size)?;
            self.0.write_all(&chunk)?;
            chunk.clear();
        }
        Ok(())
    }

    pub fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.0.seek(SeekFrom::End(0))? as usize);
        self.0.rewind()?;
        self.0.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_is_cut_between_words() {
        let text = shortened(&"é hunter2".repeat(SHOWN_BYTES));
        assert!(text.len() < SHOWN_BYTES + 100 && text.contains("é\n("), "{}", text.len());
    }
}
