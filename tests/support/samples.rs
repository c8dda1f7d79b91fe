//! Synthetic images and PDFs, written from the formats' specifications.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat};

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let image = DynamicImage::new_rgb8(width, height);
    image
        .write_to(Cursor::new(&mut bytes), ImageFormat::Png)
        .unwrap();
    bytes
}

/// One page with this line on it. With none, it is like a scan.
pub fn pdf(line: &str) -> Vec<u8> {
    pdf_with(
        "",
        format!("BT /F 12 Tf 72 720 Td ({line}) Tj ET").as_bytes(),
    )
}

/// One page, whose content `stream` has these further `entries` in its dictionary.
pub fn pdf_with(entries: &str, stream: &[u8]) -> Vec<u8> {
    let start = format!("<< /Length {} {entries} >>\nstream\n", stream.len());
    let objects: [&[u8]; 5] = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 5 0 R /Resources << /Font << /F 4 0 R >> >> >>",
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        &[start.as_bytes(), stream, b"\nendstream"].concat(),
    ];
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), String::new());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend(
            [
                format!("{number} 0 obj\n").as_bytes(),
                object,
                b"\nendobj\n",
            ]
            .concat(),
        );
    }
    let ending = format!(
        "xref\n0 6\n0000000000 65535 f \n{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
        file.len()
    );
    [file, ending.into()].concat()
}
