//! The coding agent's latency while the connector endpoint is crowded.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::{io::AsyncWriteExt, net::TcpStream, task::JoinSet};

use crate::{
    pace::{rest, rounds},
    report::Table,
    support::{Era, Mcp, Rig, http},
};

const IDLE: usize = 1_000;
const SLOW: usize = 50;
const WRONG_SECRET_EVERY: Duration = Duration::from_millis(10);

pub async fn measure(samples: usize) {
    let rig = Rig::new();
    let url: url::Url = rig.connector().await.url.parse().unwrap();
    let ide = rig.mcp(Era::Initialize).await;
    let quiet = creates(&ide, "quiet", samples).await;

    let address = ("127.0.0.1", rig.connector_port.number);
    let mut held = Vec::new();
    for number in 0..IDLE + SLOW {
        let mut stream = TcpStream::connect(address).await.unwrap();
        if number >= IDLE {
            let head = format!(
                "POST {} HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n{{",
                url.path()
            );
            stream.write_all(head.as_bytes()).await.unwrap();
        }
        held.push(stream);
    }
    let mut knocking = JoinSet::new();
    knocking.spawn(async move {
        let (client, wrong) = (http(), url.join("/wrong/mcp").unwrap());
        for _ in 0..10_000 {
            assert_eq!(
                client.post(wrong.clone()).send().await.unwrap().status(),
                404
            );
            tokio::time::sleep(WRONG_SECRET_EVERY).await;
        }
    });
    let crowded = creates(&ide, "crowded", samples).await;

    let title = format!(
        "{IDLE} idle connections, {SLOW} stalled bodies and a wrong secret every {WRONG_SECRET_EVERY:?}"
    );
    let table = Table::beside(&title, "quiet endpoint", None, Some(1.5));
    table.row_beside("handoff_create_task", crowded, quiet);
}

async fn creates(ide: &Mcp, prompt: &str, samples: usize) -> Vec<Duration> {
    rest().await;
    rounds(samples, async |number| {
        tokio::time::sleep(WRONG_SECRET_EVERY * 2).await;
        let began = Instant::now();
        ide.create(&format!("{prompt} {number}"), json!({})).await;
        began.elapsed()
    })
    .await
}
