//! Random changes by patch and by command, with the user's edits between them.

use std::{fs, path::Path};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::{replace, rig, sh, tree};

const SEEDS: u64 = 4;
const STEPS: usize = 14;
const SHARED: [&str; 2] = ["a.txt", "dir/b.txt"];
/// Three lines apart, as git does not merge changes to neighbouring lines.
const SLOTS: usize = 8;

fn start(top: &Path) {
    fs::create_dir_all(top.join("dir")).unwrap();
    fs::create_dir_all(top.join("theirs/empty")).unwrap();
    let slots = (0..SLOTS).map(|slot| format!("slot {slot}\nbelow {slot}\nfar below {slot}\n"));
    for name in SHARED.into_iter().chain(["theirs/0", "theirs/1"]) {
        fs::write(top.join(name), slots.clone().collect::<String>()).unwrap();
    }
}

fn edit(file: &str, slot: usize, text: &str) -> String {
    format!("sed 's/^slot {slot}.*/slot {slot} {text}/' {file} > t; cat t > {file}; rm t")
}

#[tokio::test]
async fn undo_gives_exactly_the_tree_that_the_user_alone_would_have() {
    for seed in 0..SEEDS {
        let (rig, mut random) = (rig(), StdRng::seed_from_u64(seed));
        rig.set("workbench.sandbox", false);
        // The user makes the same edits here, where no chat works.
        let alone = rig.folder("alone");
        [&rig.workspace, &alone]
            .into_iter()
            .for_each(|top| start(top));
        let (chat, task) = rig.bound_chat("one").await;
        for step in 0..STEPS {
            let file = SHARED[random.random_range(0..SHARED.len())];
            let slot = random.random_range(0..SLOTS / 2) * 2;
            let own = format!("theirs/{}", random.random_range(0..3));
            match random.random_range(0..9) {
                0 | 1 => {
                    let text = super::text(&rig, file);
                    let old = text
                        .lines()
                        .find(|line| line.starts_with(&format!("slot {slot}")));
                    let new = format!("slot {slot} patch {step}\n+added {step}");
                    replace(&chat, file, old.unwrap(), &new).await.unwrap();
                }
                2 => drop(
                    chat.add_file(&format!("dir/new/{step}"), "x")
                        .await
                        .unwrap(),
                ),
                kind => {
                    let command = match kind {
                        3 => edit(file, slot, &format!("command {step}")),
                        4 => format!("rm -rf {own} theirs/empty"),
                        5 => format!(
                            "rm -rf {own}; mkdir -p {own}/in; printf '\\0{step}' > {own}/in/bin"
                        ),
                        6 => format!("rm -rf {own}; ln -s ../a.txt {own}"),
                        7 => format!("chmod 7{}0 {file}", step % 8),
                        _ => format!("mv {own} theirs/moved-{step} || true"),
                    };
                    assert_eq!(chat.run(&command).await.0, 0, "seed {seed}: {command}");
                }
            }
            let users = match random.random_range(0..5) {
                0 | 1 => edit(file, slot + 1, &format!("user {step}")),
                2 => format!("mkdir -p dir/mine; echo {step} > dir/mine/{}", step % 3),
                3 => format!("rm -f dir/mine/{}", step % 3),
                _ => continue,
            };
            sh(&rig, &format!("{users}; cd '{}'; {users}", alone.display())).await;
        }
        chat.submit(&task, "Done.").await;
        let worked = tree(&rig.workspace);
        let undo = rig.json(&["undo", &task]).await["undo"].take();
        assert_eq!(tree(&rig.workspace), tree(&alone), "seed {seed}");
        rig.run(&["undo", undo.as_str().unwrap()]).await.ok();
        assert_eq!(tree(&rig.workspace), worked, "seed {seed}");
    }
}
