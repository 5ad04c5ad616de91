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

/// Like [`decode`], for a file that is all text. A tool that joins or converts files may have left
/// a second mark, which would change a passphrase unseen.
pub fn decode_file(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let text = match decode(bytes)? {
        Cow::Borrowed(text) => Cow::Borrowed(text.trim_start_matches('\u{feff}')),
        Cow::Owned(text) => Cow::Owned(text.trim_start_matches('\u{feff}').into()),
    };
    if text.contains('\0') { Err(NotText::Nul) } else { Ok(text) }
}

/// Refuses nothing: PEM allows any bytes around its blocks, and its parser refuses a replaced one
/// inside them. A chain that was joined from several files may have a mark before each block.
pub fn decode_pem(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace('\u{feff}', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_names_the_encoding_and_is_dropped() {
        for bytes in [
            &b"\xc3\xa9"[..],
            b"\xef\xbb\xbf\xc3\xa9",
            b"\xff\xfe\xe9\0",
            b"\xfe\xff\0\xe9",
            "\u{feff}\u{feff}é".as_bytes(),
        ] {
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
        ] {
            assert_eq!(decode_file(bytes), Err(problem));
        }
    }
}
