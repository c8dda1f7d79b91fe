//! What the rules miss in synthetic settings files, and what they change in real source trees.
//! docs/dev/performance.md has the figures and the command.

use std::{env, fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

const SETS: [&str; 2] = ["tuning", "more_tools"];
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/// Makes up credentials, the same ones for the same seed.
struct Maker(u64);

impl Maker {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = (self.0.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn draw(&mut self, alphabet: &str, length: usize) -> String {
        let letter = |_| char::from(alphabet.as_bytes()[self.below(alphabet.len())]);
        (0..length).map(letter).collect()
    }

    /// The head of tuning.txt explains each recipe.
    fn make(&mut self, recipe: &str) -> String {
        let (sort, rest) = recipe.split_once(' ').unwrap_or((recipe, ""));
        let length = rest.parse().unwrap_or(16);
        match sort {
            "alnum" => self.draw(LETTERS, length),
            "hex" => self.draw("0123456789abcdef", length),
            "upper" => self.draw(&LETTERS[26..], length),
            "signs" => {
                self.draw(LETTERS, 1)
                    + &self.draw(&format!("{LETTERS}!#$%&()*+,-.:;=?@^_~"), length - 1)
            }
            "uuid" => [8, 4, 4, 4, 12]
                .map(|n| self.make(&format!("hex {n}")))
                .join("-"),
            "bytes" => {
                BASE64_STANDARD.encode(Vec::from_iter((0..length).map(|_| self.below(256) as u8)))
            }
            "base64" => BASE64_STANDARD.encode(self.make(rest)),
            "pem" => armoured("PRIVATE KEY", &format!("\n{}\n", self.make("bytes 48"))),
            "human" => {
                let word = ["Summer", "tiger", "Blue-Moon", "R0cket", "coffee_cup"][self.below(5)];
                format!(
                    "{word}{}{}",
                    1970 + self.below(60),
                    ["", "!", "#", "$"][self.below(4)]
                )
            }
            "word" => ["swordfish", "marmalade", "opensesame"][self.below(3)].into(),
            prefix => prefix.to_owned() + &self.make(rest),
        }
    }
}

#[derive(Default)]
struct Tally {
    files: usize,
    credentials: usize,
    /// Those of which any part is left.
    missed: Vec<String>,
    /// Lines without a credential that were changed.
    damaged: Vec<String>,
}

/// Fills in each file of a set once for each seed. `«recipe»` is a credential.
fn tally(set: &str, seeds: u64) -> Tally {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/masking/tests");
    let set = fs::read_to_string(format!("{folder}/{set}.txt")).unwrap();
    let mut tally = Tally::default();
    for file in set.split("\n=== ").skip(1) {
        let (name, frame) = file.split_once('\n').unwrap();
        tally.files += 1;
        for seed in 0..seeds {
            let mut maker = Maker(seed * 1000 + tally.files as u64);
            let (mut text, mut secrets) = (String::new(), Vec::new());
            for (number, part) in frame.split(['«', '»']).enumerate() {
                let start = text.len();
                if number % 2 == 0 {
                    text += part;
                } else {
                    text += &maker.make(part);
                    secrets.push(start..text.len());
                }
            }
            let spans = Mask::default().spans(&text);
            let shown = |span: &Range<usize>| {
                let before = search::line_before(&text, span.start);
                format!("{name}: {before}«{}»", &text[span.clone()])
            };
            let is_hidden = |at| spans.iter().any(|span| span.contains(&at));
            let missed = secrets
                .iter()
                .filter(|secret| !(*secret).clone().all(is_hidden));
            tally.missed.extend(missed.map(shown));
            let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
            let needless = (spans.iter()).filter(|span| !secrets.iter().any(|s| overlap(s, span)));
            tally.damaged.extend(needless.map(shown));
            tally.credentials += secrets.len();
        }
    }
    tally
}

#[test]
fn the_settings_files_of_common_tools_are_masked() {
    for tally in SETS.map(|name| tally(name, 1)) {
        assert_eq!((tally.missed, tally.damaged), (vec![], vec![]));
    }
}

#[test]
#[ignore = "a measurement"]
fn misses() {
    for name in SETS {
        let tally = tally(name, 20);
        tally
            .missed
            .iter()
            .for_each(|line| println!("missed {line}"));
        tally
            .damaged
            .iter()
            .for_each(|line| println!("needless {line}"));
        println!(
            "{name}: {} files, {} of {} credentials missed, {} other values masked",
            tally.files,
            tally.missed.len(),
            tally.credentials,
            tally.damaged.len()
        );
    }
}

/// Masks each UTF-8 file of up to 256 KiB under the folders in `TREES`, each by itself.
#[test]
#[ignore = "a measurement"]
fn damage() {
    for tree in env::split_paths(&env::var_os("TREES").unwrap_or_default()) {
        let (mut paths, mut files, mut lines, mut changed) = (vec![PathBuf::from(&tree)], 0, 0, 0);
        while let Some(path) = paths.pop() {
            let found = path.symlink_metadata().unwrap();
            if found.is_dir() {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if found.is_file()
                && found.len() <= 256 * 1024
                && let Ok(text) = fs::read_to_string(&path)
            {
                let mut spans = Mask::default().spans(&text);
                spans.dedup_by(|next, last| !text[last.end..next.start].contains('\n'));
                files += 1;
                lines += text.lines().count();
                changed += spans.len();
                for span in spans {
                    let before = search::line_before(&text, span.start).trim_start();
                    let before = handoff_protocol::paging::fitting_end(before, 80);
                    let value = handoff_protocol::paging::shortened(&text[span], 60);
                    println!("{}\t{before}«{value}»", path.display());
                }
            }
        }
        println!(
            "{}: {changed} of {lines} lines changed, in {files} files",
            tree.display()
        );
    }
}
