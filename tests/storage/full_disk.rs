//! Work can be stopped while the whole home is on a disk that is full.

use std::{fs, io::Write, path::PathBuf};

use handoff_settings::{Home, Kept, reserve};

use super::disks::{HANDOFF, can_mount, mounted};
use crate::support::{Rig, Running, assert_has, eventually, signal, word_after};

/// A shell that sees the home on a small disk of its own.
struct SmallDisk {
    shell: Running,
    runs: u32,
    filler: PathBuf,
}

impl SmallDisk {
    /// From here on `rig.home` is that disk, as this process can reach it.
    async fn mount(rig: &mut Rig) -> Self {
        let (home, config) = (
            rig.home.root().to_owned(),
            fs::read(rig.home.config()).unwrap(),
        );
        let mounts = ["--size", "8388608", "--tmpfs", home.to_str().unwrap()];
        let script = r#"echo "shell $$ is ready" >&2; while read -r line; do eval "$line" </dev/null >&2; done"#;
        let mut shell = Running::start(&mut mounted(rig, &mounts, &["sh", "-c", script, HANDOFF]));
        let pid = word_after(&shell.says("is ready").await, "shell ");
        rig.home = Home::new(format!("/proc/{pid}/root{}", home.display()));
        fs::write(rig.home.config(), config).unwrap();
        let filler = rig.home.root().join("filler");
        Self {
            shell,
            runs: 0,
            filler,
        }
    }

    /// Gives its output, and expects it to succeed.
    async fn run(&mut self, words: &str) -> String {
        self.runs += 1;
        let (start, end) = (format!("<{}>", self.runs), format!("</{}>", self.runs));
        let line = format!("echo '{start}' >&2; \"$0\" {words} >&2; echo \"{end} $?\"\n");
        self.shell.write(line).await;
        let said = self.shell.says(&end).await;
        let (output, code) = said.split_once(&start).unwrap().1.split_once(&end).unwrap();
        assert_eq!(code.trim(), "0", "{words}: {output}");
        output.into()
    }

    /// Also takes whatever has been freed since the last time.
    fn fill(&self) {
        let mut filler = fs::File::options()
            .create(true)
            .append(true)
            .open(&self.filler)
            .unwrap();
        while filler.write_all(&[1; 4096]).is_ok() {}
    }

    async fn start(&mut self, words: &str) -> String {
        format!("ho_{}", word_after(&self.run(words).await, "ho_"))
    }
}

#[tokio::test]
async fn the_kill_switch_cancel_and_stop_work_on_a_full_disk() {
    let mut rig = Rig::new();
    if !can_mount(&rig).await {
        return;
    }
    rig.approve(&["read", "write"]);
    let mut disk = SmallDisk::mount(&mut rig).await;
    let (task, other) = (
        disk.start("ask --detach one").await,
        disk.start("ask --detach two").await,
    );
    let job = disk.start("work --detach three").await;
    rig.queued("Turn 1").await;

    disk.fill();
    assert_has(&disk.run(&format!("cancel {task}")).await, "CANCELLED");
    disk.fill();
    disk.run(&format!("sessions stop {job}")).await;
    assert_has(&disk.run(&format!("show {job}")).await, "CANCELLED");
    // With no daemon running.
    disk.run("stop").await;
    disk.fill();
    assert_has(&disk.run(&format!("cancel {other}")).await, "CANCELLED");
    disk.fill();
    assert_has(&disk.run("read-only on").await, "is on");

    // The switch needs no reserve.
    fs::remove_dir_all(rig.home.path(Kept::Reserve)).unwrap();
    for switch in ["off", "on"] {
        disk.fill();
        disk.run(&format!("read-only {switch}")).await;
        assert_has(&disk.run("read-only").await, &format!("is {switch}"));
    }
    disk.run("stop").await;
}

#[tokio::test]
async fn a_job_whose_command_keeps_the_disk_full_can_be_cancelled() {
    let mut rig = Rig::new();
    if !can_mount(&rig).await {
        return;
    }
    rig.approve(&["read", "write", "command"]);
    rig.set("workbench.sandbox", false);
    let filler = rig.home.root().join("filler");
    let mut disk = SmallDisk::mount(&mut rig).await;
    let job = disk.start("work --detach fill").await;
    rig.env.insert("CHATGPT_MCP_HOME", rig.home.root().into());
    let chat = rig.chat("one").await;
    chat.fetch(rig.queued("Turn 1").await.task_id).await;
    let command = format!(
        "echo $$ > pid; echo ready; until [ -e go ]; do sleep 0.05; done; while :; do cat /dev/zero >> {} 2>/dev/null; sleep 0.01; done",
        filler.display()
    );
    chat.start(&command, false).await;
    rig.write("go", "");
    eventually("a full disk", async || {
        reserve::disk_is_full(&rig.home).then_some(())
    })
    .await;

    assert_has(&disk.run(&format!("cancel {job}")).await, "CANCELLED");
    let pid = fs::read_to_string(rig.workspace.join("pid")).unwrap();
    assert!(!signal(pid.trim().parse().unwrap(), 0));
    disk.run("stop").await;
}
