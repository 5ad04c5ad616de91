//! The bytes that Go's `archive/tar` writes for files of mode 0600 with no owner or time.
//!
//! Pulumi hashes an archive as this stream. Any other tar writer would give another hash, and every
//! imported archive would look changed.

use std::io::{self, Read, Write};
use std::ops::Range;

const BLOCK: usize = 512;
const NAME: Range<usize> = 0..100;
const MODE: Range<usize> = 100..108;
const OWNER: Range<usize> = 108..116;
const GROUP: Range<usize> = 116..124;
const SIZE: Range<usize> = 124..136;
const TIME: Range<usize> = 136..148;
const CHECKSUM: Range<usize> = 148..156;
const KIND: usize = 156;
const MAGIC: Range<usize> = 257..265;
const DEVICE_MAJOR: Range<usize> = 329..337;
const DEVICE_MINOR: Range<usize> = 337..345;
const PREFIX: Range<usize> = 345..500;
/// The first size that eleven octal digits cannot hold.
const TOO_BIG: u64 = 1 << 33;

pub fn append(
    out: &mut impl Write,
    name: &str,
    size: u64,
    content: &mut dyn Read,
) -> io::Result<()> {
    let ascii: String = name.chars().filter(char::is_ascii).collect();
    let (prefix, rest) = match split(name) {
        Some(halves) if size < TOO_BIG => halves,
        _ => {
            extended_header(out, name, size)?;
            ("", ascii.as_str())
        }
    };
    let mut header = Header::new(rest, if name.ends_with('/') { b'5' } else { b'0' }, 0o600, size);
    header.text(PREFIX, prefix);
    header.octal(DEVICE_MAJOR, 0);
    header.octal(DEVICE_MINOR, 0);
    header.write(out)?;
    if io::copy(&mut content.take(size.saturating_add(1)), out)? != size {
        return Err(io::Error::other(format!("{name} changed while it was being read")));
    }
    pad(out, size)
}

pub fn finish(out: &mut impl Write) -> io::Result<()> {
    out.write_all(&[0; 2 * BLOCK])
}

/// A name as the prefix and name fields of a plain header, if it fits them.
fn split(name: &str) -> Option<(&str, &str)> {
    if !name.is_ascii() {
        return None;
    }
    if name.len() <= NAME.len() {
        return Some(("", name));
    }
    let slash = name[..(name.len() - 1).min(PREFIX.len() + 1)].rfind('/')?;
    let (prefix, rest) = (&name[..slash], &name[slash + 1..]);
    (slash > 0 && rest.len() <= NAME.len()).then_some((prefix, rest))
}

/// The PAX header that carries what a plain one cannot.
fn extended_header(out: &mut impl Write, name: &str, size: u64) -> io::Result<()> {
    let mut records = String::new();
    if !name.is_ascii() || name.len() > NAME.len() {
        records += &record("path", name);
    }
    if size >= TOO_BIG {
        records += &record("size", &size.to_string());
    }
    let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let own_name = join(&[folder, "PaxHeaders.0", file]);
    let own_name: String = own_name.chars().filter(char::is_ascii).take(NAME.len()).collect();
    Header::new(own_name.trim_end_matches('/'), b'x', 0, records.len() as u64).write(out)?;
    out.write_all(records.as_bytes())?;
    pad(out, records.len() as u64)
}

/// A record starts with its own length, which counts the digits of that length.
fn record(key: &str, value: &str) -> String {
    let body = format!(" {key}={value}\n");
    let with_digits_of = |length: usize| body.len() + length.to_string().len();
    format!("{}{body}", with_digits_of(with_digits_of(body.len())))
}

fn pad(out: &mut impl Write, size: u64) -> io::Result<()> {
    out.write_all(&[0; BLOCK][..(size.wrapping_neg() % BLOCK as u64) as usize])
}

struct Header([u8; BLOCK]);

impl Header {
    fn new(name: &str, kind: u8, mode: u64, size: u64) -> Self {
        let mut header = Self([0; BLOCK]);
        header.text(NAME, name);
        header.octal(MODE, mode);
        header.octal(SIZE, if size < TOO_BIG { size } else { 0 });
        for field in [OWNER, GROUP, TIME] {
            header.octal(field, 0);
        }
        header.0[KIND] = kind;
        header.text(MAGIC, "ustar\x0000");
        header
    }

    /// `text` is ASCII. If cutting it short would make it look like a folder, it ends sooner.
    fn text(&mut self, field: Range<usize>, text: &str) {
        let kept = &text[..text.len().min(field.len())];
        self.0[field.start..][..kept.len()].copy_from_slice(kept.as_bytes());
        if kept.len() < text.len() && kept.ends_with('/') {
            self.0[field.start + kept.trim_end_matches('/').len()] = 0;
        }
    }

    fn octal(&mut self, field: Range<usize>, number: u64) {
        let digits = field.len() - 1;
        self.text(field, &format!("{number:0digits$o}"));
    }

    fn write(mut self, out: &mut impl Write) -> io::Result<()> {
        self.0[CHECKSUM].fill(b' ');
        let sum: u32 = self.0.iter().copied().map(u32::from).sum();
        self.text(CHECKSUM, &format!("{sum:06o}\0 "));
        out.write_all(&self.0)
    }
}

/// Go's `path.Join`: joins the parts that are not empty, and resolves `.` and `..` as text.
pub fn join(parts: &[&str]) -> String {
    let rooted =
        parts.iter().find(|part| !part.is_empty()).is_some_and(|part| part.starts_with('/'));
    let mut kept: Vec<&str> = Vec::new();
    for step in parts.iter().flat_map(|part| part.split('/')) {
        match (step, kept.last()) {
            ("" | ".", _) => {}
            ("..", None) if rooted => {}
            ("..", Some(last)) if *last != ".." => _ = kept.pop(),
            _ => kept.push(step),
        }
    }
    match (rooted, kept.is_empty()) {
        (true, _) => format!("/{}", kept.join("/")),
        (false, true) => ".".into(),
        (false, false) => kept.join("/"),
    }
}
