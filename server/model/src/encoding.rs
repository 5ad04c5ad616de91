//! From the bytes that a user typed or saved to text.

use std::borrow::Cow;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("line {line} is not valid {encoding}: save it as UTF-8")]
    Invalid { line: usize, encoding: &'static str },
    #[error(
        "it holds NUL characters, as UTF-32 and UTF-16 with no byte-order mark do: save it as UTF-8"
    )]
    Nul,
    #[error("it starts with two byte-order marks: save it as UTF-8 with none")]
    SecondMark,
}

/// Reads UTF-8, or UTF-16 that has a byte-order mark. The mark is no part of the text.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, encoding, invalid) = encoding_rs::UTF_8.decode(bytes);
    if invalid {
        let valid = text.chars().take_while(|&c| c != char::REPLACEMENT_CHARACTER);
        let line = 1 + valid.filter(|&c| c == '\n').count();
        return Err(NotText::Invalid { line, encoding: encoding.name() });
    }
    Ok(text)
}

/// Like [`decode`], but refuses invisible characters that only a badly saved file has. They would
/// change a passphrase unseen, or draw a puzzling error from a parser.
pub fn decode_file(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let text = decode(bytes)?;
    if text.contains('\0') {
        return Err(NotText::Nul);
    }
    if text.starts_with('\u{feff}') {
        return Err(NotText::SecondMark);
    }
    Ok(text)
}

/// Refuses nothing: PEM allows any bytes around its blocks, and its parser refuses a replaced one
/// inside them.
pub fn decode_pem(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_names_the_encoding_and_is_dropped() {
        for bytes in
            [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"]
        {
            assert_eq!(decode_file(bytes).unwrap(), "é");
        }
    }

    #[test]
    fn nothing_is_guessed_or_replaced() {
        for (bytes, problem) in [
            (&b"a\ncaf\xe9\n"[..], NotText::Invalid { line: 2, encoding: "UTF-8" }),
            (b"\xff\xfea\0\n", NotText::Invalid { line: 1, encoding: "UTF-16LE" }),
            (b"a\0b\0", NotText::Nul),
            (b"\xff\xfe\0\0a\0\0\0", NotText::Nul),
            (b"\xef\xbb\xbf\xef\xbb\xbfa", NotText::SecondMark),
        ] {
            assert_eq!(decode_file(bytes), Err(problem));
        }
    }
}
