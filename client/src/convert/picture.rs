//! An image upright, scaled to fit, and encoded again so that none of its metadata is left.

use std::io::Cursor;

use handoff_protocol::{Media, MediaType};
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage,
    codecs::{jpeg::JpegEncoder, png::PngDecoder, webp::WebPDecoder},
    imageops::FilterType,
    metadata::Orientation,
};

use super::{Converted, Outcome};

/// OpenAI's models scale anything larger down to this.
const LONGEST_SIDE: u32 = 2048;
const MAX_PIXELS: u64 = 64_000_000;
/// A PNG larger than this is a photograph, which JPEG keeps in a fraction of the size.
const LARGEST_PNG: usize = 2 << 20;
const JPEG_QUALITY: u8 = 88;

pub fn format_of(start: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let format = image::guess_format(start).ok();
    format.filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

pub fn convert(bytes: &[u8]) -> Outcome {
    let too_large = || format!("of over {} megapixels", MAX_PIXELS / 1_000_000);
    let damaged = |error: ImageError| match error {
        ImageError::Limits(_) => too_large(),
        error => format!("that is damaged ({error})"),
    };
    let format = format_of(bytes).ok_or("of an unknown format")?;
    let reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(too_large());
    }
    if format == ImageFormat::Jpeg && !has_jpeg_ending(bytes) {
        return Err("that is damaged (it is cut short)".into());
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = scaled(DynamicImage::from_decoder(decoder).map_err(damaged)?);

    let mut notes = Vec::new();
    if width.max(height) > LONGEST_SIDE {
        let (new_width, new_height) = (image.width(), image.height());
        notes.push(format!(
            "scaled from {width}×{height} to {new_width}×{new_height}"
        ));
    }
    if may_be_animated(bytes, format) {
        notes.push("only its first frame".into());
    }
    image.apply_orientation(orientation);
    Ok(Converted {
        text: String::new(),
        image: Some(encode(image, format).map_err(damaged)?),
        note: (!notes.is_empty()).then(|| notes.join("; ")),
    })
}

/// The decoder fills the missing part of a JPEG with grey, and reports no error.
fn has_jpeg_ending(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    // Earlier segments may hold a thumbnail, which has an ending of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && !matches!(marker, START_OF_SCAN | 0xff)
    {
        let length = usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(2 + length..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}

fn may_be_animated(bytes: &[u8], format: ImageFormat) -> bool {
    let bytes = Cursor::new(bytes);
    match format {
        ImageFormat::Png => PngDecoder::new(bytes).is_ok_and(|png| png.is_apng().unwrap_or(false)),
        ImageFormat::WebP => WebPDecoder::new(bytes).is_ok_and(|webp| webp.has_animation()),
        format => format == ImageFormat::Gif,
    }
}

fn scaled(mut image: DynamicImage) -> DynamicImage {
    match image.width().max(image.height()) / LONGEST_SIDE {
        // A filter keeps text sharp but takes 16 bytes a pixel, so large images are averaged.
        2.. => image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE),
        _ if image.width().max(image.height()) > LONGEST_SIDE => {
            image = image.resize(LONGEST_SIDE, LONGEST_SIDE, FilterType::CatmullRom);
        }
        _ => {}
    }
    image
}

fn encode(image: DynamicImage, source: ImageFormat) -> ImageResult<Media> {
    let image: DynamicImage = match image.color().has_alpha() {
        true => image.into_rgba8().into(),
        false => image.into_rgb8().into(),
    };
    let mut data = Vec::new();
    let mut media_type = MediaType::Png;
    if source != ImageFormat::Jpeg {
        image.write_to(Cursor::new(&mut data), ImageFormat::Png)?;
    }
    if source == ImageFormat::Jpeg || data.len() > LARGEST_PNG {
        (data, media_type) = (Vec::new(), MediaType::Jpeg);
        let encoder = JpegEncoder::new_with_quality(&mut data, JPEG_QUALITY);
        on_white(image).write_with_encoder(encoder)?;
    }
    Ok(Media {
        media_type,
        data: data.into(),
    })
}

/// JPEG has no transparency.
fn on_white(image: DynamicImage) -> RgbImage {
    let DynamicImage::ImageRgba8(image) = image else {
        return image.into_rgb8();
    };
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// White, with a black left half.
    fn drawn(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let shade = |x, _| Rgb([if x < width / 2 { 0u8 } else { 255 }; 3]);
        let image = DynamicImage::from(RgbImage::from_fn(width, height, shade));
        let mut bytes = Vec::new();
        image.write_to(Cursor::new(&mut bytes), format).unwrap();
        bytes
    }

    fn sent(bytes: &[u8]) -> (RgbImage, Media, Option<String>) {
        let Converted { image, note, .. } = convert(bytes).unwrap();
        let media = image.unwrap();
        let decoded = image::load_from_memory(&media.data).unwrap();
        (decoded.into_rgb8(), media, note)
    }

    #[test]
    fn a_photo_is_turned_upright_and_loses_its_metadata() {
        // One field, Orientation, which says to turn it a quarter clockwise.
        let exif =
            b"Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0GPS 48.85N";
        let plain = drawn(64, 32, ImageFormat::Jpeg);
        let segment = [0xff, 0xe1, 0, exif.len() as u8 + 2];
        let (image, media, note) = sent(&[&plain[..2], &segment, exif, &plain[2..]].concat());
        assert_eq!((image.dimensions(), note), ((32, 64), None));
        assert!(image[(16, 8)].0[0] < 20 && image[(16, 56)].0[0] > 235);
        assert_eq!(media.media_type, MediaType::Jpeg);
        let text = String::from_utf8_lossy(&media.data);
        assert!(!text.contains("Exif") && !text.contains("GPS"));
    }

    #[test]
    fn only_a_large_image_is_scaled() {
        for (size, format, expected, told) in [
            ((2048, 2), ImageFormat::Png, (2048, 2), None),
            (
                (3072, 6),
                ImageFormat::WebP,
                (2048, 4),
                Some("scaled from 3072×6 to 2048×4"),
            ),
            (
                (2, 9000),
                ImageFormat::Png,
                (1, 2048),
                Some("scaled from 2×9000 to 1×2048"),
            ),
            (
                (4, 4),
                ImageFormat::Gif,
                (4, 4),
                Some("only its first frame"),
            ),
        ] {
            let (image, media, note) = sent(&drawn(size.0, size.1, format));
            assert_eq!((image.dimensions(), note.as_deref()), (expected, told));
            assert_eq!(media.media_type, MediaType::Png);
        }
    }

    #[test]
    fn an_image_that_is_cut_short_is_refused() {
        use ImageFormat::{Gif, Jpeg, Png, WebP};
        for format in [Png, Jpeg, Gif, WebP] {
            let whole = drawn(64, 64, format);
            let cause = convert(&whole[..whole.len() - 24]).unwrap_err();
            assert!(cause.starts_with("that is damaged"), "{format:?}: {cause}");
        }
    }
}
