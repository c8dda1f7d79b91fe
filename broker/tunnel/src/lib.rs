//! Tells whether ChatGPT can reach the connector endpoint.
