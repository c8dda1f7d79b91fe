//! Who gets in, and what they can reach.

use std::{fs, net::TcpListener};

use handoff_settings::Kept;
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::page::new_link;
use crate::support::{Rig, assert_has, eventually, http};

pub struct Visitor {
    origin: String,
    cookie: String,
    key: String,
}

impl Visitor {
    pub async fn sign_all_out(&self) {
        let request = self.call(Method::POST, "/page/leave");
        assert_eq!(status(request.header("Origin", &self.origin)).await, 200);
    }

    pub async fn enter(link: &str) -> Result<Self, String> {
        let (origin, ticket) = link.split_once("/#enter=").unwrap();
        let request = http()
            .post(format!("{origin}/page/enter"))
            .header("Origin", origin);
        let reply = request.json(ticket).send().await.unwrap();
        let Some(cookie) = reply.headers().get("set-cookie") else {
            return Err(reply.text().await.unwrap());
        };
        let (cookie, attributes) = cookie.to_str().unwrap().split_once(';').unwrap();
        assert_has(attributes, "HttpOnly; SameSite=Strict");
        Ok(Self {
            origin: origin.into(),
            cookie: cookie.into(),
            key: reply.json().await.unwrap(),
        })
    }

    fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.origin))
    }

    fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path)
            .header("Cookie", &self.cookie)
            .header("X-Handoff-Key", &self.key)
    }
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn only_its_own_page_with_both_halves_of_a_pass_gets_anything() {
    let rig = Rig::new();
    let link = new_link(&rig).await;
    let visitor = Visitor::enter(&link).await.unwrap();
    assert_has(&Visitor::enter(&link).await.err().unwrap(), "has been used");
    let overlong = Visitor::enter(&(link.clone() + &"0".repeat(4096))).await;
    assert_has(&overlong.err().unwrap(), "length limit");
    let kept = fs::read_to_string(rig.home.path(Kept::Dashboard)).unwrap();
    assert!(
        !kept.contains(&visitor.key) && !kept.contains(visitor.cookie.split_once('=').unwrap().1)
    );

    let (api, token) = rig.api_address();
    for path in ["/v1/status", "/page/settings", "/page/events"] {
        let bare = || visitor.bare(Method::GET, path);
        let whole = || visitor.call(Method::GET, path);
        assert_eq!(status(whole()).await, 200, "{path}");
        assert_eq!(status(bare().header("Cookie", &visitor.cookie)).await, 401);
        assert_eq!(
            status(bare().header("X-Handoff-Key", &visitor.key)).await,
            401
        );
        assert_eq!(status(bare().bearer_auth(&token)).await, 401);
        assert_eq!(status(whole().header("Host", "rebound.example")).await, 403);
        assert_eq!(status(whole().header("Origin", &api)).await, 403);
    }
    assert_eq!(status(visitor.call(Method::POST, "/v1/resume")).await, 403);
    let post = |path| {
        visitor
            .call(Method::POST, path)
            .header("Origin", &visitor.origin)
    };
    assert_eq!(status(post("/v1/resume")).await, 200);
    assert_eq!(
        status(visitor.call(Method::GET, "/v1/connector")).await,
        404
    );
    assert_eq!(status(post("/v1/dashboard/link")).await, 404);
    let program = json!({ "change": "set", "key": "browser.path", "value": "/bin/true" });
    assert_eq!(status(post("/page/settings").json(&program)).await, 400);

    let page = visitor.bare(Method::GET, "/").send().await.unwrap();
    assert_has(
        page.headers()["content-security-policy"].to_str().unwrap(),
        "default-src 'none'; script-src 'self';",
    );

    let ask_for_link = || http().post(format!("{api}/v1/dashboard/link"));
    assert_eq!(status(ask_for_link()).await, 401);
    assert_eq!(
        status(
            ask_for_link()
                .bearer_auth(&token)
                .header("Origin", &visitor.origin)
        )
        .await,
        403
    );
    let connector = rig.connector().await.url;
    let root = format!("http://127.0.0.1:{}", rig.connector_port.number);
    for base in [root.as_str(), connector.trim_end_matches("/mcp")] {
        for path in ["/main.js", "/page/settings", "/v1/status"] {
            assert_eq!(
                status(http().get(format!("{base}{path}"))).await,
                404,
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn the_link_is_opened_or_printed_and_a_taken_port_ends_every_pass() {
    let mut rig = Rig::new();
    // A Mac's opener is started by its whole path, so a script cannot take its place.
    let link = if cfg!(target_os = "macos") {
        rig.run(&["dashboard", "--print-url"]).await.ok().stdout
    } else {
        rig.install_script(
            "xdg-open",
            "echo \"$1\" > opened.part; mv opened.part opened",
        );
        assert_has(&rig.run(&["dashboard"]).await.ok().stdout, "Opened");
        let opened = async || fs::read_to_string(rig.workspace.join("opened")).ok();
        eventually("the opener", opened).await
    };
    let first = Visitor::enter(link.trim()).await.unwrap();

    rig.run(&["stop"]).await.ok();
    let _taken = TcpListener::bind(first.origin.trim_start_matches("http://")).unwrap();
    let printed = if cfg!(target_os = "macos") {
        rig.run(&["dashboard", "--print-url"]).await.ok()
    } else {
        fs::remove_file(rig.folder("scripts").join("xdg-open")).unwrap();
        rig.env.insert("PATH", rig.folder("scripts").into());
        let printed = rig.run(&["dashboard"]).await.ok();
        assert_has(&printed.stderr, "No browser would open");
        printed
    };
    let second = Visitor::enter(printed.stdout.trim()).await.unwrap();
    assert_eq!(status(second.call(Method::GET, "/v1/status")).await, 200);
    let name = second.cookie.split_once('=').unwrap().0;
    let cookie = format!("{name}={}", first.cookie.split_once('=').unwrap().1);
    let old = Visitor {
        cookie,
        key: first.key,
        ..second
    };
    assert_eq!(status(old.call(Method::GET, "/v1/status")).await, 401);
}
