//! Splits a response body into JSON texts: the events of a stream, or the whole of a plain reply.

/// The largest event accepted. No real event comes near it, even one that holds a whole reply.
const LARGEST_EVENT: usize = 4_000_000;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

#[derive(Debug, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Undecided,
    Stream,
    Plain,
}

/// The parser. It works on bytes, so a character split between two reads stays whole. It detects a
/// stream from the body, because servers mislabel the content type.
#[derive(Debug, Default)]
pub struct Events {
    form: Form,
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
}

impl Events {
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Vec<u8>>, TooLarge> {
        let mut events = Vec::new();
        for &byte in bytes {
            if self.form == Form::Undecided {
                self.form = match byte {
                    _ if byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(&byte) => continue,
                    b'{' | b'[' => Form::Plain,
                    _ => Form::Stream,
                };
            }
            let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
            match byte {
                _ if self.form == Form::Plain => self.data.push(byte),
                b'\n' if after_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
            if self.line.len() + self.data.len() > LARGEST_EVENT {
                return Err(TooLarge);
            }
        }
        Ok(events)
    }

    /// Returns the last event when the body ends, if it was unterminated.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return Some(std::mem::take(&mut self.data))
                .filter(|data| !data.trim_ascii().is_empty());
        }
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        }
        // Older builds of llama.cpp send an error in an `error:` field.
        let error = line.strip_prefix(b"error:")?;
        Some([br#"{"error":"#, error, b"}"].concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(body: &str, sizes: &[usize]) -> Vec<String> {
        let (mut events, mut found, mut rest) = (Events::default(), Vec::new(), body.as_bytes());
        for size in sizes.iter().cycle() {
            let Some(piece) = rest
                .split_off(..rest.len().min(*size))
                .filter(|piece| !piece.is_empty())
            else {
                break;
            };
            found.extend(events.feed(piece).unwrap());
        }
        found.extend(events.finish());
        let text = |event: Vec<u8>| String::from_utf8(event).unwrap().trim().into();
        found.into_iter().map(text).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn neither_chunking_nor_line_ends_change_the_events(
            texts in prop::collection::vec("[a-z:é日🙂]{1,12}", 1..6),
            end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            sizes in prop::collection::vec(1..9usize, 1..5),
        ) {
            let events = texts.iter().map(|text| format!(": wait{end}{end}event: x{end}data: {text}{end}data:.{end}{end}"));
            let body = format!("\u{feff}{}", events.collect::<String>());
            let expected: Vec<_> = texts.iter().map(|text| format!("{text}\n.")).collect();
            prop_assert_eq!(read(&body, &sizes), expected);
        }
    }

    #[test]
    fn a_plain_body_and_an_unterminated_event_are_read_at_the_end() {
        assert_eq!(read("\n \n{\n\n\"a\": 1}", &[1]), ["{\n\n\"a\": 1}"]);
        assert_eq!(read("data: 1\n\ndata: 2", &[3]), ["1", "2"]);
        assert_eq!(read("error: 7\n\n", &[3]), [r#"{"error": 7}"#]);
    }

    #[test]
    fn an_endless_line_is_refused_in_either_form() {
        for start in ["data: ", ": ", "{"] {
            let mut events = Events::default();
            events.feed(start.as_bytes()).unwrap();
            assert_eq!(events.feed(&vec![b'x'; LARGEST_EVENT]), Err(TooLarge));
        }
    }
}
