//! Reads the body of an authenticated request, in bounded time and memory.

use std::time::Duration;

use axum::{
    body::{Body, Bytes, to_bytes},
    http::StatusCode,
};
use handoff_protocol::limits::CONNECTOR_REQUEST_BYTES;
use tokio::time::timeout;

use crate::crowd::Crowd;

const MAX_ARRIVING: usize = 32;
/// ChatGPT has abandoned the call by this time.
const DEADLINE: Duration = Duration::from_secs(60);
/// A JSON value of two bytes can take a hundred times as much memory once it is parsed.
const MAX_VALUES: usize = 10_000;

pub type Refusal = (StatusCode, String);

pub struct Intake(Crowd);

impl Intake {
    pub fn new() -> Self {
        Self(Crowd::new(MAX_ARRIVING))
    }

    pub async fn receive(&self, body: Body) -> Result<Bytes, Refusal> {
        let too_slow = || {
            let message = "The request's body came too slowly. Send it again.";
            (StatusCode::REQUEST_TIMEOUT, message.into())
        };
        let too_large = |message| (StatusCode::PAYLOAD_TOO_LARGE, message);
        let mut place = self.0.join().await;
        let arrival = tokio::select! {
            biased;
            arrival = timeout(DEADLINE, to_bytes(body, CONNECTOR_REQUEST_BYTES)) => arrival,
            () = place.lost() => return Err(too_slow()),
        };
        // The only other failure is a caller that has hung up.
        let body = arrival.map_err(|_| too_slow())?.map_err(|_| {
            too_large(format!(
                "The request is over {} MiB. Submit a long result in parts, one call for each.",
                CONNECTOR_REQUEST_BYTES >> 20
            ))
        })?;
        if count_values(&body) > MAX_VALUES {
            return Err(too_large(format!(
                "The request has over {MAX_VALUES} JSON values. Send shorter lists."
            )));
        }
        Ok(body)
    }
}

/// Estimates the number of JSON values without parsing. Each follows a bracket or a comma outside a
/// string.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => _ = bytes.next(),
            b'[' | b'{' | b',' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    #[test]
    fn text_is_one_value_whatever_it_holds() {
        assert_eq!(count_values(br#"{"a": [1, "[,\",{\\"], "b": 2}"#), 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_that_drips_is_given_up() {
        let drips = stream::iter(0..100).then(async |_| {
            tokio::time::sleep(DEADLINE / 10).await;
            Ok::<_, std::io::Error>(" ")
        });
        let refusal = Intake::new().receive(Body::from_stream(drips)).await;
        assert_eq!(refusal.unwrap_err().0, StatusCode::REQUEST_TIMEOUT);
    }
}
