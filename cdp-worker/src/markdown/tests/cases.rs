//! Synthetic HTML, and the exact Markdown expected of it.

use super::super::{convert, from_html};

fn check(cases: &[(&str, &str)]) {
    for (html, expected) in cases {
        assert_eq!(from_html(html).unwrap(), *expected, "from {html}");
    }
}

#[test]
fn classic_code_blocks() {
    check(&[
        (
            "<pre><div><div>python</div><div><button>Copy code</button></div><div>\
             <code class='whitespace-pre! language-python'><span>if</span> a &lt; b:\n\n\n\tpass  \n\
             </code></div></div></pre>",
            "```python\nif a < b:\n\n\n\tpass  \n```",
        ),
        (
            "<pre><div><svg><title>icon</title></svg>C++<button>Run</button></div>\
             <div class='cm-editor'><pre class='cm-content'><code><span>a;</span><br><br>\
             <span>  b;</span></code></pre></div></pre>",
            "```c++\na;\n\n  b;\n```",
        ),
        (
            "<pre><button>Copy</button><div class='cm-content'><span>a</span><br>b</div></pre>",
            "```\na\nb\n```",
        ),
        (
            "<pre><code>\n```sh\nls\n```\n\n</code></pre>",
            "````\n\n```sh\nls\n```\n\n````",
        ),
        ("<pre>$ <code>ls</code></pre>", "```\n$ ls\n```"),
        ("<pre><code></code></pre>", "```\n```"),
    ]);
}

#[test]
fn shell_code_blocks() {
    check(&[
        (
            "<div data-markdown-copy='code-block'><div data-markdown-copy='exclude'>\
             <div>Bash</div><button>Copy</button></div><div><code>ls\npwd</code></div></div>",
            "```bash\nls\npwd\n```",
        ),
        (
            "<div data-markdown-copy='code-block'><div data-markdown-copy='exclude'>Plain text</div>\
             <code>one</code></div>",
            "```\none\n```",
        ),
        (
            "<div data-markdown-copy='code-block'><div class='cm-gutters' aria-hidden='true'>1</div>\
             <div class='cm-content' data-language='rust'><div class='cm-line'>a</div>\
             <div class='cm-line'><br></div><div class='cm-line'>\tb</div></div></div>",
            "```rust\na\n\n\tb\n```",
        ),
        (
            "<div data-d-component='code_block'><div>JSON</div><pre><code>1</code></pre>\
             <pre>output</pre></div>",
            "```json\n1\n```\n\n```\noutput\n```",
        ),
        (
            "<div data-renamed><code>a\n  b</code></div>",
            "```\na\n  b\n```",
        ),
    ]);
}

#[test]
fn inline_code() {
    check(&[
        ("<code>a  *b*</code>", "`a  *b*`"),
        ("<span data-markdown-copy='inline-code'>x_y</span>", "`x_y`"),
        ("<code>`a`</code> <code> b </code>", "`` `a` `` `  b  `"),
        ("<code>a</code><code>b</code>", "`a`<!---->`b`"),
    ]);
}

#[test]
fn tables() {
    check(&[
        (
            "<div><table><thead><tr><th align='left'>a</th><th style='text-align: center'>b</th>\
             <th align='right'>c</th></tr></thead><tbody><tr><td>x | y</td><td><code>p|q</code></td>\
             <td><b>1</b><br>2</td></tr></tbody></table><button>Copy table</button></div>",
            "| a | b | c |\n| :--- | :---: | ---: |\n| x \\| y | `p\\|q` | **1**<br>2 |",
        ),
        (
            "<table><caption>Sizes</caption><tr><td><p>a</p></td></tr>\
             <tr><td colspan='2'><p>b</p><ul><li>c</li></ul></td><td>d</td></tr></table>",
            "Sizes\n\n| a |  |  |\n| --- | --- | --- |\n| b<br>- c |  | d |",
        ),
    ]);
}

#[test]
fn lists() {
    check(&[
        (
            "<ol start='9'><li>a</li><li>b<ul><li>c</li></ul></li></ol>",
            "9. a\n10. b\n    - c",
        ),
        (
            "<ul><li><p>a</p><p>b</p></li><li><p>c</p></li></ul>",
            "- a\n\n  b\n\n- c",
        ),
        (
            "<ul><li><div><p>a</p></div></li><li><div><p>b</p></div></li></ul>",
            "- a\n- b",
        ),
        (
            "<ul><li>a<ol start='3'><li>b</li></ol></li></ul>",
            "- a\n\n  3. b",
        ),
        ("<ul><li>a</li></ul><ul><li>b</li></ul>", "- a\n\n+ b"),
        ("<ul><li>a</li><ul><li>b</li></ul></ul>", "- a\n  - b"),
        (
            "<ul><li>a<pre><code>x\n\n\ty\n</code></pre></li></ul>",
            "- a\n  ```\n  x\n\n  \ty\n  ```",
        ),
        (
            "<ul><li><input type='checkbox' checked> a<ul><li>b</li></ul></li>\
             <li><div data-markdown-copy='contents'><button role='checkbox' aria-checked='false'>\
             </button></div>c</li><li>[x] d</li></ul>",
            "- [x] a\n  - b\n- [ ] c\n- \\[x] d",
        ),
    ]);
}

