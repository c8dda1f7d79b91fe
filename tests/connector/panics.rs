//! No input is known to make a real tool panic, so this serves the real endpoint with one that does.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use handoff_protocol::{
    Error,
    tools::{Output, ToolCall, ToolHost, ToolSpec},
};
use handoff_secrets::KeyStore;
use handoff_server::connector::{self, Apps};
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::support::{Connector, Era, Rig, assert_has, within};

#[derive(Default)]
struct Fragile {
    calls: Mutex<u32>,
}

#[async_trait]
impl ToolHost for Fragile {
    fn name(&self) -> &'static str {
        "fragile"
    }

    fn instructions(&self) -> &'static str {
        ""
    }

    fn tools(&self) -> Vec<ToolSpec> {
        Vec::new()
    }

    async fn call(&self, call: ToolCall) -> Result<Output, Error> {
        *self.calls.lock().unwrap() += 1;
        let is_apart = call.name == "panics_on_its_own_task";
        let work = async move {
            assert_eq!(call.name, "works", "a panic may quote a prompt");
            Ok(json!(1).into())
        };
        match is_apart {
            true => handoff_sessions::run_to_completion(work).await,
            false => work.await,
        }
    }
}

#[tokio::test]
async fn a_tool_that_panics_gives_a_clear_error_and_uses_nothing_up() {
    let tools = Arc::new(Fragile::default());
    let apps = Apps {
        core: tools.clone(),
        desktop: tools.clone(),
    };
    let rig = Rig::new();
    let keys = connector::Credentials {
        secret: watch::channel("secret".into()).1,
        bearer: Arc::new(KeyStore::new(rig.home.clone(), false)),
        pass: String::new(),
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let chatgpt = Connector {
        url: format!("http://{}/secret/mcp", listener.local_addr().unwrap()),
        era: Era::Discover,
    };
    let (router, stop) = (
        connector::router(apps, keys, drop),
        CancellationToken::new(),
    );
    let serving = tokio::spawn(handoff_server::serve(listener, router, stop.clone()));
    // More than may be under way at once.
    for tool in ["panics", "panics_on_its_own_task"].repeat(65) {
        let error = chatgpt.call(tool, json!({})).await.unwrap_err();
        assert_has(&error, "Handoff failed inside this");
        assert!(!error.contains("prompt"), "{error}");
    }
    assert_eq!(chatgpt.call("works", json!({})).await, Ok(json!(1)));
    assert_eq!(*tools.calls.lock().unwrap(), 131);
    stop.cancel();
    within("the endpoint to stop", serving).await.unwrap();
}
