//! Marked secrets go in by every way, and are then sought wherever they must not be.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{
    support::{Api, ApiReply, Era, Rig, assert_has, eventually, http},
    tunnels::SyntheticTunnel,
};

#[derive(Default)]
struct Secrets(Vec<(&'static str, String)>);

impl Secrets {
    fn note(&mut self, name: &'static str, secret: &str) -> String {
        self.0.push((name, secret.into()));
        secret.into()
    }

    /// Shaped as generated keys are.
    fn make(&mut self, name: &'static str) -> String {
        let noise = hex::encode(rand::random::<[u8; 16]>());
        self.note(name, &format!("q7Lm{noise}"))
    }

    fn of_daemon(&mut self, rig: &Rig, connector_url: &str) {
        self.note("connector secret", connector_url.split('/').nth(3).unwrap());
        self.note("local token", &rig.api_address().1);
    }

    /// Half of one is a leak too, as text is cut for headlines and titles.
    #[track_caller]
    fn assert_not_in(&self, place: &str, bytes: impl AsRef<[u8]>) {
        let text = String::from_utf8_lossy(bytes.as_ref());
        for (name, secret) in &self.0 {
            let (start, end) = secret.split_at(secret.len() / 2);
            if let Some(at) = [start, end].iter().find_map(|half| text.find(half)) {
                let before = &text[text.floor_char_boundary(at.saturating_sub(100))..at];
                panic!("the {name} is in {place}, after {before:?}");
            }
        }
    }

    async fn assert_not_printed(&self, rig: &Rig, args: &[&str]) -> String {
        let finished = rig.run(args).await;
        assert_ne!(finished.code, Some(2), "{finished:?}");
        let printed = finished.stdout + &finished.stderr;
        self.assert_not_in(&args.join(" "), &printed);
        printed
    }

    async fn assert_not_in_diagnostics(&self, rig: &Rig) {
        for command in ["doctor", "status", "config", "list"] {
            self.assert_not_printed(rig, &[command]).await;
            self.assert_not_printed(rig, &[command, "--json"]).await;
        }
        self.assert_not_printed(rig, &["key", "list"]).await;
    }

    /// Stops the daemon, so that its log is whole. Only the files that exist to hold them may.
    async fn assert_not_in_home(&self, rig: &Rig) {
        rig.run(&["stop"]).await.ok();
        let files = files_under(rig.home.root());
        assert!(files.contains(&rig.home.logs().join("handoff.log")));
        for file in files {
            let name = file
                .strip_prefix(rig.home.root())
                .unwrap()
                .to_str()
                .unwrap();
            let holders = ["token", "connector-secret", "config.toml"];
            if !holders.contains(&name) && !name.ends_with("-key") {
                self.assert_not_in(name, fs::read(&file).unwrap_or_default());
            }
        }
    }

    /// Of the daemon and all that descends from it. Gives those arguments.
    async fn assert_not_in_arguments(&self, rig: &Rig) -> String {
        let (mut pending, mut all) = (vec![rig.daemon().unwrap().pid.to_string()], String::new());
        while let Some(pid) = pending.pop() {
            let ask = async |program: &str, args: &[&str]| {
                let output = rig.program(Path::new(program)).args(args).output().await;
                String::from_utf8_lossy(&output.unwrap().stdout).into_owned()
            };
            let (arguments, children) = match cfg!(target_os = "linux") {
                true => {
                    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
                    let threads = fs::read_dir(format!("/proc/{pid}/task"))
                        .into_iter()
                        .flatten();
                    let children =
                        (threads.flatten()).map(|task| read(task.path().join("children")));
                    (
                        read(format!("/proc/{pid}/cmdline").into()),
                        children.collect(),
                    )
                }
                false => (
                    ask("ps", &["-ww", "-o", "args=", "-p", &pid]).await,
                    ask("pgrep", &["-P", &pid]).await,
                ),
            };
            all += &arguments;
            pending.extend(children.split_whitespace().map(String::from));
        }
        self.assert_not_in("a process's arguments", &all);
        all
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = (fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => files_under(&path),
        false => vec![path],
    };
    paths.flat_map(within).collect()
}

#[tokio::test]
async fn credentials_in_tasks_and_commands_are_not_kept_or_shown() {
    let (rig, mut secrets) = (Rig::new(), Secrets::default());
    rig.approve(&["read", "command"]);
    let url = rig.connector().await.url;
    secrets.of_daemon(&rig, &url);
    let prompt = format!(
        "{} ghp_{} fails on https://me:{}@git.example/a?sig={} and {url}",
        "Why? ".repeat(10),
        secrets.make("key in a prompt"),
        secrets.make("password in a URL"),
        secrets.make("signature in a URL"),
    );
    rig.write(
        "app.toml",
        format!("api_key = \"{}\"\n", secrets.make("key in a file")),
    );
    secrets
        .assert_not_printed(
            &rig,
            &["ask", &prompt, "-f", "app.toml", "--dry-run", "--json"],
        )
        .await;
    let ide = rig.mcp(Era::Discover).await;
    let context =
        json!({ "objective": format!("password={}", secrets.make("password in the context")) });
    let task = ide
        .create(
            &prompt,
            json!({ "files": ["app.toml"], "context": context }),
        )
        .await;

    let chat = rig.chat("one").await;
    let fetched = chat.fetch(&task).await;
    secrets.assert_not_in("the task", fetched.to_string());
    let file = json!({ "taskId": task, "fileId": fetched["files"][0]["fileId"] });
    secrets.assert_not_in(
        "its file",
        chat.call("handoff_read_file", file).await.unwrap(),
    );

    secrets.assert_not_in("what it reads", chat.read("app.toml").await.unwrap());
    rig.write("printed", format!("{}\n{url}\n", rig.api_address().1));
    let command = format!(
        ": {}; DEPLOY_TOKEN={}; : --password {} -u me:{}; cat app.toml printed; echo ready; sleep 600; :",
        "a".repeat(110),
        secrets.make("variable in a command"),
        secrets.make("flag in a command"),
        secrets.make("login in a command"),
    );
    for tty in [false, true] {
        chat.start(&command, tty).await;
    }
    let has_sleep = async || {
        let arguments = secrets.assert_not_in_arguments(&rig).await;
        (arguments.matches("sleep").count() >= 2).then_some(())
    };
    eventually("the commands' own programs", has_sleep).await;
    let said = format!("Use Bearer {}", secrets.make("token in a message"));
    rig.run(&["sessions", "say", &task, &said]).await.ok();
    let link = format!(
        "http://127.0.0.1/file?se={}",
        secrets.make("address of a download")
    );
    let download = json!({ "file": { "download_url": link, "file_id": "a" }, "path": "a" });
    secrets.assert_not_in(
        "a refusal",
        chat.call("download_artifact", download).await.unwrap_err(),
    );

    let record = secrets
        .assert_not_printed(&rig, &["sessions", "export", &task, "--json"])
        .await;
    assert_has(&record, "DEPLOY_TOKEN=[REDACTED]");
    for args in [
        &["sessions", "show", &task][..],
        &["sessions", "brief", &task],
        &["show", &task],
    ] {
        secrets.assert_not_printed(&rig, args).await;
    }
    secrets
        .assert_not_printed(&rig, &["bundle", "app.toml", "-o", "all.zip"])
        .await;
    let mut bundle =
        zip::ZipArchive::new(fs::File::open(rig.workspace.join("all.zip")).unwrap()).unwrap();
    let mut contents = String::new();
    for index in 0..bundle.len() {
        bundle
            .by_index(index)
            .unwrap()
            .read_to_string(&mut contents)
            .unwrap();
    }
    assert_has(&contents, "api_key");
    secrets.assert_not_in("the bundle", contents);
    secrets.assert_not_in_home(&rig).await;
}

#[tokio::test]
async fn the_keys_of_the_listeners_and_the_api_are_not_kept_or_shown() {
    let (mut rig, mut secrets) = (Rig::new(), Secrets::default());
    let (bearer, key) = (secrets.make("bearer token"), secrets.make("API key"));
    rig.env
        .insert("HANDOFF_REMOTE_MCP_TOKEN", bearer.clone().into());
    rig.run_with_stdin(&["key", "set", "api"], &key).await.ok();
    let api = Api::start(&rig).await;
    let url = rig.connector().await.url;
    secrets.of_daemon(&rig, &url);
    let (local, token) = rig.api_address();

    let link = rig.api().dashboard_link().await.unwrap();
    let (dashboard, ticket) = link.split_once("/#enter=").unwrap();
    let enter = http()
        .post(format!("{dashboard}/page/enter"))
        .header("Origin", dashboard);
    let entered = enter
        .json(&secrets.note("dashboard ticket", ticket))
        .send()
        .await
        .unwrap();
    let cookie = entered.headers()["set-cookie"].to_str().unwrap();
    let cookie = cookie.split(';').next().unwrap().to_owned();
    secrets.note("dashboard cookie", cookie.split_once('=').unwrap().1);
    let pass = secrets.note("dashboard key", &entered.json::<String>().await.unwrap());
    for path in ["/page/settings", "/v1/status"] {
        let request = http()
            .get(format!("{dashboard}{path}"))
            .header("Cookie", &cookie);
        let reply = request.header("X-Handoff-Key", &pass).send().await.unwrap();
        secrets.assert_not_in(
            path,
            reply.error_for_status().unwrap().text().await.unwrap(),
        );
    }

    // Each at its own door with a bad request, and at the others.
    let plain = format!("http://127.0.0.1:{}/mcp", rig.connector_port.number);
    for door in [
        &url,
        &format!("{url}/more"),
        &plain,
        &format!("{local}/v1/tasks"),
    ] {
        for offered in [&bearer, &token, &key] {
            let request = http().post(door).bearer_auth(offered).json(&Value::Null);
            let reply = request.send().await.unwrap();
            assert!(reply.status().is_client_error());
            secrets.assert_not_in("a refusal", reply.text().await.unwrap());
        }
    }
    api.script(ApiReply::error(400, &format!("Bad key {key}")));
    let failure = secrets
        .assert_not_printed(&rig, &["ask", "Why?", "--backend", "api"])
        .await;
    assert_has(&failure, "Bad key");
    assert_has(&api.request(1).await.authorization.unwrap(), &key);

    secrets.assert_not_in_arguments(&rig).await;
    secrets.assert_not_in_diagnostics(&rig).await;
    secrets.assert_not_in_home(&rig).await;
}

#[tokio::test]
async fn a_tunnels_keys_are_not_kept_or_shown() {
    for kind in ["openai", "cloudflared", "ngrok"] {
        let (rig, mut secrets) = (Rig::new(), Secrets::default());
        let tunnel = SyntheticTunnel::configured(&rig, kind);
        tunnel.give_key(&rig, &secrets.make("wrong key")).await;
        secrets.of_daemon(&rig, &rig.connector().await.url);
        secrets.assert_not_printed(&rig, &["tunnel"]).await;
        tunnel
            .give_key(&rig, &secrets.note("tunnel's key", SyntheticTunnel::KEY))
            .await;
        crate::tunnels::ready(&rig).await;
        let id = rig.ask("Why?").await;
        tunnel.chatgpt(&rig).await.answer(&id, "Because.").await;

        let arguments = secrets.assert_not_in_arguments(&rig).await;
        assert_has(&arguments, tunnel.program.to_str().unwrap());
        secrets.assert_not_in_diagnostics(&rig).await;
        secrets.assert_not_in_home(&rig).await;
    }
}

#[tokio::test]
async fn credentials_in_the_addresses_of_the_settings_are_not_kept_or_shown() {
    for scheme in ["http", "ws"] {
        let (rig, mut secrets) = (Rig::new(), Secrets::default());
        let nobody = crate::support::Port::reserve();
        let mut address = |scheme: &str| {
            let (password, query) = (secrets.make("password"), secrets.make("query"));
            format!(
                "{scheme}://me:{password}@127.0.0.1:{}/?t={query}",
                nobody.number
            )
        };
        rig.set("chat.backend", "browser");
        rig.set("browser.endpoint", address(scheme));
        rig.set("chat.url", address("http"));
        let (base_url, remote) = (address("http"), address("http"));
        let id = rig.ask("Why?").await;
        let is_held = async || {
            let task = rig.api().task(&id.parse().unwrap()).await.unwrap();
            task.problem
        };
        eventually("the browser to be missed", is_held).await;
        secrets.assert_not_printed(&rig, &["show", &id]).await;
        secrets.assert_not_in_diagnostics(&rig).await;
        let refused = secrets
            .assert_not_printed(&rig, &["config", "set", "api.base_url", &base_url])
            .await;
        assert_has(&refused, "no password");
        let mut afar = rig.command(&["list"]);
        afar.env("HANDOFF_URL", remote).env("HANDOFF_TOKEN", "a");
        secrets.assert_not_in("an error", afar.output().await.unwrap().stderr);
        secrets.assert_not_in_home(&rig).await;
    }
}
