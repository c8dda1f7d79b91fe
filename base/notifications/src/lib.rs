//! Desktop notifications, through the system's own program.

use std::{env::consts::OS, process::Stdio, time::Duration};

use tokio::{process::Command, time::timeout};

/// PowerShell is slow to start.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_CHARACTERS: usize = 400;
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// Windows shows a toast only for a registered program, so it goes under PowerShell's own id.
const TOAST: &str = "\
$ErrorActionPreference = 'Stop'; \
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; \
$xml = $manager::GetTemplateContent('ToastText02'); \
$lines = $xml.GetElementsByTagName('text'); \
$null = $lines.Item(0).AppendChild($xml.CreateTextNode($env:TOAST_TITLE)); \
$null = $lines.Item(1).AppendChild($xml.CreateTextNode($env:TOAST_BODY)); \
$id = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe'; \
$manager::CreateToastNotifier($id).Show([Windows.UI.Notifications.ToastNotification]::new($xml))";

pub async fn show(title: &str, body: &str) {
    if let Err(cause) = try_to_show(title, body).await {
        tracing::warn!(cause, "cannot show a desktop notification");
    }
}

/// `Ok` does not prove that the user saw it, because a system silently drops notifications that it
/// does not allow.
pub async fn try_to_show(title: &str, body: &str) -> Result<(), String> {
    let mut command = command_on(OS, &printable(title), &printable(body));
    #[cfg(windows)]
    command.creation_flags(CREATE_NO_WINDOW);
    let status = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .status();
    let cause = match timeout(DEADLINE, status).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(Ok(status)) => status.to_string(),
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    let program = command.as_std().get_program().display();
    Err(format!("{program}: {cause}"))
}

/// What to do when no notification shows on `system`.
pub fn remedy(system: &str) -> &'static str {
    match system {
        "macos" => {
            "macOS drops them until Script Editor may notify: open Script Editor, run `display notification \"test\"`, and allow it in System Settings > Notifications."
        }
        "windows" => "Allow Windows PowerShell in Settings > System > Notifications.",
        _ => {
            "Install notify-send (libnotify-bin on Debian and Ubuntu), and start Handoff from your desktop session."
        }
    }
}

fn command_on(system: &str, title: &str, body: &str) -> Command {
    let (program, arguments) = match system {
        "macos" => ("osascript", osascript_arguments(title, body)),
        "windows" => {
            let arguments = ["-NoProfile", "-NonInteractive", "-Command", TOAST];
            ("powershell", arguments.map(Into::into).into())
        }
        _ => ("notify-send", notify_send_arguments(title, body)),
    };
    let mut command = Command::new(program);
    command.args(arguments);
    if system == "windows" {
        // PowerShell would run an argument as code.
        command.envs([("TOAST_TITLE", title), ("TOAST_BODY", body)]);
    }
    command
}

fn printable(text: &str) -> String {
    let is_printable = |letter: char| !letter.is_control() || letter == '\n';
    (text.chars().take(MAX_CHARACTERS))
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
    fn each_system_has_its_own_program_and_powershell_gets_the_text_in_variables() {
        let text = "'; Remove-Item $HOME";
        let commands =
            ["linux", "macos", "windows"].map(|system| command_on(system, "Title", text));
        let programs = commands
            .each_ref()
            .map(|command| command.as_std().get_program());
        assert_eq!(programs, ["notify-send", "osascript", "powershell"]);
        let windows = commands[2].as_std();
        assert!((windows.get_args()).all(|argument| !argument.to_string_lossy().contains(text)));
        assert!(
            (windows.get_envs()).any(|pair| pair == ("TOAST_BODY".as_ref(), Some(text.as_ref())))
        );
    }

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
