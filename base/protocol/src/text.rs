//! Turns a file's bytes into text, and edited text back into that file's encoding.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// How much of a file decides whether it is binary.
pub const SNIFFED_BYTES: usize = 8 * 1024;

pub struct Decoded<'a> {
    /// Without the byte order mark. Bytes that the encoding does not have are U+FFFD.
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    pub has_bom: bool,
}

/// A byte order mark or valid UTF-8 settles the encoding; chardetng guesses any other.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let has_bom = Encoding::for_bom(bytes).is_some();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // With no input the detector says UTF-8, and it is slow.
    if !has_bom && str::from_utf8(bytes).is_err() {
        detector.feed(bytes, true);
    }
    let (text, encoding, _) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    Decoded {
        text,
        encoding,
        has_bom,
    }
}

/// Uses git's rule, a NUL near the start, except for UTF-16. A PDF is binary even without a NUL.
pub fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    start.starts_with(b"%PDF-") || UTF_8.decode(start).0.contains('\0')
}

impl Decoded<'_> {
    /// The encoding's name, if it is only a guess.
    pub fn guess(&self) -> Option<&'static str> {
        (!self.has_bom && self.encoding != UTF_8).then(|| self.encoding.name())
    }

    /// `text` in the same encoding. `None` if it has a letter that cannot be written for certain:
    /// under a guess, only the letters that the file already holds have known bytes.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        if self.unwritable_letter(text).is_some() {
            return None;
        }
        let text = [if self.has_bom { "\u{feff}" } else { "" }, text].concat();
        // encoding_rs writes no UTF-16.
        if self.encoding == UTF_16LE {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        } else if self.encoding == UTF_16BE {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        } else {
            let (bytes, _, lossy) = self.encoding.encode(&text);
            (!lossy).then(|| bytes.into())
        }
    }

    /// Whether encoding the text gives back the original `bytes`, which means that none was
    /// invalid.
    pub fn is_exact(&self, bytes: &[u8]) -> bool {
        self.encode(&self.text).as_deref() == Some(bytes)
    }

    /// The first letter of `text` that makes [`Self::encode`] fail under a guess.
    pub fn unwritable_letter(&self, text: &str) -> Option<char> {
        self.guess()?;
        let held: std::collections::HashSet<_> =
            (self.text.chars().filter(|letter| !letter.is_ascii())).collect();
        (text.chars()).find(|letter| !letter.is_ascii() && !held.contains(letter))
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn unicode_is_no_guess_and_is_written_back_as_it_was() {
        let text = "héllo 🙂\r\n";
        let marked = format!("\u{feff}{text}");
        for bytes in [
            text.as_bytes().to_vec(),
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            let decoded = decode(&bytes);
            assert_eq!((&*decoded.text, decoded.guess()), (text, None));
            assert_eq!(decoded.encode(text).as_ref(), Some(&bytes));
            assert!(!is_binary(&bytes));
        }
    }

    #[test]
    fn a_legacy_encoding_is_a_named_guess_that_takes_no_new_letter() {
        for (encoding, text) in [
            (WINDOWS_1252, "// Le café est déjà prêt, à côté.\n"),
            // Its one letter outside ASCII could begin a UTF-8 sequence.
            (WINDOWS_1252, "// Un bon café"),
            (WINDOWS_1251, "// Проверка входных данных пользователя\n"),
            (SHIFT_JIS, "// ユーザーの入力を確認してから保存します\n"),
            (GBK, "// 检查用户输入的数据然后保存到数据库\n"),
        ] {
            let bytes = encoding.encode(text).0;
            let decoded = decode(&bytes);
            assert_eq!(decoded.text, text);
            assert_eq!(decoded.guess(), Some(encoding.name()));
            assert_eq!(decoded.encode(&text.repeat(2)), Some(bytes.repeat(2)));
            assert_eq!(decoded.encode("§"), None);
        }
    }

    #[test]
    fn binary_is_not_text() {
        for bytes in [&b"\x7fELF\x02\0\0"[..], b"\xff\xfe\0\0a\0\0\0", b"%PDF-1.7"] {
            assert!(is_binary(bytes));
        }
    }
}
