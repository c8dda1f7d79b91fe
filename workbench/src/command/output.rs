//! Buffers the start and end of a command's output in a fixed amount of memory.

use std::{collections::VecDeque, time::Duration};

use handoff_protocol::{paging, tools::Output};
use handoff_secrets::masking::Mask;
use serde_json::json;

/// The most output in one reply. It is half a page, because a reply carries the output twice: as
/// text and as a field.
pub const BUDGET: usize = paging::PAGE_WEIGHT / 2;
/// The bytes kept at each end: what a reply can show, plus context so that the mask recognises a
/// key that is cut there.
const KEPT: usize = BUDGET + CONTEXT;
const CONTEXT: usize = 16 * 1024;
const NOT_UTF8: &str = "\n[This output is not UTF-8, so \u{fffd} stands for some bytes. `read` decodes files in other encodings.]";

#[derive(Default)]
pub struct Buffer {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
    /// The end of the previously taken output, kept because a credential may have begun in it.
    taken: String,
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

    /// Takes the buffered output, masked. An incomplete UTF-8 character at the end is kept for the
    /// next call.
    pub fn take(&mut self, budget: usize, exit_code: Option<u32>, mask: &Mask) -> Taken {
        let Self {
            head: mut bytes,
            tail,
            omitted,
            taken: before,
        } = std::mem::take(self);
        let (head_length, is_running) = (bytes.len(), exit_code.is_none());
        bytes.extend(tail);
        if is_running {
            self.head = bytes.split_off(bytes.len() - unfinished(&bytes));
        }
        let all = bytes.len() as u64 + omitted;
        // Commands run in a UTF-8 locale.
        let after_before = |bytes| before.clone() + &String::from_utf8_lossy(bytes);
        let (start, end, seen);
        if omitted == 0 {
            seen = after_before(&bytes);
            start = mask.part(&seen, before.len()..seen.len(), is_running);
            end = start.clone();
        } else {
            let (head, tail) = bytes.split_at(head_length);
            let head = after_before(head);
            seen = String::from_utf8_lossy(tail).into_owned();
            mask.learn_from(&seen);
            let shown = before.len()..head.floor_char_boundary(before.len() + BUDGET);
            start = mask.part(&head, shown, true);
            end = mask.part(
                &seen,
                seen.ceil_char_boundary(CONTEXT)..seen.len(),
                is_running,
            );
        }
        self.taken = seen[seen.ceil_char_boundary(seen.len().saturating_sub(CONTEXT))..].into();
        let mut text = start;
        if omitted > 0 || paging::weight(&text) > budget {
            let (start, end) = (
                paging::fitting(&text, budget / 2),
                paging::fitting_end(&end, budget / 2),
            );
            let left_out = all.saturating_sub((start.len() + end.len()) as u64);
            text = format!("{start}…{} tokens truncated…{end}", left_out.div_ceil(4));
        }
        if text.contains('\u{fffd}') && str::from_utf8(&bytes).is_err() {
            text += NOT_UTF8;
        }
        Taken {
            text,
            tokens: all.div_ceil(4),
            exit_code,
        }
    }
}

/// The length of the incomplete UTF-8 character at the end of `bytes`, or 0.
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
        let taken = buffer.take(16, Some(0), &Mask::default());
        assert_eq!(taken.text, "first...…999998 tokens truncated….....end");
        assert_eq!(taken.tokens, 1_000_002);
        assert!(buffer.is_empty());
    }

    #[test]
    fn no_part_of_a_credential_is_shown_wherever_replies_or_the_omission_cut_it() {
        let line = "q7Lm2Vx9Rb4Tz8Kc1Wd5Hn3Jf6Gs0Pa8".repeat(2);
        let armour = |word| format!("-----{word} {} KEY-----\n", "PRIVATE");
        let key = armour("BEGIN") + &format!("{line}\n").repeat(3) + &armour("END");
        let printed = format!("TOKEN=ghp_{}\n{key}done\n", line[..36].to_lowercase());
        let check = |text: &str| {
            let shown = |at| {
                text.to_lowercase()
                    .contains(&line[at..at + 4].to_lowercase())
            };
            assert!(!(0..32).any(shown) && text.contains("[REDACTED]"), "{text}");
        };
        for size in [1, 7, 50] {
            let (mut buffer, mask) = (Buffer::default(), Mask::default());
            let replies = printed.as_bytes().chunks(size).map(|chunk| {
                buffer.push(chunk);
                buffer.take(BUDGET, None, &mask).text
            });
            check(&replies.collect::<String>());
        }
        for budget in [40, 200, 500] {
            let mut buffer = Buffer::default();
            buffer.push((printed.clone() + &".\n".repeat(2 * KEPT) + &printed).as_bytes());
            check(&buffer.take(budget, Some(0), &Mask::default()).text);
        }
    }

    #[test]
    fn output_that_is_not_utf8_is_said_to_be() {
        let mut buffer = Buffer::default();
        buffer.push(b"caf\xe9\n");
        let taken = buffer.take(BUDGET, Some(0), &Mask::default());
        assert_eq!(taken.text, format!("caf\u{fffd}\n{NOT_UTF8}"));
    }

    #[test]
    fn a_character_is_not_split_between_replies() {
        let (mut buffer, bytes) = (Buffer::default(), "a🙂".as_bytes());
        buffer.push(&bytes[..3]);
        assert_eq!(buffer.take(BUDGET, None, &Mask::default()).text, "a");
        assert!(buffer.is_empty());
        buffer.push(&bytes[3..]);
        assert_eq!(buffer.take(BUDGET, None, &Mask::default()).text, "🙂");
    }
}
