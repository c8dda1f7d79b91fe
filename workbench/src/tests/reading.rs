use super::*;

#[tokio::test]
async fn files_as_people_save_them_read_alike() {
    let bench = Bench::new();
    let utf16: Vec<_> = "\u{feff}é\r\ntwo\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        "é\ntwo\n".as_bytes(),
        "é\ntwo".as_bytes(),
        "\u{feff}é\r\ntwo\r\n".as_bytes(),
        &utf16,
    ] {
        bench.write("a.txt", bytes);
        let text = bench.read("a.txt").await.unwrap();
        assert!(
            text.starts_with("--- /project/a.txt — lines 1-2 of 2, ")
                && text.ends_with(" ---\n1\té\n2\ttwo"),
            "{text}"
        );
    }
    bench.write("a.txt", b"\x7fELF\0\0");
    assert_has(&bench.read("a.txt").await.unwrap(), "— binary, 6 B");
}

#[tokio::test]
async fn f29_a_legacy_encoding_is_read_and_searched_and_named_as_a_guess() {
    let bench = Bench::new();
    let gbk = b"\xbc\xec\xb2\xe9\xd3\xc3\xbb\xa7\xca\xe4\xc8\xeb\xb5\xc4\xca\xfd\xbe\xdd";
    bench.write("a.c", [b"int a;\n// ", &gbk[..], b"\n"].concat());
    let text = bench.read("a.c:2").await.unwrap();
    assert_has(&text, "lines 2-2 of 2, encoding guessed as GBK, ");
    assert_has(&text, "2\t// 检查用户输入的数据");
    let found = bench
        .text("find", json!({ "query": "用户", "mode": "content" }))
        .await;
    assert_has(
        &found.unwrap(),
        "a.c:2: // 检查用户输入的数据 [encoding guessed as GBK]",
    );
}

#[tokio::test]
async fn f29_no_byte_is_replaced_without_a_word() {
    let bench = Bench::new();
    bench.write("short.txt", b"Un bon caf\xe9");
    assert_has(&bench.read("short.txt").await.unwrap(), "encoding guessed");
    // The sample that settles the encoding ends inside an `é` here, and before the `£` below.
    bench.write("utf8.txt", "é\n".repeat(700_000).replacen('\n', "\n\n", 1));
    assert_has(&bench.read("utf8.txt:3-3").await.unwrap(), "3\té");
    let start = "a".repeat(2_100_000);
    bench.write("late.txt", [start.as_bytes(), b"\n\xa35\n"].concat());
    assert_has(&bench.read("late.txt:2").await.unwrap(), "not UTF-8");
}

#[tokio::test]
async fn a_long_file_comes_in_pages_that_join_exactly() {
    let bench = Bench::new();
    let lines: Vec<_> = (1..=3000)
        .map(|number| format!("{number} \"日本語\" 🙂"))
        .collect();
    bench.write("long.txt", lines.join("\n"));
    let (mut read, mut next) = (Vec::new(), Some(1));
    while let Some(first) = next {
        let text = bench.read(&format!("long.txt:{first}")).await.unwrap();
        assert!(json!(text).to_string().len() < 25_000);
        read.extend(
            text.lines()
                .filter_map(|row| Some(row.split_once('\t')?.1.to_owned())),
        );
        next = text
            .rsplit_once("[continue from line ")
            .map(|(_, rest)| rest.trim_end_matches(']').parse().unwrap());
    }
    assert_eq!(read, lines);
    assert_has(
        &bench.read("long.txt:2-3").await.unwrap(),
        "lines 2-3 of 3000",
    );
    assert_has(
        &bench.read("long.txt:4000").await.unwrap(),
        "no line 4000, as it has 3000",
    );

    bench.write("wide.txt", "x".repeat(100_000) + "\nend\n");
    let wide = bench.read("wide.txt").await.unwrap();
    assert_has(&wide, "lines 1-1 of 2");
    assert!(wide.ends_with("x\n[line 1 is cut here, as it is too long]\n[continue from line 2]"));
    fs::File::options()
        .append(true)
        .open(bench.root.join("long.txt"))
        .unwrap()
        .set_len(5 << 30)
        .unwrap();
    assert_has(
        &bench.read("long.txt:1-2").await.unwrap(),
        "lines 1-2 of more, 5.0 GiB",
    );
}

