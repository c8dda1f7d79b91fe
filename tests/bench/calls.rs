//! How many calls and tokens it takes a chat to read a task.

use crate::{
    report::verdict,
    support::{Pages, Rig, tokens},
};

pub async fn count() {
    let rig = Rig::new();
    let sources = rig.write_sixty_sources();
    let chat = rig.chat("reader").await;
    println!(
        "\nReading a task (goals: 1 call; 12 calls and 1.3 times the source, in o200k tokens)"
    );
    for (files, most_calls, most_times) in [(&sources[..1], 1, None), (&sources[..], 12, Some(1.3))]
    {
        let mut args = vec!["ask", "Review these."];
        args.extend(files.iter().flat_map(|(path, _)| ["-f", path.as_str()]));
        let estimate = rig.json(&[&args[..], &["--dry-run"]].concat()).await;
        let task = rig.run(&[&args[..], &["--detach"]].concat()).await.ok();
        let pages = Pages::fetch(&chat, task.stdout.trim()).await;
        let source: usize = files.iter().map(|(_, text)| tokens(text)).sum();
        let bytes: usize = files.iter().map(|(_, text)| text.len()).sum();
        let (calls, shown) = (pages.0.len(), tokens(&pages.text()));
        let times = shown as f64 / source as f64;
        println!(
            "  {:>2} files, {bytes:>6} bytes  {calls:>2} calls  {shown:>5} tokens for {source:>5}, {times:.2} times (--dry-run: {})  {}",
            files.len(),
            estimate["tokensToRead"],
            verdict(calls <= most_calls && most_times.is_none_or(|most| times <= most))
        );
    }
}
