//! Combines captures from several monitors into one PNG.

use handoff_protocol::{Error, ErrorCode, tools::Image};
use image::{
    RgbImage,
    codecs::png::{CompressionType, FilterType, PngEncoder},
};

use crate::{Result, geometry::Rect, platform::failed};

const MAX_HEIGHT: f64 = 2560.0;
/// The largest PNG: 8 MiB once in base64, less room for the text.
const MAX_BYTES: usize = 6 * 1024 * 1024 - 32 * 1024;
/// The sum of the weights of one pixel's sources. A byte multiplied by it twice still fits in 32
/// bits.
const WHOLE: usize = 1 << 12;

/// For each of `to` output pixels, the first of the `from` input pixels that it covers, and the
/// weight of each one covered.
fn coverage(from: usize, to: usize) -> Vec<(usize, Vec<u32>)> {
    let pixel = |index: usize| {
        let (start, end) = (index * from, (index + 1) * from);
        let share = |edge: usize| (edge.clamp(start, end) - start) * WHOLE / from;
        let weight = |source: usize| (share((source + 1) * to) - share(source * to)) as u32;
        (
            start / to,
            (start / to..end.div_ceil(to)).map(weight).collect(),
        )
    };
    (0..to).map(pixel).collect()
}

/// Scales `source` into `place` by area averaging, which keeps small text legible and is faster
/// than `image`'s filters.
fn paint(source: &RgbImage, canvas: &mut RgbImage, place: Rect) {
    let (stride, canvas_stride) = (source.width() as usize * 3, canvas.width() as usize * 3);
    let columns = coverage(source.width() as usize, place.width as usize);
    let rows = coverage(source.height() as usize, place.height as usize);
    let lines = canvas
        .chunks_exact_mut(canvas_stride)
        .skip(place.y as usize);
    let mut blend = vec![0_u32; stride];
    for ((first, weights), line) in rows.iter().zip(lines) {
        blend.fill(0);
        for (row, weight) in source.chunks_exact(stride).skip(*first).zip(weights) {
            for (sum, byte) in blend.iter_mut().zip(row) {
                *sum += u32::from(*byte) * weight;
            }
        }
        let pixels = &mut line.as_chunks_mut::<3>().0[place.x as usize..];
        for ((first, weights), pixel) in columns.iter().zip(pixels) {
            let (mut red, mut green, mut blue) = (0, 0, 0);
            for (from, weight) in blend.as_chunks::<3>().0[*first..].iter().zip(weights) {
                red += from[0] * weight;
                green += from[1] * weight;
                blue += from[2] * weight;
            }
            *pixel = [(red >> 24) as u8, (green >> 24) as u8, (blue >> 24) as u8];
        }
    }
}

/// Draws `area` from `pieces`, each a part of it with its pixels. Anything that no monitor shows is
/// black.
pub fn compose(area: Rect, mut pieces: Vec<(Rect, RgbImage)>, max_width: i32) -> RgbImage {
    pieces.retain(|(_, image)| !image.is_empty());
    let density =
        |(part, image): &(Rect, RgbImage)| f64::from(image.width()) / f64::from(part.width);
    let scale = (pieces.iter().map(density).fold(1.0, f64::max))
        .min(f64::from(max_width) / f64::from(area.width))
        .min(MAX_HEIGHT / f64::from(area.height));
    let scaled = |length: i32| ((f64::from(length) * scale).round() as i32).max(1);
    let whole = Rect::new(0, 0, scaled(area.width), scaled(area.height));
    let size = (whole.width.cast_unsigned(), whole.height.cast_unsigned());
    let fits = |(part, image): &(Rect, RgbImage)| *part == area && image.dimensions() == size;
    if let Some(index) = pieces.iter().position(fits) {
        return pieces.swap_remove(index).1;
    }
    let mut canvas = RgbImage::new(size.0, size.1);
    for (part, image) in &pieces {
        if let Some(place) = area.map_rect(*part, whole).overlap(whole) {
            paint(image, &mut canvas, place);
        }
    }
    canvas
}

pub fn png(image: &RgbImage) -> Result<Image> {
    let mut bytes = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Up);
    image
        .write_with_encoder(encoder)
        .map_err(failed("encode the screenshot"))?;
    if bytes.len() > MAX_BYTES {
        return Err(Error::new(
            ErrorCode::TooLarge,
            "DESKTOP_RESULT_TOO_LARGE: The screenshot is over 8 MiB. Ask for a smaller width.",
        ));
    }
    Ok(Image {
        media_type: "image/png".into(),
        bytes,
    })
}
