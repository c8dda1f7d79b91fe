//! The local API, as a program other than our own client would call it.

use handoff_protocol::{NewTask, limits};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{Rig, assert_has, http, within};

/// Each route about one task, after `/v1/tasks/{id}`.
const TASK_ROUTES: [(Method, &str); 9] = [
    (Method::GET, ""),
    (Method::DELETE, ""),
    (Method::GET, "/question"),
    (Method::POST, "/fetched"),
    (Method::POST, "/cancel"),
    (Method::POST, "/retry"),
    (Method::POST, "/paste"),
    (Method::POST, "/answer"),
    (Method::POST, "/recover"),
];

struct Api {
    url: String,
    token: String,
    rig: Rig,
}

impl Api {
    async fn start() -> Self {
        let rig = Rig::new();
        rig.start_daemon().await;
        let (url, token) = rig.api_address();
        Self { url, token, rig }
    }

    fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    fn create(&self, prompt: &str) -> RequestBuilder {
        let task = NewTask {
            prompt: prompt.into(),
            ..NewTask::default()
        };
        self.request(Method::POST, "/v1/tasks").json(&task)
    }

    async fn count_tasks(&self) -> usize {
        let list = served(self.request(Method::GET, "/v1/tasks")).await;
        list.as_array().unwrap().len()
    }
}

async fn served(request: RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), 200);
    response.json().await.unwrap()
}

async fn assert_refused(request: RequestBuilder, status: u16, named: &str) {
    let response = request.send().await.unwrap();
    let (actual, body) = (response.status(), response.text().await.unwrap());
    assert_eq!(actual, status, "{body}");
    assert!(body.len() < 1_000, "{} bytes", body.len());
    let error: Value = serde_json::from_str(&body).unwrap();
    assert_has(error["error"].as_str().unwrap(), named);
}

#[tokio::test]
async fn no_route_is_served_without_the_token() {
    let api = Api::start().await;
    let id = api.rig.ask("question").await;
    let connector = api.rig.connector().await.url;
    let secret = connector.split('/').nth(3).unwrap();
    let of_task = TASK_ROUTES.map(|(method, rest)| (method, format!("/v1/tasks/{id}{rest}")));
    let others = [
        (Method::GET, "/v1/daemon"),
        (Method::POST, "/v1/daemon/stop"),
        (Method::GET, "/v1/status"),
        (Method::GET, "/v1/connector"),
        (Method::GET, "/v1/tasks"),
        (Method::POST, "/v1/hooks/wait"),
        (Method::GET, "/no-such-route"),
    ];
    let others = others.map(|(method, path)| (method, path.to_owned()));
    for (method, path) in of_task.into_iter().chain(others) {
        let request = || api.anonymous(method.clone(), &path);
        assert_refused(request(), 401, "HANDOFF_TOKEN").await;
        for wrong in ["", &api.token[1..], secret] {
            assert_refused(request().bearer_auth(wrong), 401, "HANDOFF_TOKEN").await;
        }
    }
    let task = served(api.request(Method::GET, &format!("/v1/tasks/{id}"))).await;
    assert_eq!(task["task"]["status"], "QUEUED");
}

#[tokio::test]
async fn web_pages_are_kept_out_even_with_the_token() {
    let api = Api::start().await;
    for (header, value) in [
        ("Host", "rebound.example"),
        ("Host", "localhost.example"),
        ("Host", "127.0.0.1.example:80"),
        ("Host", ""),
        ("Origin", "https://page.example"),
        ("Origin", "null"),
        ("Origin", &api.url),
    ] {
        let request = api.create("question").header(header, value);
        assert_refused(request, 403, "this machine only").await;
    }
    assert_eq!(api.count_tasks().await, 0);
    for forwarded in ["localhost:1234", "LOCALHOST", "127.0.0.1", "[::1]:1234"] {
        let request = api.request(Method::GET, "/v1/daemon");
        served(request.header("Host", forwarded)).await;
    }
}

