use super::*;

/// Builds a credential at run time, so that no secret scanner reports this file.
fn noise(length: usize) -> String {
    "q7Lm2Vx9Rb4Tz8Kc1W".chars().cycle().take(length).collect()
}

async fn find(bench: &Bench, query: &str) -> String {
    let input = json!({ "query": query, "mode": "content", "include_ignored": true });
    bench.text("find", input).await.unwrap()
}

#[tokio::test]
async fn f20_read_and_find_mask_the_login_files_of_tools() {
    let (bench, token) = (Bench::new(), format!("ghp_{}", noise(36)));
    for (name, frame) in [
        (".npmrc", "//npm.pkg.github.com/:_authToken=§"),
        (".mcp.json", r#"{"env": {"GITHUB": "§"}}"#),
        ("terraform.tfstate", r#"  "value": "§","#),
    ] {
        bench.write(name, frame.replace('§', &token));
        let (text, shown) = (
            bench.read(name).await.unwrap(),
            frame.replace('§', "[REDACTED]"),
        );
        assert!(text.ends_with(&format!("\n1\t{shown}")), "{text}");
        assert_has(&text, "credentials shown as [REDACTED]");
        assert_has(
            &find(&bench, &frame[2..8]).await,
            &format!("{name}:1: {shown}"),
        );
        assert_has(&find(&bench, &shown).await, "1 matches");
    }
    // A search would otherwise confirm a guess, letter by letter.
    assert_has(&find(&bench, &token[..6]).await, "No matches");
}

#[tokio::test]
async fn no_range_page_or_hit_shows_a_part_of_a_key() {
    let armour = |word| format!("  -----{word} {} KEY-----\n", "PRIVATE");
    let key = armour("BEGIN") + &format!("  {}\n", noise(64)).repeat(5) + &armour("END");
    let file = format!("a: |\n{key}password: {}\nlast\n", &noise(16)[1..]);
    for input in [
        json!({ "paths": ["a.yml:4-5"] }),
        json!({ "paths": ["a.yml:6"] }),
        json!({ "paths": ["a.yml:4"], "max_bytes": 30 }),
        json!({ "paths": ["a.yml:9"], "max_bytes": 16 }),
    ] {
        let bench = Bench::new();
        bench.write("a.yml", &file);
        let text = bench.text("read", input).await.unwrap();
        assert!(text.contains("[RED") && !text.contains("7Lm"), "{text}");
    }
    let bench = Bench::new();
    bench.write("a.yml", &file);
    assert_has(&find(&bench, "7Lm").await, "No matches");
    assert_has(&find(&bench, "last").await, "a.yml:10: last");
    assert_has(
        &bench.read("a.yml").await.unwrap(),
        "\n8\t  [REDACTED]\n9\tpassword: [REDACTED]\n10\tlast",
    );
}

#[tokio::test]
async fn f18_a_value_stays_masked_in_other_files_and_in_errors() {
    let (bench, value) = (Bench::new(), noise(12));
    bench.write("a.js", format!("login('{value}')"));
    bench.write(
        "settings.yml",
        format!("# The database\npassword: {value}\n"),
    );
    let both = json!({ "paths": ["a.js", "settings.yml"] });
    assert_has(
        &bench.text("read", both).await.unwrap(),
        "login('[REDACTED]')",
    );
    assert_has(&find(&bench, "login").await, "login('[REDACTED]')");
    let refusal = bench
        .patch(&format!("*** Update File: a.js\n-no {value}"))
        .await;
    assert_has(&refusal.unwrap_err(), "no [REDACTED]");
}

#[tokio::test]
async fn a_patch_applies_beside_a_masked_line_and_never_writes_the_marker() {
    let bench = Bench::new();
    let real = |text: &str| text.replace('①', &noise(12)).replace('②', &noise(15)[1..]);
    let before = "a:\r\n  password: ①\r\n  port: 1\r\nb:\r\n  password: ②\r\nurl: x://u:①@old\r\nlog: '[REDACTED]'\r\n";
    let patch = async |chunks: &str| {
        bench.write("a.yml", real(before));
        let chunks = chunks.replace('§', "[REDACTED]");
        let outcome = bench
            .patch(&format!("*** Update File: a.yml\n{chunks}"))
            .await;
        (outcome, String::from_utf8(bench.bytes("a.yml")).unwrap())
    };
    for (chunks, old, new) in [
        (
            "   password: §\n-  port: 1\n+  port: 2",
            "port: 1",
            "port: 2",
        ),
        (
            "@@   password: §\n+  user: u",
            "  port",
            "  user: u\r\n  port",
        ),
        (" b:\n-  password: §\n+  password: ${B}", "②", "${B}"),
        (
            " b:\n-  password: §\n+    password: § # b",
            "  password: ②",
            "    password: ② # b",
        ),
        ("-url: x://u:§@old\n+url: x://u:§@new", "@old", "@new"),
        ("-log: '§'\n+log: '§' # kept", "]'", "]' # kept"),
    ] {
        let (outcome, after) = patch(chunks).await;
        outcome.unwrap();
        assert_eq!(after, real(&before.replace(old, new)), "{chunks}");
    }
    for chunks in [
        " b:\n+  token: §",
        "@@\n+token: §",
        "-  password: §\n+  comment: §",
        "-  password: §\n   port: 1\n b:\n-  password: §\n+  password: §",
        " b:\n*** Add File: a.yml\n+password: §",
    ] {
        let (outcome, after) = patch(chunks).await;
        assert_has(&outcome.unwrap_err(), "would write [REDACTED]");
        assert_eq!(after, real(before));
    }
}
