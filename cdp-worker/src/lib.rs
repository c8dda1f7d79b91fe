//! ChatGPT's web page, and Chrome.

pub mod markdown;