#[tokio::test]
async fn every_route_names_an_unknown_or_malformed_id() {
    let api = Api::start().await;
    for (id, status, named) in [
        ("ho_0", 404, "Task not found: ho_0"),
        ("last", 400, "is not a task id"),
    ] {
        let body = json!({
            "status": "COMPLETED", "result": "answer", "conversation": "chat", "taskId": id,
        });
        let routes = TASK_ROUTES.map(|(method, rest)| (method, format!("/v1/tasks/{id}{rest}")));
        let bind = (Method::POST, "/v1/hooks/bind".to_owned());
        for (method, path) in routes.into_iter().chain([bind]) {
            assert_refused(api.request(method, &path).json(&body), status, named).await;
        }
    }
}

#[tokio::test]
async fn a_malformed_request_is_named_and_stores_nothing() {
    let api = Api::start().await;
    let get = |path| api.request(Method::GET, path);
    let post = || api.request(Method::POST, "/v1/tasks");
    let raw = |body| post().header("Content-Type", "application/json").body(body);
    let long = "x".repeat(limits::PROMPT + 1);
    for (request, status, named) in [
        (post(), 400, "Content-Type"),
        (raw(""), 400, "Malformed request"),
        (raw("{\"type\":"), 400, "Malformed request"),
        (raw("{\"type\":\"research\"}"), 400, "prompt"),
        (post().json(&json!({ "type": long })), 400, "type"),
        (api.create(" \n"), 400, "prompt is empty"),
        (api.create(&long), 413, "100000 or fewer"),
        (get("/v1/tasks?limit=-1"), 400, "limit"),
        (get("/v1/tasks?status=DONE"), 400, "status"),
        (get("/v1/tasks/ho_0?waitMs=soon"), 400, "waitMs"),
        (get("/v1/tasks/%ff"), 400, "Malformed request"),
        (get("/v2/tasks"), 404, "No such route"),
        (get("/v1/daemon/stop"), 404, "No such route"),
    ] {
        assert_refused(request, status, named).await;
        assert_eq!(api.count_tasks().await, 0);
    }
}

#[tokio::test]
async fn an_oversized_request_is_refused_before_its_body_is_sent() {
    let api = Api::start().await;
    let address = api.url.trim_start_matches("http://");
    let (token, length) = (&api.token, limits::REQUEST_BYTES + 1);
    let head = format!(
        "POST /v1/tasks HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut reply = String::new();
    let read = within("a refusal", stream.read_to_string(&mut reply)).await;
    read.unwrap();
    assert_has(&reply, "HTTP/1.1 413");
    assert_has(&reply, "attach fewer files");
    assert_eq!(api.count_tasks().await, 0);
}

#[tokio::test]
async fn a_key_gives_the_same_task_after_it_has_ended_and_over_a_crash() {
    let mut api = Api::start().await;
    let keyed = async |request: RequestBuilder, key| {
        let created = served(request.header("Idempotency-Key", key)).await;
        assert_eq!(created["existing"], false);
        created["task"]["taskId"].as_str().unwrap().to_owned()
    };
    let first = keyed(api.create("question"), "create").await;
    api.rig.run(&["cancel", &first]).await.ok();
    let path = format!("/v1/tasks/{first}/retry");
    let retry = |api: &Api| api.request(Method::POST, &path).json(&json!({}));
    let second = keyed(retry(&api), "retry").await;
    api.rig.run(&["cancel", &second]).await.ok();

    api.rig.kill_daemon().await;
    api.rig.start_daemon().await;
    (api.url, api.token) = api.rig.api_address();
    assert_eq!(keyed(api.create("question"), "create").await, first);
    assert_eq!(keyed(retry(&api), "retry").await, second);
    assert_eq!(api.count_tasks().await, 2);

    keyed(api.create("question"), "another").await;
    keyed(api.create("an empty key"), "").await;
    keyed(api.create("is no key"), "").await;
    assert_eq!(api.count_tasks().await, 5);
}
