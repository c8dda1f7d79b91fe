//! Tells text from binary, and decodes text in any encoding.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How much of a file decides whether it is binary.
pub(super) const SNIFFED_BYTES: usize = 8 * 1024;
/// How much of a file decides which legacy encoding it has.
const SAMPLED_BYTES: usize = 64 * 1024;

fn utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let (encoding, _) = Encoding::for_bom(bytes)?;
    (encoding != UTF_8).then_some(encoding)
}

pub(super) fn starts_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
    match utf16(start) {
        Some(encoding) => encoding.decode(start).0.contains('\0'),
        None => start.contains(&0) || start.starts_with(b"%PDF-"),
    }
}

/// UTF-8 comes back byte for byte, with its byte order mark if it has one. `None`: it is binary.
pub(super) fn decode(bytes: Vec<u8>) -> Option<String> {
    if starts_binary(&bytes) {
        return None;
    }
    let bytes = match String::from_utf8(bytes) {
        Ok(text) => return Some(text),
        Err(error) => error.into_bytes(),
    };
    let encoding = utf16(&bytes).unwrap_or_else(|| guess_encoding(&bytes));
    let text = encoding.decode(&bytes).0;
    // Every byte string is text in some legacy encoding, but not with this many control codes.
    let controls = (text.bytes()).filter(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31));
    (controls.count() <= bytes.len() / 32).then(|| text.into_owned())
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let (mut whole, mut broken) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        whole += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    // A log cut in the middle of a character is still UTF-8.
    if whole > 4 * broken {
        return UTF_8;
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(16);
    let end = bytes.len().min(start + SAMPLED_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn utf8_is_kept_byte_for_byte() {
        for text in ["", "\u{feff}a\r\nb", "שלום 🙂\n", "\u{1b}[31mred"] {
            assert_eq!(decode(text.into()).as_deref(), Some(text));
        }
    }

    #[test]
    fn utf16_is_decoded_in_both_byte_orders() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes = "\u{feff}héllo 🙂\r\n".encode_utf16().flat_map(order);
            assert_eq!(decode(bytes.collect()).unwrap(), "héllo 🙂\r\n");
        }
    }

    #[test]
    fn legacy_encodings_are_decoded() {
        for (encoding, text) in [
            (WINDOWS_1252, "// Le café est déjà prêt, à côté.\n"),
            (WINDOWS_1251, "// Проверка входных данных пользователя\n"),
            (SHIFT_JIS, "// ユーザーの入力を確認してから保存します\n"),
            (GBK, "// 检查用户输入的数据然后保存到数据库\n"),
        ] {
            assert_eq!(decode(encoding.encode(text).0.into()).unwrap(), text);
        }
    }

    #[test]
    fn one_broken_character_does_not_spoil_the_rest() {
        let cut = "Привет, мир".as_bytes().split_last().unwrap().1;
        assert_eq!(decode(cut.into()).unwrap(), "Привет, ми\u{fffd}");
    }

    #[test]
    fn binary_is_not_text() {
        assert_eq!(decode(b"\x7fELF\x02\0\0".into()), None);
        assert_eq!(decode((1..=255).collect()), None);
        assert_eq!(decode(b"\xff\xfe\0\0a\0\0\0".into()), None);
    }
}
