//! Reads a program's output as lines, with secrets redacted.

use std::sync::Arc;

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    sync::mpsc,
};

const LONGEST_LINE: u64 = 16 * 1024;
const LONGEST_QUOTE: usize = 300;
/// The length of a connector secret. Any run of this many hex digits is redacted, because a current
/// or earlier secret appears in the path of each failed request.
const SECRET_DIGITS: usize = 64;
const HIDDEN: &str = "[hidden]";

#[derive(Clone)]
pub struct Redactor(Option<Arc<str>>);

impl Redactor {
    pub fn new(key: Option<&str>) -> Self {
        Self(key.filter(|key| !key.is_empty()).map(Into::into))
    }

    pub fn clean(&self, text: &str) -> String {
        let keyless = (self.0.as_deref()).map_or(text.into(), |key| text.replace(key, HIDDEN));
        let is_other = |letter: char| !letter.is_ascii_hexdigit();
        let mut clean = String::new();
        for piece in keyless.split_inclusive(is_other) {
            let (digits, rest) = piece.split_at(piece.find(is_other).unwrap_or(piece.len()));
            clean += if digits.len() < SECRET_DIGITS {
                digits
            } else {
                HIDDEN
            };
            clean += rest;
        }
        clean
    }
}

/// Shortens text to one line for a message.
pub fn quote(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join(" ").chars().take(LONGEST_QUOTE).collect()
}

/// Sends each redacted line to `lines`. An overlong line is dropped whole, because cutting it could
/// split a secret and defeat redaction.
pub async fn read_lines(
    pipe: impl AsyncRead + Unpin,
    redactor: Redactor,
    lines: mpsc::Sender<String>,
) {
    let mut pipe = BufReader::new(pipe);
    let mut overlong = false;
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut pipe).take(LONGEST_LINE);
        let Ok(length @ 1..) = limited.read_until(b'\n', &mut line).await else {
            return;
        };
        let cut = length as u64 == LONGEST_LINE && !line.ends_with(b"\n");
        let line = redactor.clean(String::from_utf8_lossy(&line).trim());
        if !std::mem::replace(&mut overlong, cut) && !cut && !line.is_empty() {
            // Keep reading with no receiver, so that a program that is being stopped can still
            // write.
            let _ = lines.send(line).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_key_or_secret_gets_through_wherever_it_lies() {
        let secret = "0f".repeat(32);
        let padding = "x".repeat(LONGEST_LINE as usize - 9);
        let mut output = format!(
            "GET /{secret}/mcp é\r\n\n%2F{secret}\n{padding}{secret}\ntoken: k-1, k-1\ntunnel_{}\n",
            &secret[..32]
        )
        .into_bytes();
        output.extend(b"\xff last");
        let (sender, mut receiver) = mpsc::channel(9);
        read_lines(&output[..], Redactor::new(Some("k-1")), sender).await;
        let mut lines = Vec::new();
        receiver.recv_many(&mut lines, 9).await;
        let expected = [
            "GET /[hidden]/mcp é",
            "%[hidden]",
            "token: [hidden], [hidden]",
            &format!("tunnel_{}", &secret[..32]),
            "\u{fffd} last",
        ];
        assert_eq!(lines, expected);
        assert_eq!(quote("a\n\n b\u{1b}[2J"), "a b [2J");
    }
}
