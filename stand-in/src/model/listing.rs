//! Reading files out of a page's text, as a model does: by their headings and line numbers.

use anyhow::{Context, Result, bail};

/// One file's text, without the numbers.
#[derive(Debug, Default, PartialEq)]
pub struct ShownFile {
    pub text: String,
    /// Its place among the images of its result, from 1.
    pub image: Option<usize>,
}

/// The files of a task, in the order in which its pages show them.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<ShownFile>,
    continues: bool,
}

impl Listing {
    pub fn read(&mut self, text: &str) -> Result<()> {
        for line in text.split_inclusive('\n') {
            if let Some(heading) = line.strip_prefix("==> ") {
                if !std::mem::take(&mut self.continues) {
                    let image = (heading.strip_suffix(" of this result) <==\n"))
                        .and_then(|start| start.rsplit_once("(image ")?.1.parse().ok());
                    self.files.push(ShownFile {
                        image,
                        ..ShownFile::default()
                    });
                }
                continue;
            }
            let file = self.files.last_mut().context("text before any heading")?;
            if let Some(remark) = line.strip_prefix("\\ ") {
                self.continues = remark.contains("next page");
                // These two say that the line end before them is not the file's.
                if remark.starts_with("This line") || remark.starts_with("No newline") {
                    file.text.pop();
                }
                continue;
            }
            file.text += match line.split_once('\t') {
                Some((number, rest)) if number.bytes().all(|byte| byte.is_ascii_digit()) => rest,
                None if line.trim().is_empty() => line,
                _ => bail!("a line has no number: {line:.40}"),
            };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_put_together_across_pages() {
        let mut listing = Listing::default();
        for page in [
            "==> a <==\n1\tone\n\n\\ Continued on the next page\n",
            "==> a (continued) <==\n3\tth\n\\ This line is continued on the next page\n",
            "==> a (continued) <==\n3\tree\n\\ No newline at end of file\n==> b (image 1 of this result) <==\n",
        ] {
            listing.read(page).unwrap();
        }
        let read: Vec<_> = (listing.files.iter())
            .map(|file| (&*file.text, file.image))
            .collect();
        assert_eq!(read, [("one\n\nthree", None), ("", Some(1))]);
    }
}
