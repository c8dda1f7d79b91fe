//! Joins the overlapping windows of a list that is never mounted whole. Pure.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Item<Content> {
    pub key: String,
    /// Grows as more of the item is mounted.
    pub size: usize,
    /// Left out if a version as full is already known.
    pub content: Option<Content>,
}

pub struct Stitched<Content> {
    /// In the page's order.
    items: Vec<Item<Content>>,
    /// Windows that share nothing with the known ones lie before them.
    upwards: bool,
    /// Two windows did not overlap, so something may lie between them.
    pub has_gap: bool,
}

impl<Content> Stitched<Content> {
    pub fn new(upwards: bool) -> Self {
        Self {
            items: Vec::new(),
            upwards,
            has_gap: false,
        }
    }

    pub fn add(&mut self, window: Vec<Item<Content>>) {
        let overlap = window.iter().find_map(|item| self.position(&item.key));
        self.has_gap |= overlap.is_none() && !self.items.is_empty();
        let far_end = if self.upwards { 0 } else { self.items.len() };
        let mut next = overlap.unwrap_or(far_end);
        for item in window {
            match self.position(&item.key) {
                Some(known) => {
                    if item.content.is_some() && item.size > self.items[known].size {
                        self.items[known] = item;
                    }
                    // A pinned chat is listed twice.
                    next = next.max(known + 1);
                }
                None => {
                    self.items.insert(next, item);
                    next += 1;
                }
            }
        }
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.items.iter().position(|item| item.key == key)
    }

    pub fn first_key(&self) -> Option<&str> {
        self.items.first().map(|item| item.key.as_str())
    }

    pub fn sizes(&self) -> BTreeMap<&str, usize> {
        let items = self.items.iter();
        items.map(|item| (item.key.as_str(), item.size)).collect()
    }

    pub fn into_contents(self) -> impl Iterator<Item = Content> {
        self.items.into_iter().filter_map(|item| item.content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A capital letter is a fuller version of its small one.
    fn stitch(upwards: bool, windows: &[&str]) -> (String, bool) {
        let mut stitched = Stitched::new(upwards);
        for window in windows {
            let item = |letter: char| Item {
                key: letter.to_lowercase().to_string(),
                size: letter.is_uppercase().into(),
                content: Some(letter),
            };
            stitched.add(window.chars().map(item).collect());
        }
        let has_gap = stitched.has_gap;
        (stitched.into_contents().collect(), has_gap)
    }

    #[test]
    fn windows_join_in_the_pages_order() {
        for (upwards, windows, joined, has_gap) in [
            (true, &["def", "bcd", "abc"][..], "abcdef", false),
            (true, &["cd", "abcde"], "abcde", false),
            (true, &["cD", "bCd"], "bCD", false),
            (true, &["ef", "ab"], "abef", true),
            (false, &["abc", "cde"], "abcde", false),
            (false, &["abcad", "de"], "abcde", false),
            (false, &["ab", "ef"], "abef", true),
        ] {
            assert_eq!(stitch(upwards, windows), (joined.into(), has_gap));
        }
    }
}
