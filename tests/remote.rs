//! A client on another machine: `HANDOFF_URL` and `HANDOFF_TOKEN`.

use serde_json::json;
use tokio::{
    io::{self, AsyncBufReadExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use crate::support::{Era, Port, Rig, assert_has, stop_payload, within};

/// A daemon on a pinned port, and a second rig whose commands are pointed at it.
async fn two_machines(port: &Port) -> (Rig, Rig) {
    let (server, mut laptop) = (Rig::new(), Rig::new());
    server.set("daemon.port", i64::from(port.number));
    server.start_daemon().await;
    let (url, token) = server.api_address();
    laptop.env.insert("HANDOFF_URL", url.into());
    laptop.env.insert("HANDOFF_TOKEN", token.into());
    (server, laptop)
}

#[tokio::test]
async fn files_tools_and_hooks_work_from_afar_over_a_restart() {
    let port = Port::reserve();
    let (server, laptop) = two_machines(&port).await;
    laptop.write("only-here.txt", "from the laptop");
    let ide = laptop.mcp(Era::Discover).await;
    let id = ide
        .create("read it", json!({ "files": ["only-here.txt"] }))
        .await;
    laptop.bind("chat", &id).await;
    let mut waiter = laptop.spawn(&["wait", &id]);
    waiter.says("QUEUED").await;

    server.kill_daemon().await;
    waiter.says("reconnecting").await;
    let chatgpt = server.connector().await;
    let file = &chatgpt.fetch(&id).await["files"][0]["fileId"];
    let read = chatgpt.call("handoff_read_file", json!({ "taskId": id, "fileId": file }));
    assert_eq!(read.await.unwrap()["content"], "from the laptop");
    chatgpt.submit(&id, "seen").await.unwrap();
    assert_eq!(waiter.finish().await.ok().stdout, "seen");

    let second = ide
        .create("and then?", json!({ "clientSessionId": "chat" }))
        .await;
    let hook = laptop.start_hook("stop", &stop_payload("chat")).await;
    chatgpt.answer(&second, "then this").await;
    assert_has(&hook.followup().await.unwrap(), &second);
    assert!(!laptop.home.database().exists() && !laptop.home.token().exists());
}

#[tokio::test]
async fn a_turn_that_ends_while_the_remote_daemon_is_down_is_still_resumed() {
    let port = Port::reserve();
    let (server, laptop) = two_machines(&port).await;
    let id = laptop.ask("question").await;
    laptop.bind("chat", &id).await;
    server.kill_daemon().await;
    let outage = TcpListener::bind(("127.0.0.1", port.number)).await.unwrap();
    let hook = laptop.start_hook("stop", &stop_payload("chat")).await;
    for _ in 0..2 {
        within("the hook to call", outage.accept()).await.unwrap();
    }
    drop(outage);
    server.connector().await.answer(&id, "answer").await;
    assert_has(&hook.followup().await.unwrap(), &id);

    server.kill_daemon().await;
    assert_eq!(laptop.stop_hook("chat").await, None);
}

#[tokio::test]
async fn with_nothing_pending_a_remote_daemon_that_is_down_is_not_started_or_waited_for() {
    let port = Port::reserve();
    let (server, laptop) = two_machines(&port).await;
    assert_eq!(laptop.stop_hook("chat").await, None);
    laptop.run(&["stop"]).await.ok();
    laptop.run(&["list"]).await.fails(1, "check HANDOFF_URL");
    assert_eq!(laptop.stop_hook("chat").await, None);
    assert_eq!(laptop.daemon(), None);
    assert!(server.home.stopped_marker().exists());
}

#[tokio::test]
async fn a_wrong_address_or_token_is_named() {
    let port = Port::reserve();
    let (_server, mut laptop) = two_machines(&port).await;
    laptop.env.insert("HANDOFF_TOKEN", "not-the-token".into());
    let refused = laptop.run(&["list"]).await.fails(1, "HANDOFF_TOKEN");
    assert!(!refused.stderr.contains("not-the-token"));
    laptop.env.insert("HANDOFF_URL", "localhost".into());
    laptop
        .run(&["list"])
        .await
        .fails(1, "HANDOFF_URL is not an address");
    laptop.env.remove("HANDOFF_TOKEN");
    laptop
        .run(&["list"])
        .await
        .fails(1, "without HANDOFF_TOKEN");
}

/// Forwards a port, but holds back the first reply that names a task. The test gets that
/// connection, and dropping it loses the reply.
async fn lossy_forwarder(port: u16) -> (String, mpsc::Receiver<TcpStream>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, held) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(forward(client, port, sender.clone()));
        }
    });
    (url, held)
}

async fn forward(
    mut client: TcpStream,
    port: u16,
    sender: mpsc::Sender<TcpStream>,
) -> io::Result<()> {
    let mut daemon = TcpStream::connect(("127.0.0.1", port)).await?;
    let ((mut requests, mut to_client), (replies, mut to_daemon)) =
        (client.split(), daemon.split());
    let until_held = async {
        let mut replies = BufReader::new(replies);
        loop {
            let chunk = replies.fill_buf().await?.to_vec();
            let names_task = String::from_utf8_lossy(&chunk).contains("taskId");
            if chunk.is_empty() || (names_task && !sender.is_closed()) {
                return io::Result::Ok(());
            }
            replies.consume(chunk.len());
            io::copy(&mut &chunk[..], &mut to_client).await?;
        }
    };
    tokio::select! {
        closed = io::copy(&mut requests, &mut to_daemon) => return closed.map(drop),
        outcome = until_held => outcome?,
    }
    let _ = sender.send(client).await;
    Ok(())
}

#[tokio::test]
async fn a_create_whose_reply_was_lost_is_not_doubled() {
    let port = Port::reserve();
    let (server, mut laptop) = two_machines(&port).await;
    let (url, mut held) = lossy_forwarder(port.number).await;
    laptop.env.insert("HANDOFF_URL", url.into());
    let asking = laptop.spawn(&["ask", "only once"]);
    let connection = within("the reply to be held", held.recv()).await;
    held.close();

    // Once it is answered, the repeat is no longer caught as an identical open request.
    let id = server.json(&["list", "--all"]).await[0]["taskId"].take();
    server
        .connector()
        .await
        .answer(id.as_str().unwrap(), "once")
        .await;
    drop(connection);
    assert_eq!(asking.finish().await.ok().stdout, "once");
    assert_eq!(
        server
            .json(&["list", "--all"])
            .await
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
