//! `demo --setup`: the real setup and doctor, in the sandbox. The demo does the user's part in
//! ChatGPT.

use std::{
    fs,
    io::{self, IsTerminal},
    process::Stdio,
};

use anyhow::{Context, ensure};
use handoff_stand_in::StandIn;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::sandbox::Sandbox;
use crate::{setup::ADDRESS_FOLLOWS, terminal};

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
    let mut command = sandbox.in_foreground(arguments);
    let command = command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let mut child = command
        .spawn()
        .context("Cannot run Handoff's own program")?;
    let stdout = child.stdout.take().context("The command has no stdout")?;
    let mut lines = BufReader::new(stdout).lines();
    while let Some(line) = lines.next_line().await? {
        terminal::print(&line)?;
        if let Some(url) = line.strip_prefix(ADDRESS_FOLLOWS) {
            chatgpt.add_app(url).await?;
        }
    }
    let succeeded = child.wait().await?.success();
    ensure!(
        succeeded,
        "`handoff {}` failed, as shown above",
        arguments[0]
    );
    Ok(())
}