#[test]
fn blocks_and_breaks() {
    check(&[
        (
            "<h2>C# <em>tips</em></h2><hr><h6>a #</h6>",
            "## C# *tips*\n\n---\n\n###### a \\#",
        ),
        (
            "<blockquote><p>a</p><blockquote>b</blockquote></blockquote>",
            "> a\n>\n> > b",
        ),
        ("<p>a<br>\nb\nc<br><br>d<br></p>", "a  \nb\nc  \n\\\nd"),
        (
            "<div class='markdown'>one</div><div class='markdown'>two</div>",
            "one\n\ntwo",
        ),
        ("<div> <p></p> </div>", ""),
    ]);
}

#[test]
fn emphasis() {
    check(&[
        ("<b>a</b> <i>b</i> <del>c</del>", "**a** *b* ~~c~~"),
        ("a<strong> b </strong>c<em> </em>d", "a **b** c d"),
        ("<b>a</b><b>b</b> <b>c <i>d</i></b>", "**ab** **c _d_**"),
        ("<strong>注意：</strong>文字", "<strong>注意：</strong>文字"),
        ("<span data-d-default-strong>a</span>", "**a**"),
        ("<span data-d-font-style='italic'><em>a</em></span>", "*a*"),
        ("H<sub>2</sub>O", "H<sub>2</sub>O"),
        ("<b><p>a</p><p>b</p></b>", "**a**\n\n**b**"),
    ]);
}

#[test]
fn links_images_and_citations() {
    check(&[
        (
            "<a href='https://example.org/?q=1&amp;utm_source=chatgpt.com#x'>a [1]<svg></svg></a>",
            "[a \\[1\\]](https://example.org/?q=1#x)",
        ),
        (
            "<a href='/a (b)' title='say \"hi\"'>c</a>",
            "[c](</a (b)> \"say \\\"hi\\\"\")",
        ),
        (
            "<a href='https://example.org/a_b'>https://example.org/a_b</a>",
            "<https://example.org/a_b>",
        ),
        ("<a>a</a> <a href='JavaScript:void(0)'>b</a>", "a b"),
        ("Look!<a href='/a'>here</a>", "Look\\![here](/a)"),
        (
            "<button>Open<img alt='' src='/i'><img alt='A cat' src='/c'></button>",
            "![A cat](/c)",
        ),
        (
            "a<img src='https://www.google.com/s2/favicons?domain=example.org'>",
            "a",
        ),
        (
            "<p>True. <span data-testid='webpage-citation-pill'><a href='https://example.org/\
             ?utm_source=chatgpt.com'><span>Example</span><span>+2</span></a></span></p>",
            "True. ([Example](https://example.org/))",
        ),
        (
            "<p>True.<a data-testid='chatgpt-citation' href='/c'><img src='/i'>C++</a></p>",
            "True. ([C++](/c))",
        ),
        (
            "True.<span data-d-component='badge'><img src='/i'>Example</span>",
            "True. (Example)",
        ),
    ]);
}

#[test]
fn maths() {
    check(&[
        (
            "<p>So <span class='katex'><span class='katex-mathml'><math><semantics><mi>x</mi>\
             <annotation encoding='application/x-tex'>x_1 &lt; \\pi</annotation></semantics></math>\
             </span><span class='katex-html' aria-hidden='true'>x1</span></span> costs $5</p>",
            "So $x_1 < \\pi$ costs \\$5",
        ),
        (
            "<span class='katex-display'><span class='katex'><math>\
             <annotation encoding='application/x-tex'>a\n=\n\nb</annotation></math></span></span>",
            "$$\na\n    =\nb\n$$",
        ),
        (
            "<span data-math-display='true' data-math-source='x^2'><span class='katex'>x2</span></span>",
            "$$\nx^2\n$$",
        ),
        (
            "<span data-math-source='5\\% % five\n+ 1'>5</span>",
            "$5\\% + 1$",
        ),
        ("<span data-math-source='a\\ '>a</span>", "$a\\ {}$"),
        (
            "<span class='katex'><span class='katex-html' aria-hidden='true'>x</span></span>",
            "$x$",
        ),
    ]);
}

#[test]
fn harmless_punctuation_stays_bare() {
    for text in [
        "snake_case, a__b and _private",
        "2 * 3, or *.rs",
        "$5 or $10, in ~5 to ~10 minutes",
        "a[0][1] < b && c > d, R&D!",
        "C:\\Users\\me | #1",
        "-5, 1.5 and +1",
        "3.14 is not a list",
    ] {
        check(&[(&text.replace('&', "&amp;").replace('<', "&lt;"), text)]);
    }
}

