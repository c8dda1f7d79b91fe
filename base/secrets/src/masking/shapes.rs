//! Runs the rules that are one pattern each.

use super::{
    Finding,
    places::PLACES,
    providers::PROVIDERS,
    search::{Scan, Search},
};

pub(super) struct Shape {
    pub kind: &'static str,
    /// The first group that takes part in a match is the credential.
    pub search: Search,
    pub is_real: fn(&str) -> bool,
}

fn all() -> impl Iterator<Item = &'static Shape> {
    PROVIDERS.iter().chain(&PLACES)
}

pub(super) fn searches() -> impl Iterator<Item = &'static Search> {
    all().map(|shape| &shape.search)
}

pub(super) fn find(scan: &Scan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for shape in all() {
        let spans = scan.groups(&shape.search).into_iter();
        let spans = spans.filter(|span| (shape.is_real)(&scan.text[span.clone()]));
        findings.extend(spans.map(|span| Finding {
            kind: shape.kind,
            span,
        }));
    }
    findings
}
