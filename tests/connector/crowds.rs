//! Callers that are many, slow or endless do not keep ChatGPT or the coding agent out.

use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{exchange, list_tools};
use crate::support::{Connector, Era, Mcp, Rig, Running, assert_has, within};

async fn daemon_with(caps: &[&str]) -> (Rig, Connector, Mcp) {
    handoff_server::open_files::raise_limit();
    let rig = Rig::new();
    let start = Running::start(&mut rig.capped(caps, &["list"]));
    start.finish().await.ok();
    let (chatgpt, ide) = (rig.connector().await, rig.mcp(Era::Discover).await);
    (rig, chatgpt, ide)
}

async fn assert_a_handoff_works(chatgpt: &Connector, ide: &Mcp, prompt: &str) {
    let id = ide.create(prompt, json!({})).await;
    chatgpt.answer(&id, "the answer").await;
    assert_eq!(ide.answer(&id).await, "the answer");
}

fn head(path: &str, framing: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\n{framing}\r\n\r\n"
    )
}

fn path_of(chatgpt: &Connector) -> String {
    url::Url::parse(&chatgpt.url).unwrap().path().into()
}

async fn call_and_stay(port: u16, opening: &str) -> TcpStream {
    let connecting = TcpStream::connect(("127.0.0.1", port));
    let mut stream = within("a connection", connecting).await.unwrap();
    // It may have been hung up on already.
    let _ = stream.write_all(opening.as_bytes()).await;
    stream
}

/// All that is said until the daemon hangs up.
async fn heard(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut bytes = Vec::new();
    let _ = within("a hang-up", stream.read_to_end(&mut bytes)).await;
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn a_thousand_callers_that_never_finish_starve_nobody() {
    for open_files in ["-n 256", "-n 1024", "-S -n 256"] {
        let (rig, chatgpt, ide) = daemon_with(&[open_files]).await;
        let (daemon, connector) = (rig.daemon().unwrap(), rig.connector_port.number);
        let unfinished = |path: &str| head(path, "Content-Length: 100") + "{";
        let callers = [
            (connector, String::new()),
            (connector, "POST /mcp HTTP/1.1\r\nHo".into()),
            (connector, head("/wrong/mcp", "Content-Length: 0")),
            (connector, head("/mcp", "Authorization: Bearer wrong")),
            (connector, unfinished("/wrong/mcp")),
            (connector, unfinished(&path_of(&chatgpt))),
            (daemon.port, String::new()),
        ];
        let mut crowd = Vec::new();
        // The first of each kind is heard before there is any need to make room.
        for each in [1].into_iter().chain([17; 10]) {
            for (port, opening) in callers.iter().cycle().take(each * callers.len()) {
                crowd.push(call_and_stay(*port, opening).await);
            }
            // It is answered after all of those were accepted, so the next never overflow the backlog.
            assert_eq!(exchange(list_tools(&chatgpt.url)).await.0, 200);
        }
        assert_a_handoff_works(&chatgpt, &ide, "through a client that was there").await;
        let id = rig.ask("through a new one").await;
        chatgpt.answer(&id, "the answer").await;

        let first_words = [
            "",
            "",
            "HTTP/1.1 404",
            "HTTP/1.1 401",
            "HTTP/1.1 404",
            "HTTP/1.1 408",
        ];
        for (oldest, words) in crowd.iter_mut().zip(first_words) {
            let said = heard(oldest).await;
            assert_eq!(said.get(..12).unwrap_or_default(), words, "{open_files}");
        }
        assert_eq!(rig.daemon(), Some(daemon));
    }
}

#[tokio::test]
async fn an_endless_head_or_body_is_cut_off() {
    let (rig, chatgpt, ide) = daemon_with(&["-d 262144"]).await;
    let (path, chunked) = (path_of(&chatgpt), "Transfer-Encoding: chunked");
    let desktop = path.replace("/mcp", "/desktop/mcp");
    let spaces = " ".repeat(0x10000);
    let chunk = format!("10000\r\n{spaces}\r\n");
    for (opening, piece, refusal) in [
        (format!("POST {path} HTTP/1.1\r\nLong: a"), &spaces, "431"),
        (head(&path, chunked), &chunk, "413 Payload Too Large"),
        (head(&desktop, chunked), &chunk, "413 Payload Too Large"),
        (head(&path, "Content-Length: 99000000000"), &spaces, "413"),
        (head("/wrong/mcp", chunked), &chunk, "Not found"),
    ] {
        let mut stream = call_and_stay(rig.connector_port.number, &opening).await;
        let (reader, mut writer) = stream.split();
        let pouring = async {
            // More than the daemon's memory could hold.
            for _ in 0..8_000 {
                if writer.write_all(piece.as_bytes()).await.is_err() {
                    break;
                }
            }
            std::future::pending().await
        };
        let said = tokio::select! {
            said = heard(reader) => said,
            never = pouring => never,
        };
        assert_has(&said, refusal);
    }
    assert_a_handoff_works(&chatgpt, &ide, "afterwards").await;
}

#[tokio::test]
async fn calls_past_the_most_are_refused_and_the_ide_is_served() {
    let (rig, chatgpt, ide) = daemon_with(&["-n 1024"]).await;
    rig.approve(&["read", "command"]);
    rig.set("workbench.sandbox", false);
    let (chat, _) = rig.bound_chat("one").await;
    let command = chat.start("echo ready; exec sleep 600", false).await;
    let arguments = json!({ "session_id": command, "yield_time_ms": 50_000 });
    let params = json!({ "name": "write_stdin", "arguments": arguments, "_meta": { "openai/session": "one" } });
    let body = Era::Initialize.request(1, "tools/call", params).to_string();
    let framing = format!("Connection: close\r\nContent-Length: {}", body.len());
    let call = head(&path_of(&chatgpt), &framing) + &body;
    let mut replies = FuturesUnordered::new();
    for _ in 0..200 {
        replies.push(heard(call_and_stay(rig.connector_port.number, &call).await));
    }
    let refusal = loop {
        let reply = replies.next().await.expect("a refusal");
        if reply.starts_with("HTTP/1.1 429") {
            break reply;
        }
    };
    assert_has(&refusal, "128 calls are under way");
    ide.create("meanwhile", json!({})).await;
}
