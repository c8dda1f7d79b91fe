use tempfile::TempDir;

use super::*;

fn home_with(config: impl AsRef<[u8]>) -> (TempDir, Home) {
    let folder = TempDir::new().unwrap();
    let home = Home::new(folder.path());
    fs::write(home.config(), config).unwrap();
    (folder, home)
}

fn edited(config: impl AsRef<[u8]>, key: &str, words: &[&str]) -> Result<Vec<u8>, String> {
    let (_folder, home) = home_with(config);
    let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
    let value = (!words.is_empty()).then(|| typed(&words));
    let applied = change(&home, &[(key, value)]).and_then(|change| change.apply());
    applied.map_err(|error| format!("{error:#}"))?;
    Ok(fs::read(home.config()).unwrap())
}

#[test]
fn only_the_setting_changes() {
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str], &str); 13] = [
        ("", "chat.workers", &["3"], "[chat]\nworkers = 3\n"),
        ("# mine\n", "tunnel.http2", &["true"], "# mine\n\n[tunnel]\nhttp2 = true\n"),
        ("[Chat] # a\n# b\nMin-Send-Gap  =  '1s' # c\n", "chat.min_send_gap", &["2s"], "[Chat] # a\n# b\nMin-Send-Gap  =  \"2s\" # c\n"),
        ("[Chat]\napp = 'A'\n[api]\n", "chat.deny", &["a", "b"], "[Chat]\napp = 'A'\ndeny = [\"a\", \"b\"]\n[api]\n"),
        ("[api]\nmodel = 'm'", "chat.model", &["007"], "[api]\nmodel = 'm'\n\n[chat]\nmodel = \"007\"\n"),
        ("\u{feff}[chat]\r\n# é\r\n", "chat.workers", &["1"], "\u{feff}[chat]\r\nworkers = 1\r\n# é\r\n"),
        ("chat.app = 'A'\n", "chat.workers", &["1"], "chat.app = 'A'\nchat.workers = 1\n"),
        ("chat = { app = 'A', workers = 1 }\n", "chat.app", &[], "chat = { workers = 1 }\n"),
        ("[chat]\n# why\ndeny = [\n'a',\n]\napp = 'A'\n", "chat.deny", &[], "[chat]\n# why\napp = 'A'\n"),
        ("[chat]\nwokers = 1\n", "chat.wokers", &[], "[chat]\n"),
        ("[chat]\nworkers = 99\n", "chat.workers", &["4"], "[chat]\nworkers = 4\n"),
        ("[chat]\nreply = 'PAGE'", "chat.reply", &["page"], "[chat]\nreply = 'PAGE'"),
        ("", "chat.deny", &["['a']"], "[chat]\ndeny = ['a']\n"),
    ];
    for (before, key, words, after) in cases {
        let bytes = edited(before, key, words).unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), after, "from {before:?}");
    }
}

#[test]
fn the_encoding_is_kept() {
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let after = edited(wide("\u{feff}[chat]\r\n"), "chat.app", &["Ứng dụng"]);
    assert_eq!(after, Ok(wide("\u{feff}[chat]\r\napp = \"Ứng dụng\"\r\n")));
    let after = edited(b"# caf\xe9\n[chat]\n", "chat.workers", &["1"]);
    assert_eq!(after.unwrap(), b"# caf\xe9\n[chat]\nworkers = 1\n");
}

#[test]
fn a_mistake_is_named() {
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str], &str); 5] = [
        ("", "chat.wokers", &["1"], "did you mean chat.workers?"),
        ("", "chat.wokers", &[], "did you mean chat.workers?"),
        ("", "chat.workers", &["9"], "chat.workers must be a whole number from 1 to 8"),
        ("\n[chat\n", "chat.workers", &["1"], "line 2: not valid TOML"),
        ("[daemon]\nport = 9\n", "connector.port", &["9"], "both 9"),
    ];
    for (before, key, words, part) in cases {
        let error = edited(before, key, words).unwrap_err();
        assert!(error.contains(part), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_a_newer_file_is_not_overwritten() {
    let (folder, home) = home_with("[chat]\n");
    let target = folder.path().join("dotfiles.toml");
    fs::rename(home.config(), &target).unwrap();
    std::os::unix::fs::symlink("dotfiles.toml", home.config()).unwrap();
    let set = |workers: i64| change(&home, &[("chat.workers", Some(workers.into()))]).unwrap();
    let (first, second) = (set(3), set(4));
    assert!(first.diff().ends_with("\n+workers = 3\n"));
    first.apply().unwrap();
    assert!(second.apply().is_err());
    assert!(home.config().is_symlink() && set(3).is_empty());
    assert_eq!(fs::read_to_string(target).unwrap(), "[chat]\nworkers = 3\n");
}
