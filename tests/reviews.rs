//! Reviews and their findings, second opinions, and files that come back with an answer.

mod findings;
mod gathering;
mod returned_files;

use serde_json::{Value, json};

use crate::support::Rig;

const BANK: &str = "def pay(account, amount):\n    check(account)\n    account.take(amount)\n";
const CHANGED_BANK: &str = "# Payments.\ndef pay(account, amount):\n    account.take(amount * 2)\n";

async fn commit_all(rig: &Rig, message: &str) {
    rig.git(&["add", "."]).await;
    rig.git(&["commit", "-qm", message]).await;
}

/// A repository on the branch `fees`, which has changed `bank.py`.
async fn on_a_branch() -> Rig {
    let rig = Rig::new();
    rig.git(&["init", "-qb", "main"]).await;
    rig.write("bank.py", BANK);
    commit_all(&rig, "Start").await;
    rig.git(&["checkout", "-qb", "fees"]).await;
    rig.write("bank.py", CHANGED_BANK);
    commit_all(&rig, "Charge a fee").await;
    rig
}

/// Starts a review without waiting, and returns its id.
async fn review(rig: &Rig, args: &[&str]) -> String {
    let started = rig.run(&[&["review", "--detach"], args].concat()).await;
    started.ok().stdout.trim().into()
}

fn finding(file: &str, line: usize, quote: &str) -> Value {
    json!({
        "severity": "high", "title": "Charged twice", "file": file, "line": line, "quote": quote,
        "detail": "Each payment doubles.", "fix": "Add the fee.",
    })
}

/// Each finding as `file:line check`.
fn checks(findings: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |it: &Value| {
        format!(
            "{}:{} {}",
            text(&it["file"]),
            it["line"],
            text(&it["check"])
        )
    };
    findings.as_array().unwrap().iter().map(describe).collect()
}
