use std::{fs, os::unix::fs::symlink, time::Duration};

use handoff_protocol::Effort;
use proptest::{prelude::*, test_runner::RngSeed};
use tempfile::TempDir;

use super::*;

fn home_with(config: impl AsRef<[u8]>) -> (TempDir, Home) {
    let folder = TempDir::new().unwrap();
    let home = Home::new(folder.path());
    fs::write(home.config(), config).unwrap();
    (folder, home)
}

/// The home's path reads `HOME` in an error.
fn resolved(config: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Resolved, String> {
    let (_folder, home) = home_with(config);
    let variables = variables.iter().map(|(a, b)| (a.into(), b.into()));
    resolve(&home, &Environment(variables.collect()))
        .map_err(|error| format!("{error:#}").replace(home.root().to_str().unwrap(), "HOME"))
}

fn shown<'a>(report: &'a SettingsReport, key: &str) -> (&'a str, &'a str) {
    let line = report.settings.iter().find(|line| line.key == key).unwrap();
    (&line.value, &line.source)
}

#[test]
fn a_variable_beats_the_file_and_an_empty_one_is_unset() {
    let config = "[chat]\nworkers = 4\n[connector]\nport = 1\n[daemon]\nport = 2\nlog_dir = ''";
    let variables = [
        ("HANDOFF_REMOTE_MCP_PORT", " 9000 "),
        ("HANDOFF_HTTP_PORT", ""),
        ("CHATGPT_MCP_CHROME_PATH", "chromium"),
        ("CHROME_BIN", "/other"),
        ("RATE_LIMIT_BACKOFF_MS", "300, 900000"),
        ("DISPATCH_APPROVAL_TIMEOUT_MS", "120000"),
        ("DISPATCH_HARD_TIMEOUT_MS", "2h"),
        ("HANDOFF_WAIT_TIMEOUT", "1.5"),
        ("HANDOFF_KEYRING", "0"),
    ];
    let Resolved { settings, report } = resolved(config, &variables).unwrap();
    let mut expected = Settings::default();
    expected.chat.is_unchosen = true;
    expected.chat.workers = 4;
    expected.chat.backoff = vec![Duration::from_millis(300), Duration::from_secs(900)];
    expected.connector.port = 9000;
    expected.daemon.port = 2;
    expected.daemon.keyring = false;
    expected.browser.path = Some("chromium".into());
    expected.timeouts.fetch = Duration::from_secs(120);
    expected.timeouts.answer = Duration::from_secs(7200);
    expected.timeouts.hook = Some(Duration::from_millis(1500));
    assert_eq!(settings, expected);
    let lines = ["connector.port", "daemon.port", "daemon.log_dir"].map(|key| shown(&report, key));
    let expected = [
        ("9000", "HANDOFF_REMOTE_MCP_PORT"),
        ("2", "config.toml"),
        ("unset", "default"),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "[chat]\nworkers = 4\neffort = \"extra_high\"\nmin_send_gap = \"5m\"\n\
                 [browser]\nendpoint = \"everyday\"\n[daemon]\nkeep_awake = false\n";
    let mut expected = Settings::default();
    expected.chat.workers = 4;
    expected.chat.effort = Some(Effort::ExtraHigh);
    expected.chat.min_send_gap = Duration::from_secs(300);
    expected.browser.endpoint = BrowserEndpoint::Everyday;
    expected.daemon.keep_awake = false;
    let loose = "[Chat] # mine\nWorkers = \" 4\"\nEFFORT = 'Extra High'\nminSendGap = '5 M'\n\
                 [BROWSER]\nendpoint\u{a0}= 'Everyday'\n[daemon]\nkeep-awake = 'No'";
    let marked = format!("\u{feff}{clean}");
    for bytes in [
        clean.as_bytes().to_vec(),
        loose.into(),
        marked.clone().into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(resolved(bytes, &[]).unwrap().settings, expected);
    }
    let unmarked = Vec::from_iter(clean.encode_utf16().flat_map(u16::to_le_bytes));
    let refusal = resolved(unmarked, &[]).err().unwrap().to_string();
    assert!(refusal.ends_with("save it as UTF-8"), "{refusal}");
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line_and_fix() {
    for (setting, expected) in [
        (
            "workers = 9",
            "chat.workers must be a whole number from 1 to 8 (it is \"9\")",
        ),
        ("workers = [1]", "chat.workers must be one value"),
        (
            "wrokers = 2",
            "chat.wrokers is not a setting; did you mean chat.workers?",
        ),
        (
            "keep_awake = 1",
            "chat.keep_awake is not a setting; did you mean daemon.keep_awake?",
        ),
        (
            "colour = 1",
            "chat.colour is not a setting; remove it. [chat] takes backend, pro_backend, fallback, app,",
        ),
        (
            "REUSE = 'never'",
            "chat.REUSE is also set on line 2; keep one",
        ),
        (
            "reply = 'web'",
            "chat.reply must be one of \"mcp\", \"page\", \"auto\"",
        ),
        ("reply = page", "not valid TOML at reply ("),
        (
            "min_send_gap = 5",
            "chat.min_send_gap must be a duration with its unit",
        ),
        (
            "min_send_gap = '500000000y'",
            "chat.min_send_gap must be 7 days or less",
        ),
        ("backoff = []", "chat.backoff must hold a duration"),
        ("app = \"a\\nb\"", "chat.app must be one line"),
        ("url = 'chatgpt.com'", "chat.url must be a whole address"),
        (
            "worker_url = 'http://localhost/c/'",
            "chat.worker_url must be a saved chat's",
        ),
    ] {
        let error = resolved(format!("[chat]\nreuse = 'never'\n{setting}\n"), &[]).unwrap_err();
        let expected = format!("HOME/config.toml, line 3: {expected}");
        assert!(error.starts_with(&expected), "{error}");
    }
    let error = resolved(b"chat.app = 'caf\xe9'", &[]).unwrap_err();
    assert!(error.ends_with("save the file as UTF-8"), "{error}");
}

#[test]
fn a_mistake_says_whether_it_is_in_the_deny_list() {
    for (line, expected) in [
        ("deny = [secret]", true),
        ("deny = ['a/b']", true),
        ("Deny = {}", true),
        ("deny = [\n  'one',\n  two,\n]", true),
        ("deny = ['one'\napp = 'Handoff'", true),
        ("deny = ['one'] # mine\napp = Handoff", false),
        ("denny = ['a']", true),
        ("deny_these_repositories = ['a']", true),
        ("workers = 'a.deny'", false),
        ("app = Handoff", false),
        ("colour = 1", false),
    ] {
        let (_folder, home) = home_with(format!("[chat]\n{line}"));
        let error = resolve(&home, &Environment::default()).unwrap_err();
        let mistake = error.downcast_ref::<file::Mistake>().unwrap();
        assert_eq!(mistake.is_in_deny_list(), expected, "{line}");
    }
}

#[test]
fn a_mistake_in_a_variable_names_it() {
    for (variable, value, expected) in [
        ("HANDOFF_HTTP_PORT", "70000", "from 0 to 65535"),
        ("HANDOFF_HTTP_PORT", "8790", "are both 8790"),
        ("DISPATCH_HARD_TIMEOUT_MS", "0", "longer than zero"),
        ("DISPATCH_HARD_TIMEOUT_MS", "1e20", "7 days or less"),
        ("HANDOFF_WAIT_TIMEOUT", "-1", "must be a duration"),
        ("HANDOFF_WAIT_TIMEOUT", "NaN", "must be a duration"),
        (
            "CHATGPT_CDP_ENDPOINT",
            "localhost:9222",
            "an address such as",
        ),
    ] {
        let error = resolved("", &[(variable, value)]).unwrap_err();
        assert!(
            error.contains(variable) && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn read_only_from_any_source_wins() {
    for (file, variable, expected) in [(true, "0", true), (false, "1", true), (false, "off", false)]
    {
        let config = format!("[workbench]\nread_only = {file}");
        let settings = resolved(config, &[("HANDOFF_READ_ONLY", variable)])
            .unwrap()
            .settings;
        assert_eq!(settings.workbench.read_only, expected);
    }
}

#[test]
fn passwords_are_used_but_never_shown() {
    let address = format!("://me:{}@localhost:1/a?token=hunter2", "hunter2");
    let config = format!("[browser]\nendpoint = 'ws{address}'\nargs = '--proxy=http{address}'");
    let Resolved { settings, report } = resolved(config, &[]).unwrap();
    let endpoint = BrowserEndpoint::Url(format!("ws{address}"));
    assert_eq!(settings.browser.endpoint, endpoint);
    let (shown, _) = shown(&report, "browser.endpoint");
    assert_eq!(shown, "ws://***@localhost:1/a?***");
    let errors = [
        format!("connector.public_url = 'http{address}'"),
        format!("chat.url = http{address}"),
    ];
    let errors = errors.map(|config| resolved(config, &[]).unwrap_err());
    assert!(!format!("{report:?} {errors:?}").contains("hunter2"));
}

#[test]
fn paths_are_absolute() {
    let user = env::home_dir().unwrap();
    let (_folder, configured) = home_with("browser.profile = '~/p'\ndaemon.log_dir = './l'");
    let settings = resolve(&configured, &Environment::default())
        .unwrap()
        .settings;
    assert_eq!(settings.browser.profile, Some(user.join("p")));
    assert_eq!(settings.daemon.log_dir, Some(configured.root().join("l")));
    assert_eq!(home(Some("~/h".into())).unwrap().root(), user.join("h"));
    let relative = home(Some("h".into())).unwrap();
    assert_eq!(relative.root(), env::current_dir().unwrap().join("h"));
}

fn row_of_the_manual(row: &row::Row) -> String {
    let code = |text: &str| format!("`{text}`");
    let default = match (row.show)(&Settings::default()) {
        unset if unset == "unset" => unset,
        shown => Vec::from_iter(shown.split(", ").map(code)).join(", "),
    };
    let variables = Vec::from_iter(row.variables.iter().copied().map(code)).join(", then ");
    let restart = if row.needs_restart { ". *Restart*" } else { "" };
    let (key, docs) = (row.key, row.docs.trim());
    format!("| `{key}` | {default} | {variables} | {docs}{restart} |\n").replace("|  |", "| |")
}

#[test]
fn the_manual_lists_every_setting_as_the_table_has_it() {
    const HEADING: &str = "| Key | Default | Variable | Meaning |\n|---|---|---|---|\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    let manual = fs::read_to_string(path).unwrap();
    let (before, rest) = manual.split_once(HEADING).unwrap();
    let (documented, after) = rest.split_once("\n\n").unwrap();
    let rows: String = ROWS.iter().map(row_of_the_manual).collect();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, format!("{before}{HEADING}{rows}\n{after}")).unwrap();
    } else {
        let fix = "docs/settings.md is out of date; run this test with UPDATE_DOCS=1";
        for (documented, row) in documented.lines().zip(rows.lines()) {
            assert_eq!(documented, row, "{fix}");
        }
        assert_eq!(documented.lines().count(), ROWS.len(), "{fix}");
    }
    let example = manual.split("```toml").nth(1).unwrap().split("```").next();
    assert_eq!(
        resolved(example.unwrap(), &[])
            .unwrap()
            .settings
            .chat
            .workers,
        4
    );
}

fn watching(home: &Home) -> SettingsWatcher {
    let first = resolve(home, &Environment::default()).unwrap();
    reload::watch_in(home, first, Environment::default()).unwrap()
}

/// Returns the warnings once the report is as wanted.
async fn until(live: &mut SettingsWatcher, workers: usize, warnings: usize) -> Vec<String> {
    let wanted = live.report.wait_for(|report| {
        shown(report, "chat.workers").0 == workers.to_string() && report.warnings.len() == warnings
    });
    let report = tokio::time::timeout(Duration::from_secs(30), wanted).await;
    assert_eq!(live.settings.borrow().chat.workers, workers);
    report.unwrap().unwrap().warnings.clone()
}

fn save_by_rename(path: &Path, text: &str) {
    crate::write_private(path, text.as_bytes()).unwrap();
}

#[tokio::test]
async fn edits_are_taken_up_and_a_bad_one_keeps_the_last_good_settings() {
    let (_folder, home) = home_with("");
    let mut live = watching(&home);
    fs::write(home.config(), "chat.workers = 3").unwrap();
    until(&mut live, 3, 0).await;
    save_by_rename(&home.config(), "chat.workers = 99");
    let warnings = until(&mut live, 3, 1).await;
    assert!(warnings[0].contains("line 1: chat.workers must be"));
    save_by_rename(&home.config(), "chat.workers = 5\nconnector.port = 9");
    assert_eq!(
        until(&mut live, 5, 1).await,
        ["connector.port is now 9, which needs a restart; run `handoff stop`"]
    );
    assert_eq!(live.settings.borrow().connector.port, 8790);
    fs::remove_file(home.config()).unwrap();
    until(&mut live, 2, 0).await;

    let mut settings = live.settings.clone();
    drop(live);
    assert!(settings.wait_for(|_| false).await.is_err());
}

#[tokio::test]
async fn a_file_that_becomes_a_link_is_followed() {
    let (_folder, home) = home_with("");
    let mut live = watching(&home);
    let dotfiles = TempDir::new().unwrap();
    let target = dotfiles.path().join("handoff.toml");
    save_by_rename(&target, "chat.workers = 3");
    fs::remove_file(home.config()).unwrap();
    symlink(&target, home.config()).unwrap();
    until(&mut live, 3, 0).await;
    save_by_rename(&target, "chat.workers = 4");
    until(&mut live, 4, 0).await;
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_value_is_taken_or_refused_by_its_line(
        row in 0..ROWS.len(),
        value in r#"['"\[]?([0-9]{1,20}|[smhy.,\-]|http://|/c/|é|\n){0,4}['"\]]?"#,
    ) {
        if let Err(error) = resolved(format!("{} = {value}", ROWS[row].key), &[]) {
            prop_assert!(error.starts_with("HOME/config.toml, line "), "{}", error);
        }
    }
}