#[tokio::test]
async fn a_bad_path_has_its_own_section_and_caps_are_announced() {
    let bench = Bench::new();
    (0..25).for_each(|number| bench.write(&format!("src/[id]/{number:02}.rs"), "x\n"));
    let text = bench
        .text("read", json!({ "paths": ["src/none.rs", "src/[id]/*.rs"] }))
        .await
        .unwrap();
    assert_has(
        &text,
        "--- src/none.rs — ERROR ---\n/project/src/none.rs does not exist. The nearest folder is:\n--- /project/src — folder, 1 entries ---\nd [id]",
    );
    assert_eq!(text.matches("\n1\tx").count(), 20);
    assert_has(&text, "only the first 20 matches");
    assert_has(
        &bench
            .text("read", json!({ "paths": ["src"], "path": "x" }))
            .await
            .unwrap_err(),
        "unknown field `path`",
    );
    assert_has(
        &bench
            .text("read", json!({ "paths": [] }))
            .await
            .unwrap_err(),
        "from 1 to 20",
    );
}

#[tokio::test]
async fn only_a_whole_image_of_a_fair_size_is_shown() {
    let bench = Bench::new();
    let view = async |path: &str| bench.call("view_image", json!({ "path": path })).await;
    for (ending, media_type) in [
        ("png", "image/png"),
        ("jpg", "image/jpeg"),
        ("gif", "image/gif"),
        ("webp", "image/webp"),
    ] {
        let name = format!("a.{ending}");
        image::RgbImage::from_fn(9, 9, |x, y| image::Rgb([x as u8 * 20, y as u8 * 20, 7]))
            .save(bench.root.join(&name))
            .unwrap();
        let images = view(&name).await.unwrap().output.images;
        assert_eq!(
            (images[0].media_type.as_str(), &images[0].bytes),
            (media_type, &bench.bytes(&name))
        );
    }
    assert_eq!(
        bench
            .call("read", json!({ "paths": ["a.png"] }))
            .await
            .unwrap()
            .output
            .images
            .len(),
        1
    );
    bench.write("cut.png", &bench.bytes("a.png")[..60]);
    assert_has(&view("cut.png").await.unwrap_err(), "invalid data");
    let mut huge = bench.bytes("a.gif");
    huge[6..10].fill(0x7f);
    bench.write("huge.gif", huge);
    assert_has(&view("huge.gif").await.unwrap_err(), "too large");
    assert_has(&view("none.png").await.unwrap_err(), "does not exist");
}

#[tokio::test]
async fn find_goes_by_name_or_content_and_skips_what_git_ignores() {
    let bench = Bench::new();
    bench.write(".gitignore", "*.log\n");
    for path in [
        "src/Main.rs",
        "src/lib.js",
        ".hidden/a.rs",
        "out.log",
        "node_modules/b.js",
    ] {
        bench.write(path, "one\r\nfn Needle(a)\r\n");
    }
    let rows = async |mut arguments: Value| {
        arguments["mode"] = arguments.get("mode").cloned().unwrap_or(json!("content"));
        let text = bench.text("find", arguments).await.unwrap();
        text.lines()
            .filter_map(|row| {
                Some(
                    row.strip_prefix("/project/")?
                        .replace(":2: fn Needle(a)", ""),
                )
            })
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        rows(json!({ "query": "needle(" })).await,
        ".hidden/a.rs src/Main.rs src/lib.js"
    );
    assert_eq!(
        rows(json!({ "query": "needle", "case_sensitive": true })).await,
        ""
    );
    assert_eq!(
        rows(json!({ "query": r"^fn \w+\(a\)$", "regex": true, "include": "*.js", "exclude": [] }))
            .await,
        "node_modules/b.js src/lib.js"
    );
    assert_eq!(rows(json!({ "query": "needle", "include_ignored": true, "exclude": ["node*", "src", ".hidden"] })).await, "out.log");
    assert_eq!(
        rows(json!({ "query": "needle", "path": "src/lib.js" })).await,
        "src/lib.js"
    );
    assert_eq!(
        rows(json!({ "query": "main", "mode": "name" })).await,
        "src/Main.rs"
    );
    assert_eq!(
        rows(json!({ "query": "*.rs", "mode": "name" })).await,
        ".hidden/a.rs src/Main.rs"
    );
    let limited = bench
        .text(
            "find",
            json!({ "query": "one", "mode": "content", "max_results": 2 }),
        )
        .await
        .unwrap();
    assert!(
        limited.starts_with("2 matches")
            && limited.ends_with("results_returned: 2\ntruncated: limit"),
        "{limited}"
    );
    assert_has(
        &bench
            .text(
                "find",
                json!({ "query": "(", "mode": "content", "regex": true }),
            )
            .await
            .unwrap_err(),
        "no regular expression",
    );
}
