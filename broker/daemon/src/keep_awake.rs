//! Holds off idle sleep while tasks run.

use std::{process::Stdio, time::Duration};

use handoff_settings::LiveSettings;
use tokio::{
    process::Command,
    sync::{oneshot, watch},
    time::timeout,
};

/// How long to stay awake after a task, so that a series of tasks shares one inhibitor process.
const LINGER: Duration = Duration::from_secs(5);
const EXIT_DEADLINE: Duration = Duration::from_secs(2);

/// Both programs prevent sleep while `cat` runs. `cat` ends when its input closes, which also
/// happens if the daemon is killed.
const INHIBITOR: (&str, &[&str]) = match cfg!(target_os = "macos") {
    true => ("caffeinate", &["-i", "cat"]),
    false => (
        "systemd-inhibit",
        &[
            "--what=idle",
            "--who=Handoff",
            "--why=Waiting for ChatGPT",
            "cat",
        ],
    ),
};

/// Returns when the sender of `busy` is gone.
pub async fn run(busy: watch::Receiver<bool>, settings: LiveSettings) {
    hold_while_busy(busy, settings, LINGER, || {
        let (hold, released) = oneshot::channel();
        tokio::spawn(async move {
            let (program, arguments) = INHIBITOR;
            if let Err(cause) = inhibit(Command::new(program).args(arguments), released).await {
                tracing::warn!(program, %cause, "cannot hold off idle sleep");
            }
        });
        hold
    })
    .await;
}

/// What `acquire` returns is kept for as long as the machine should stay awake.
async fn hold_while_busy<Hold>(
    mut busy: watch::Receiver<bool>,
    mut settings: LiveSettings,
    linger: Duration,
    mut acquire: impl FnMut() -> Hold,
) {
    let mut hold = None;
    loop {
        let is_busy = *busy.borrow_and_update();
        if !settings.borrow_and_update().daemon.keep_awake {
            hold = None;
        } else if is_busy {
            hold.get_or_insert_with(&mut acquire);
        }
        tokio::select! {
            changed = busy.changed() => if changed.is_err() { return },
            Ok(()) = settings.changed() => {}
            () = tokio::time::sleep(linger), if hold.is_some() && !is_busy => hold = None,
        }
    }
}

async fn inhibit(command: &mut Command, released: oneshot::Receiver<()>) -> anyhow::Result<()> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let input = child.stdin.take();
    tokio::select! {
        status = child.wait() => anyhow::bail!("it ended early, with {}", status?),
        _ = released => drop(input),
    }
    timeout(EXIT_DEADLINE, child.wait()).await??;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, pin::pin, rc::Rc, sync::Arc};

    use futures::poll;
    use handoff_settings::Settings;

    use super::*;

    #[tokio::test]
    async fn a_run_of_tasks_shares_one_hold_until_the_setting_is_turned_off() {
        let (busy, busy_receiver) = watch::channel(false);
        let (settings, live) = watch::channel(Arc::new(Settings::default()));
        let acquired = Rc::new(Cell::new(0));
        let acquire = || {
            acquired.set(acquired.get() + 1);
            Rc::clone(&acquired)
        };
        let acquired_and_held = || (acquired.get(), Rc::strong_count(&acquired) - 1);
        let mut running = pin!(hold_while_busy(busy_receiver, live, LINGER * 1000, acquire));
        assert!(poll!(&mut running).is_pending());
        assert_eq!(acquired_and_held(), (0, 0));
        for is_busy in [true, false, true, false, true] {
            busy.send_replace(is_busy);
            assert!(poll!(&mut running).is_pending());
            assert_eq!(acquired_and_held(), (1, 1));
        }
        settings.send_modify(|settings| Arc::make_mut(settings).daemon.keep_awake = false);
        assert!(poll!(&mut running).is_pending());
        assert_eq!(acquired_and_held(), (1, 0));
        drop(busy);
        assert!(poll!(&mut running).is_ready());
    }

    #[tokio::test]
    async fn the_hold_ends_after_the_last_task() {
        let (busy, busy_receiver) = watch::channel(true);
        let (_, live) = watch::channel(Arc::new(Settings::default()));
        let (hold, released) = oneshot::channel::<()>();
        let mut hold = Some(hold);
        let acquire = || hold.take();
        let mut running = pin!(hold_while_busy(
            busy_receiver,
            live,
            Duration::ZERO,
            acquire
        ));
        assert!(poll!(&mut running).is_pending());
        busy.send_replace(false);
        tokio::select! {
            () = running => panic!("it should outlive the hold"),
            _ = released => {}
        }
    }

    #[tokio::test]
    async fn the_program_ends_when_its_input_closes() {
        let (_, released) = oneshot::channel();
        inhibit(&mut Command::new("cat"), released).await.unwrap();
        let (_hold, released) = oneshot::channel();
        let error = inhibit(&mut Command::new("false"), released).await;
        let error = error.unwrap_err().to_string();
        assert_eq!(error, "it ended early, with exit status: 1");
    }
}
