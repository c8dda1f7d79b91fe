//! A Jupyter notebook's cells and their text output, without plots, widgets and metadata.

use handoff_protocol::text;
use regex::Regex;
use serde_json::Value;

use super::{Converted, Outcome};

/// A terminal's colours in a traceback, and an image that is pasted into Markdown.
const NOISE: &str = r"\x1b\[[0-9;]*[A-Za-z]|;base64,[A-Za-z0-9+/=]{200,}";
/// An output's forms, best first.
const TEXT_TYPES: [&str; 4] = ["text/markdown", "text/plain", "text/latex", "text/html"];

pub fn convert(bytes: &[u8]) -> Outcome {
    let notebook: Value = serde_json::from_str(&text::decode(bytes).text)
        .map_err(|error| format!("that is not valid JSON ({error})"))?;
    let cells = notebook["cells"].as_array();
    let cells = cells.ok_or("that is not in format 4")?;
    let (mut text, mut left_out) = (String::new(), 0);
    for (number, cell) in (1..).zip(cells) {
        let kind = cell["cell_type"].as_str().unwrap_or("raw");
        let run = (cell["execution_count"].as_u64()).map(|count| format!(", In [{count}]"));
        let run = run.unwrap_or_default();
        text += &format!("# %% Cell {number} ({kind}{run})\n");
        text += &joined(&cell["source"], "");
        left_out += cell["attachments"].as_object().map_or(0, |all| all.len());
        for output in cell["outputs"].as_array().into_iter().flatten() {
            text += "# Output:\n";
            text += &output_text(output, &mut left_out);
        }
        text.push('\n');
    }
    let noise = Regex::new(NOISE).map_err(|error| error.to_string())?;
    let text = noise.replace_all(&text, |found: &regex::Captures<'_>| {
        let is_image = found[0].starts_with(';');
        left_out += usize::from(is_image);
        if is_image { ";[left out]" } else { "" }
    });
    let note = match left_out {
        0 => "its cells and their text output".into(),
        1 => "its cells and their text output, without 1 image".into(),
        count => format!("its cells and their text output, without {count} images"),
    };
    Ok(Converted {
        text: text.into(),
        image: None,
        note: Some(note),
    })
}

fn output_text(output: &Value, left_out: &mut usize) -> String {
    let Some(data) = output["data"].as_object() else {
        let traceback = joined(&output["traceback"], "\n");
        return match (output["ename"].as_str(), output["evalue"].as_str()) {
            (Some(name), Some(value)) if traceback.is_empty() => format!("{name}: {value}\n"),
            _ => traceback + &joined(&output["text"], ""),
        };
    };
    let best = TEXT_TYPES.iter().find_map(|kind| data.get(*kind));
    let mut text = best.map(|best| joined(best, "")).unwrap_or_default();
    let image = data.keys().find(|kind| kind.starts_with("image/"));
    *left_out += usize::from(image.is_some());
    if let Some(kind) = image.or(data.keys().next().filter(|_| best.is_none())) {
        text += &format!("[{kind} left out]\n");
    }
    text
}

/// A notebook has text as one string or as a list of them. The result ends a line, unless empty.
fn joined(value: &Value, between: &str) -> String {
    let parts = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let parts: Vec<_> = parts.iter().filter_map(Value::as_str).collect();
    let text = parts.join(between);
    match text.is_empty() || text.ends_with('\n') {
        true => text,
        false => text + "\n",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn q4_cells_and_text_output_are_kept_and_images_are_not() {
        let plot = "iVBORw0K".repeat(100);
        let notebook = json!({ "metadata": { "widgets": plot }, "cells": [
            { "cell_type": "markdown", "source": format!("![a](data:image/png;base64,{plot})") },
            { "cell_type": "code", "execution_count": 7, "source": ["x = 1\n", "plot(x)"], "outputs": [
                { "output_type": "stream", "text": ["ready\n"] },
                { "data": { "image/png": plot, "text/plain": ["<Figure>"] } },
                { "data": { "text/html": "<table>", "text/plain": "a  b" } },
                { "ename": "E", "evalue": "v", "traceback": ["\u{1b}[0;31mE\u{1b}[0m: v", "line 2"] },
            ] },
        ] });
        let saved = format!("\u{feff}{notebook:#}").replace('\n', "\r\n");
        let Converted { text, note, .. } = convert(saved.as_bytes()).unwrap();
        assert_eq!(
            text,
            "# %% Cell 1 (markdown)\n![a](data:image/png;[left out])\n\n\
             # %% Cell 2 (code, In [7])\nx = 1\nplot(x)\n# Output:\nready\n\
             # Output:\n<Figure>\n[image/png left out]\n# Output:\na  b\n# Output:\nE: v\nline 2\n\n"
        );
        assert!(note.unwrap().ends_with("without 2 images"));
    }
}
