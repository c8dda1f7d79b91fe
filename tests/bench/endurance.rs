//! Whether memory and handles stay flat over many handoffs.

use futures::{StreamExt, stream};
use serde_json::json;

use crate::{
    pace::rest,
    report::verdict,
    support::{Connector, Era, Rig, Scene, answer_to},
    usage,
};

const LOOKS: usize = 10;
/// By then the databases' caches have filled.
const WARM_AT: usize = 3;

pub async fn without_browser(handoffs: usize) {
    println!("\n{handoffs} handoffs answered straight at the connector (goal: flat)");
    let rig = Rig::new();
    measure(&rig, Some(rig.connector().await), handoffs).await;
}

pub async fn through_browser(handoffs: usize) {
    println!("\n{handoffs} handoffs through the browser, in chats of twenty (goal: flat)");
    let scene = Scene::start(|_| {}).await.without_mention();
    scene.set("chat.reuse", "workspace");
    scene.connect().await;
    measure(&scene, None, handoffs).await;
    assert_eq!(scene.chatgpt.record().messages.len(), handoffs);
}

/// Each handoff is asked on stdio, and has its stop hook.
async fn measure(rig: &Rig, answerer: Option<Connector>, handoffs: usize) {
    if !usage::is_known() {
        return;
    }
    let ide = rig.mcp(Era::Initialize).await;
    let both = [rig.daemon().unwrap().pid, ide.pid as u32];
    let hand_off = async |number| {
        let prompt = format!("Question {number}");
        let id = ide
            .create(&prompt, json!({ "clientSessionId": prompt }))
            .await;
        if let Some(answerer) = &answerer {
            answerer.answer(&id, &answer_to(&prompt)).await;
        }
        assert!(rig.stop_hook(&prompt).await.is_some());
        assert_eq!(ide.answer(&id).await, answer_to(&prompt));
    };
    println!(
        "  the daemon and one stdio server:\n  {:>8}{:>10}{:>10}{:>10}",
        "after", "heap MB", "handles", "threads"
    );
    let mut looks = Vec::new();
    for look in 0..LOOKS {
        let numbers = handoffs * look / LOOKS..handoffs * (look + 1) / LOOKS;
        let done = numbers.end;
        stream::iter(numbers).for_each_concurrent(2, hand_off).await;
        rest().await;
        let heap: f64 = both
            .map(|pid| usage::megabytes(pid, "Anonymous"))
            .iter()
            .sum();
        let handles: usize = both.map(usage::handles).iter().sum();
        let threads: usize = both.map(usage::threads).iter().sum();
        println!("  {done:>8}{heap:>10.1}{handles:>10}{threads:>10}");
        looks.push((heap, handles));
    }
    let (warm, last) = (looks[WARM_AT], looks[LOOKS - 1]);
    let is_flat = last.0 <= warm.0 * 1.1 && last.1 <= warm.1 + 4;
    println!(
        "  within a tenth, and 4 handles, of the fourth look: {}",
        verdict(is_flat)
    );
}
