//! A command's output: its start and its end, in fixed memory.

use std::{collections::VecDeque, time::Duration};

use handoff_protocol::{paging, tools::Output};
use serde_json::json;

/// Half a page, as a reply carries the output as text and as a field.
pub const BUDGET: usize = paging::PAGE_WEIGHT / 2;
/// At each end. No reply shows more.
const KEPT: usize = BUDGET;

#[derive(Default)]
pub struct Buffer {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

pub struct Taken {
    pub text: String,
    pub tokens: u64,
    pub exit_code: Option<u32>,
}

impl Buffer {
    pub fn is_empty(&self) -> bool {
        self.head.len() == unfinished(&self.head)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend(head);
        let (skipped, rest) = rest.split_at(rest.len().saturating_sub(KEPT));
        let surplus = (self.tail.len() + rest.len()).saturating_sub(KEPT);
        self.tail.drain(..surplus);
        self.tail.extend(rest);
        self.omitted += (skipped.len() + surplus) as u64;
    }

    /// A character that has arrived only in part is left for the next time.
    pub fn take(&mut self, budget: usize, exit_code: Option<u32>) -> Taken {
        let Self {
            head: mut bytes,
            tail,
            omitted,
        } = std::mem::take(self);
        bytes.extend(tail);
        if exit_code.is_none() {
            self.head = bytes.split_off(bytes.len() - unfinished(&bytes));
        }
        let all = bytes.len() as u64 + omitted;
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if omitted > 0 || paging::weight(&text) > budget {
            let (start, end) = (
                paging::fitting(&text, budget / 2),
                paging::fitting_end(&text, budget / 2),
            );
            let left_out = all.saturating_sub((start.len() + end.len()) as u64);
            text = format!("{start}…{} tokens truncated…{end}", left_out.div_ceil(4));
        }
        Taken {
            text,
            tokens: all.div_ceil(4),
            exit_code,
        }
    }
}

/// How many bytes at the end start a character that they do not finish.
fn unfinished(bytes: &[u8]) -> usize {
    let is_start = |count: &usize| {
        let rest = str::from_utf8(&bytes[bytes.len() - count..]);
        rest.is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_start).unwrap_or(0)
}

pub fn reply(
    id: u32,
    Taken {
        text,
        tokens,
        exit_code,
    }: Taken,
    waited: Duration,
) -> Output {
    let (chunk, seconds) = (
        format!("{:06x}", rand::random::<u32>() >> 8),
        waited.as_secs_f64(),
    );
    let (field, number, state) = match exit_code {
        Some(code) => ("exit_code", code, "exited with code"),
        None => ("session_id", id, "running with session ID"),
    };
    Output {
        structured: Some(json!({ "chunk_id": chunk, "wall_time_seconds": seconds, field: number, "original_token_count": tokens, "output": text })),
        ..format!("Chunk ID: {chunk}\nWall time: {seconds:.4} seconds\nProcess {state} {number}\nOriginal token count: {tokens}\nOutput:\n{text}").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_of_long_output_is_left_out_and_counted() {
        let mut buffer = Buffer::default();
        buffer.push(b"first");
        (0..100).for_each(|_| buffer.push(&[b'.'; 40_000]));
        buffer.push(b"end");
        let taken = buffer.take(16, Some(0));
        assert_eq!(taken.text, "first...…999998 tokens truncated….....end");
        assert_eq!(taken.tokens, 1_000_002);
        assert!(buffer.is_empty());
    }

    #[test]
    fn a_character_is_not_split_between_replies() {
        let (mut buffer, bytes) = (Buffer::default(), "a🙂".as_bytes());
        buffer.push(&bytes[..3]);
        assert_eq!(buffer.take(BUDGET, None).text, "a");
        assert!(buffer.is_empty());
        buffer.push(&bytes[3..]);
        assert_eq!(buffer.take(BUDGET, None).text, "🙂");
    }
}
