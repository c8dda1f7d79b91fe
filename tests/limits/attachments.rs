//! Images and PDFs that are damaged, or that grow without bound when they are decoded.

use super::{make_huge, run_capped};
use crate::support::{
    Rig,
    samples::{pdf, pdf_with, png},
};

/// A zlib stream, with no checksum, of `runs` times 258 spaces. It is 160 times as small.
fn deflated_spaces(runs: usize) -> Vec<u8> {
    // A last block with fixed codes, a space, and then "copy 258 bytes from one byte back".
    let bits = format!("11001010000{}0000000", "1100010100000".repeat(runs));
    let byte = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit & 1);
    [0x78, 0x01]
        .into_iter()
        .chain(bits.as_bytes().chunks(8).map(byte))
        .collect()
}

/// A JPEG whose header claims this width and height.
fn claiming(side: u16) -> Vec<u8> {
    let mut bytes = Vec::new();
    let image = image::DynamicImage::new_rgb8(8, 8);
    (image.write_to(std::io::Cursor::new(&mut bytes), image::ImageFormat::Jpeg)).unwrap();
    let frame = bytes
        .windows(2)
        .position(|pair| pair == [0xff, 0xc0])
        .unwrap();
    bytes[frame + 5..frame + 9].copy_from_slice(&side.to_be_bytes().repeat(2));
    bytes
}

#[tokio::test]
async fn a_damaged_or_exploding_image_or_pdf_is_refused() {
    let rig = Rig::new();
    rig.write("cut.png", &png(64, 64)[..60]);
    rig.write("bomb.jpg", claiming(60_000));
    rig.write("cut.pdf", &pdf("Text")[..200]);
    rig.write(
        "bomb.pdf",
        pdf_with("/Filter /FlateDecode", &deflated_spaces(2_000_000)),
    );
    make_huge(rig.workspace.join("huge.png"), &png(2, 2));
    (0..21).for_each(|number| rig.write(&format!("shots/{number}.png"), png(1, 1)));
    for (pattern, refusal) in [
        (
            "cut.png",
            "cannot attach cut.png: it is an image that is damaged",
        ),
        ("bomb.jpg", "it is an image of over 64 megapixels"),
        ("cut.pdf", "it is a PDF that is damaged"),
        ("bomb.pdf", "takes over"),
        ("huge.png", "it is over 64 MiB"),
        ("shots", "more than 20 images and PDFs"),
    ] {
        let refused = run_capped(&rig, &["ask", "Why?", "--dry-run", "-f", pattern]).await;
        refused.fails(1, refusal);
    }
}

#[tokio::test]
async fn a_page_that_the_pdf_library_panics_on_costs_only_its_text() {
    let rig = Rig::new();
    rig.write("odd.pdf", pdf_with("", b"BT /Unknown 12 Tf (Text) Tj ET"));
    let asked = run_capped(&rig, &["ask", "Why?", "--dry-run", "-f", "odd.pdf"]).await;
    let told = asked.ok().stderr;
    assert!(
        told.contains("no text could be read") && !told.contains("panicked"),
        "{told}"
    );
}