#[test]
fn text_stays_text() {
    check(&[
        (
            "*a* __init__ ~b~ `c` $d$",
            r"\*a\* \_\_init\_\_ \~b\~ \`c\` \$d\$",
        ),
        (
            "Vec&lt;T&gt; &amp;amp; [a](b) \\*",
            r"Vec\<T> \&amp; [a\](b) \\*",
        ),
        (
            "# a\n1. b\n- c\n&gt; d\n===",
            "\\# a\n1\\. b\n\\- c\n\\> d\n\\===",
        ),
        ("a | b\n--- | ---", "a | b\n\\--- | ---"),
        ("[a]: b", "\\[a]: b"),
        ("<blockquote>a &lt;!b\nc</blockquote>", "> a \\<!b\n> c"),
    ]);
}

#[test]
fn interface_is_dropped() {
    check(&[
        (
            "<h4 class='sr-only'>ChatGPT said:</h4><p>a<svg><title>x</title></svg></p><style>p{}</style>\
             <div hidden>x</div><div role='button'>x</div><button>x</button><!-- x -->",
            "a",
        ),
        ("<p>See <span role='button'>Paris</span>.</p>", "See Paris."),
        (
            "<div data-markdown-copy='rich-block'><header>Writing</header>\
             <div data-markdown-copy-content contenteditable><p>Dear Ada</p></div></div>",
            "Dear Ada",
        ),
    ]);
}

#[test]
fn what_the_fuzzer_found() {
    check(&[
        ("<ul><li>|m<ul><li>|", "- |m\n  - \\|"),
        (
            "<a href='/a'><code>]:x</code></a>",
            r"[<code>\]:x</code>](/a)",
        ),
    ]);
}

#[test]
fn what_markdown_cannot_hold_is_said() {
    for (html, notice) in [
        (
            "<div data-chatgpt-mermaid-preview><button>Expand</button><svg><style>a{}</style>\
             <text><tspan>Load</tspan><tspan>it</tspan></text>\
             <foreignObject><p>Save</p></foreignObject></svg></div>",
            "a diagram. Its labels: Load it; Save",
        ),
        ("<div data-chatgpt-mermaid-preview></div>", "a diagram."),
        (
            "<div data-markdown-copy='code-block'><div data-code-block-preview-pane='html'>\
             <iframe></iframe></div></div>",
            "a diagram.",
        ),
        ("<svg><text>42</text></svg>", "a drawing. Its labels: 42"),
        ("<svg width='600px'><path/></svg>", "a drawing."),
        ("<canvas></canvas>", "a drawing."),
        ("<iframe src='/map'></iframe>", "an embedded page."),
        ("<video></video>", "a video."),
        ("<audio></audio>", "a recording."),
        (
            "<div data-client-defined-widget='chart'><button>Zoom</button></div>",
            "a widget.",
        ),
    ] {
        let converted = convert(&format!("<p>a</p>{html}<p>b</p>")).unwrap();
        assert_eq!(
            converted.markdown,
            format!("a\n\n[Left out: {notice}]\n\nb")
        );
        assert!(!converted.is_whole, "{html}");
    }
    let icons = "<svg width='20'><path/></svg><canvas hidden></canvas><p>a</p>";
    assert!(convert(icons).unwrap().is_whole);
}

#[test]
fn a_blocks_own_source_beats_what_it_shows() {
    check(&[
        (
            "<div data-chatgpt-copy-code='a\n\n  b'><div class='cm-content' data-language='c'>\
             <div class='cm-line'>a</div><div class='cm-gap'></div></div></div>",
            "```c\na\n\n  b\n```",
        ),
        (
            "<div data-chatgpt-copy-code='graph TD'><div data-chatgpt-mermaid-preview>\
             <svg><text>A</text></svg></div></div>",
            "```mermaid\ngraph TD\n```",
        ),
        (
            "<div data-markdown-copy='rich-block' data-markdown-copy-text='# Plan\n\nAll *of* it'>\
             <header>Writing</header><h1>Plan</h1></div>",
            "# Plan\n\nAll *of* it",
        ),
        (
            "<div data-markdown-copy='rich-block' data-writing-block-variant='email' \
             data-markdown-copy-text='Dear Ada'><header>Lunch<button>Copy</button></header></div>",
            "Lunch\n\nDear Ada",
        ),
        (
            "<section data-markdown-copy-text=''><p>Shown</p></section>",
            "Shown",
        ),
    ]);
}

#[test]
fn components_and_buttons_within_the_text_are_kept() {
    check(&[
        ("a<div data-d-component='divider'></div>b", "a\n\n---\n\nb"),
        ("<p>Get <button>all.zip</button>.</p>", "Get all.zip."),
        (
            "<div>True.<span role='button'><span data-d-component='badge'>\
             <img src='https://www.google.com/s2/favicons?domain=https://example.org&amp;sz=32'>\
             <span>Example</span><span>+1</span></span></span></div>",
            "True. ([Example](https://example.org))",
        ),
        (
            "True.<a data-testid='chatgpt-citation' href='/c'><i>One</i><i>+2</i><i>C++17</i><i>+2</i></a>",
            "True. ([One](/c), C++17)",
        ),
    ]);
}
