//! Desktop notifications, through the system's own program.

use std::{process::Stdio, time::Duration};

use tokio::{process::Command, time::timeout};

const DEADLINE: Duration = Duration::from_secs(5);
const MOST_CHARACTERS: usize = 400;

pub async fn show(title: &str, body: &str) {
    let (title, body) = (printable(title), printable(body));
    let (program, arguments) = match cfg!(target_os = "macos") {
        true => ("osascript", osascript_arguments(&title, &body)),
        false => ("notify-send", notify_send_arguments(&title, &body)),
    };
    let status = Command::new(program)
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .status();
    let cause = match timeout(DEADLINE, status).await {
        Ok(Ok(status)) if status.success() => return,
        Ok(Ok(status)) => status.to_string(),
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    tracing::warn!(program, cause, "cannot show a desktop notification");
}

fn printable(text: &str) -> String {
    let is_printable = |letter: char| !letter.is_control() || letter == '\n';
    (text.chars().take(MOST_CHARACTERS))
        .map(|letter| if is_printable(letter) { letter } else { ' ' })
        .collect()
}

/// In the body, `notify-send` expands backslash escapes and the desktop then reads markup.
fn notify_send_arguments(title: &str, body: &str) -> Vec<String> {
    let body = body
        .replace('\\', "\\\\")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    ["--app-name=Handoff", "--", title, &body]
        .map(Into::into)
        .into()
}

/// The text is the script's input, and never part of the script.
fn osascript_arguments(title: &str, body: &str) -> Vec<String> {
    let script = [
        "on run argv",
        "display notification (item 2 of argv) with title (item 1 of argv)",
        "end run",
    ];
    let script = script.into_iter().flat_map(|line| ["-e", line]);
    script.chain(["--", title, body]).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let (title, body) = ("-u", r#"Vec<u8> & "C:\074""#);
        let escaped = r#"Vec&lt;u8&gt; &amp; "C:\\074""#;
        assert_eq!(
            notify_send_arguments(title, body)[1..],
            ["--", title, escaped]
        );
        assert_eq!(osascript_arguments(title, body)[6..], ["--", title, body]);
        assert_eq!(printable("a\0b\n🙂"), "a b\n🙂");
        assert_eq!(printable(&"é".repeat(999)), "é".repeat(400));
    }
}
