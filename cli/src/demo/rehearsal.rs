//! `demo --setup`: the real setup and doctor, in the sandbox. The demo does the user's part in
//! ChatGPT.

use std::{
    fs,
    io::{self, BufReader, IsTerminal, Read, Write},
    process::Stdio,
    thread,
};

use anyhow::{Context, ensure};
use handoff_setup::wizard::ADDRESS_FOLLOWS;
use handoff_stand_in::StandIn;
use handoff_terminal as terminal;
use tokio::sync::mpsc;

use super::sandbox::Sandbox;

const OPENING: &str = "\
This is the real `handoff setup`, in a throw-away home that has Cursor and Claude Code. ChatGPT is
simulated and already logged in, a loopback address stands in for the tunnel, and the demo adds the
app for you. Your own files and account are not touched, and nothing leaves this machine.
";

pub async fn run(sandbox: &mut Sandbox, chatgpt: &StandIn) -> anyhow::Result<()> {
    terminal::print(OPENING)?;
    for agent in [".cursor", ".claude"] {
        fs::create_dir(sandbox.user_home().join(agent))?;
    }
    chatgpt.answer_with(|question| format!("A simulated answer to: {}", question.prompt()));
    let daemon = sandbox.start_daemon().await?;
    let port = daemon.check_connector().await?.port;
    let tunnel = format!("http://127.0.0.1:{port}");
    let mut setup = vec!["setup", "--no-service", "--public-url", &tunnel];
    if !io::stdin().is_terminal() {
        setup.push("--yes");
    }
    relay(sandbox, chatgpt, &setup).await?;
    terminal::print("\n== What `handoff doctor` says now ==")?;
    relay(sandbox, chatgpt, &["doctor"]).await?;
    terminal::print(
        "\nThat was a rehearsal, and its home is deleted now. `handoff setup` does it for real.",
    )
}

/// Runs a command on the user's terminal, and adds the app when the command gives its address.
async fn relay(sandbox: &Sandbox, chatgpt: &StandIn, arguments: &[&str]) -> anyhow::Result<()> {
    // One pipe for both, or a question could overtake the text that it is about.
    let (output, input) = io::pipe()?;
    let child = (sandbox.in_foreground(arguments).stdin(Stdio::inherit()))
        .stdout(input.try_clone()?)
        .stderr(input)
        .spawn();
    let mut child = child.context("Cannot run Handoff's own program")?;
    let (sender, mut addresses) = mpsc::unbounded_channel();
    thread::spawn(move || show(output, &sender));
    while let Some(url) = addresses.recv().await {
        chatgpt.add_app(&url).await?;
    }
    ensure!(
        child.wait().await?.success(),
        "The rehearsal ends here, and its home is deleted; `handoff demo --setup` starts another"
    );
    Ok(())
}

/// Byte by byte, as a question has no line end.
fn show(output: impl Read, addresses: &mpsc::UnboundedSender<String>) -> io::Result<()> {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while let Some(byte) = output.by_ref().bytes().next().transpose()? {
        io::stdout().write_all(&[byte])?;
        if output.buffer().is_empty() {
            io::stdout().flush()?;
        }
        if byte != b'\n' {
            line.push(byte);
        } else if let Some(url) = std::mem::take(&mut line).strip_prefix(ADDRESS_FOLLOWS.as_bytes())
        {
            let _ = addresses.send(String::from_utf8_lossy(url).into());
        }
    }
    Ok(())
}
