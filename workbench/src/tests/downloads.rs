use axum::{Router, response::Redirect, routing::get};

use super::*;

#[test]
fn only_openais_file_hosts_are_allowed() {
    let allowed = |url: &str| crate::openai_hosts(&url.parse().unwrap());
    assert!(allowed("https://files.oaiusercontent.com:443/a?sig=1"));
    assert!(allowed(
        "https://oaidalleapiprodscus.blob.core.windows.net/a"
    ));
    for url in [
        "http://files.oaiusercontent.com/a",
        "https://files.oaiusercontent.com:8443/a",
        "https://me@files.oaiusercontent.com/a",
        "https://files.oaiusercontent.com/a#b",
        "https://notoaiusercontent.com/a",
        "https://files.oaiusercontent.com.example.test/a",
        "https://other.blob.core.windows.net/a",
    ] {
        assert!(!allowed(url), "{url}");
    }
}

#[tokio::test]
async fn a_file_appears_whole_or_not_at_all() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let routes = Router::new()
        .route("/file", get("abc"))
        .route("/big", get(async || vec![0; (1 << 20) + 1]))
        .route("/moved", get(Redirect::temporary("/file")))
        .route("/loop", get(Redirect::temporary("/loop")))
        .route(
            "/away",
            get(Redirect::temporary(&format!(
                "http://localhost:{port}/file"
            ))),
        );
    tokio::spawn(axum::serve(listener, routes).into_future());
    let bench = Bench::new();
    bench.set(|settings| settings.workbench.download_mb = 1);
    bench.link("dangling", bench.outside.join("new"));
    let download = async |route: &str, path: &str, size: Option<u64>| {
        let file = json!({ "download_url": format!("http://127.0.0.1:{port}/{route}?sig=secret"), "file_id": "1", "size": size });
        bench
            .call("download_artifact", json!({ "file": file, "path": path }))
            .await
    };

    let saved = download("moved", "a.bin", Some(3))
        .await
        .unwrap()
        .output
        .structured;
    let sha256 = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        saved,
        Some(json!({ "path": "/project/a.bin", "size": 3, "sha256": sha256 }))
    );
    assert_eq!(bench.bytes("a.bin"), b"abc");
    let before = (tree(&bench.root), tree(&bench.outside));
    for (route, path, size, why) in [
        ("file", "a.bin", None, "exists already"),
        ("file", "dangling", None, "exists already"),
        ("file", "none/b", None, "does not exist"),
        ("file", ".mcp.json", None, "is protected"),
        ("file", "b", Some(4), "not the 4 that were declared"),
        ("big", "b", None, "over 1 MiB"),
        ("loop", "b", None, "more than 3 times"),
        ("away", "b", None, "not one of ChatGPT's file hosts"),
        ("none", "b", None, "HTTP 404"),
    ] {
        let error = download(route, path, size).await.unwrap_err();
        assert!(error.contains(why) && !error.contains("secret"), "{error}");
    }
    assert_eq!((tree(&bench.root), tree(&bench.outside)), before);
}
