//! Reads images. Each is fully decoded first, because a corrupt image ends ChatGPT's turn.

use std::io::{Cursor, Read};

use handoff_protocol::{
    Error, ErrorCode,
    tools::{Image, Output},
};
use image::{ImageFormat, ImageReader};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Result,
    policy::{ResolvedPath, View},
};

const MAX_BYTES: u64 = 6_242_304;
const MAX_PIXELS: u64 = 16 * 1024 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageInput {
    /// The image's path.
    path: String,
}

fn format_of(start: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::*;
    let format = image::guess_format(start).ok();
    format.filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

pub fn is_image(start: &[u8]) -> bool {
    format_of(start).is_some()
}

pub fn view_image(view: &View, input: ImageInput) -> Result<Output> {
    Ok(Output {
        images: vec![load(&view.find(&input.path)?)?],
        ..Output::default()
    })
}

pub fn load(resolved: &ResolvedPath) -> Result<Image> {
    let shown = &resolved.shown;
    let too_large = || {
        let message = format!(
            "{shown} is too large; an image may have {MAX_BYTES} bytes and {MAX_PIXELS} pixels."
        );
        Error::new(ErrorCode::TooLarge, message)
    };
    let invalid = || {
        Error::invalid(format!(
            "{shown} has invalid data: it is not a whole PNG, JPEG, GIF or WebP image."
        ))
    };
    let mut bytes = Vec::new();
    let read = resolved
        .open_file()?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes);
    if read.map_err(|error| resolved.failure(&error))? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let format = format_of(&bytes).ok_or_else(invalid)?;
    let reader = || ImageReader::with_format(Cursor::new(&bytes), format);
    let (width, height) = reader().into_dimensions().map_err(|_| invalid())?;
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(too_large());
    }
    reader().decode().map_err(|_| invalid())?;
    Ok(Image {
        media_type: format.to_mime_type().into(),
        bytes,
    })
}
