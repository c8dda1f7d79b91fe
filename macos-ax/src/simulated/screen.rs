//! The trees of the two apps, drawn from the simulated state.

use std::{collections::HashMap, time::Duration};

use super::{
    reply,
    world::{Action, Conversation, Language, World},
};
use crate::{
    AppKind,
    system::{MOST_TEXT, Value},
};

#[derive(Default)]
pub struct Drawn {
    pub attributes: Vec<(&'static str, Value<(i32, String)>)>,
    pub children: Vec<String>,
    pub action: Option<Action>,
    pub composer: bool,
    pub fleeting: bool,
}

pub struct El(Drawn, Vec<El>);

impl El {
    pub fn new(role: &str) -> Self {
        Self(Drawn::default(), Vec::new()).with("AXRole", role)
    }

    fn attribute(mut self, name: &'static str, value: Value<(i32, String)>) -> Self {
        self.0.attributes.push((name, value));
        self
    }

    pub fn with(self, name: &'static str, text: &str) -> Self {
        // The real bridge does not copy such a text either.
        self.attribute(
            name,
            if text.len() > MOST_TEXT {
                Value::TooLarge
            } else {
                Value::Text(text.into())
            },
        )
    }

    pub fn number(self, name: &'static str, number: i64) -> Self {
        self.attribute(name, Value::Number(number))
    }

    pub fn class(self, classes: &str) -> Self {
        let classes = classes.split(' ').map(|class| Value::Text(class.into()));
        self.attribute("AXDOMClassList", Value::List(classes.collect()))
    }

    pub fn of(mut self, children: impl IntoIterator<Item = El>) -> Self {
        self.1.extend(children);
        self
    }

    fn does(mut self, action: Action) -> Self {
        self.0.action = Some(action);
        self
    }

    fn editable(mut self) -> Self {
        self.0.composer = true;
        self
    }

    fn fleeting(mut self) -> Self {
        self.0.fleeting = true;
        self
    }

    fn publish(self, path: String, screen: &mut HashMap<String, Drawn>) {
        let Self(mut drawn, children) = self;
        for (position, child) in children.into_iter().enumerate() {
            let path = format!("{path}/{position}");
            drawn.children.push(path.clone());
            child.publish(path, screen);
        }
        screen.insert(path, drawn);
    }
}

pub fn group(children: impl IntoIterator<Item = El>) -> El {
    El::new("AXGroup").of(children)
}

pub fn text(words: &str) -> El {
    El::new("AXStaticText").with("AXValue", words)
}

pub fn button(label: &str) -> El {
    El::new("AXButton")
        .with("AXDescription", label)
        .does(Action::Forbidden)
}

fn item(title: &str, action: Action) -> El {
    El::new("AXMenuItem").with("AXTitle", title).does(action)
}

struct Words([&'static str; 7]);

const SEND: usize = 0;
const STOP: usize = 1;
const COPY: usize = 2;
const NEW_CHAT: usize = 3;
const ASK: usize = 4;
const YOU_SAID: usize = 5;
const IT_SAID: usize = 6;

/// Those that no description gives, such as the placeholders, are made up.
fn words(world: &World) -> Words {
    let classic = world.kind == AppKind::Classic;
    Words(match world.quirks.language {
        Language::English => [
            "Send",
            if classic { "Stop generating" } else { "Stop" },
            "Copy",
            "New chat",
            "Ask ChatGPT",
            "You said:",
            "ChatGPT said:",
        ],
        Language::German => [
            "Senden",
            "Anhalten",
            "Kopieren",
            "Neuer Chat",
            "Frag ChatGPT",
            "Du:",
            "Antwort:",
        ],
        Language::Japanese => [
            "送信する",
            "停止",
            "コピーする",
            "新しいチャット",
            "質問する",
            "あなた:",
            "回答:",
        ],
        Language::Chinese => [
            "发送",
            if classic { "停止生成" } else { "停止" },
            "复制",
            "新对话",
            "询问",
            "你说:",
            "回答:",
        ],
        Language::Finnish => [
            "Lähetä",
            "Lopeta",
            "Kopioi",
            "Uusi keskustelu",
            "Kysy jotain",
            "Sanoit:",
            "Vastaus:",
        ],
    })
}

/// A message as far as it shows.
struct Shown<'a> {
    text: &'a str,
    by_user: bool,
    running: bool,
}

fn shown<'a>(world: &World, chat: &'a Conversation) -> Vec<Shown<'a>> {
    let quirks = &world.quirks;
    let message = |(position, text): (usize, &'a std::sync::Arc<str>)| {
        let (by_user, last) = (position % 2 == 0, position + 1 == chat.messages.len());
        let running = chat.running_since.filter(|_| last);
        let trickled = chat
            .ended_at
            .map(|at| world.now - at)
            .filter(|age| last && *age < quirks.trickle);
        let length = match (running, trickled) {
            (Some(since), _) if world.now < since + quirks.turn / 2 => return None,
            (Some(_), _) => text.len() / 2,
            (_, Some(age)) => (text.len() as f64 * age.div_duration_f64(quirks.trickle)) as usize,
            _ => text.len(),
        };
        Some(Shown {
            text: &text[..text.floor_char_boundary(length)],
            by_user,
            running: running.is_some(),
        })
    };
    let mut all: Vec<_> = chat
        .messages
        .iter()
        .enumerate()
        .filter_map(message)
        .collect();
    all.drain(
        ..all
            .len()
            .saturating_sub(quirks.viewport.unwrap_or(usize::MAX)),
    );
    all
}

fn sidebar(world: &World, words: &Words) -> El {
    let row = |chat: &Conversation| {
        let row = El::new("AXButton")
            .with("AXTitle", &chat.title)
            .class("sidebar-item h-8")
            .does(Action::Open(chat.id));
        let row = row.of([
            El::new("AXPopUpButton").with("AXDescription", "Chat actions"),
            button("Pin chat"),
        ]);
        group([if world.open == Some(chat.id) {
            row.with("AXARIACurrent", "page")
        } else {
            row
        }])
    };
    let section = |name: &str, rows: Vec<El>| {
        let list = El::new("AXList")
            .with("AXSubrole", "AXContentList")
            .of(rows);
        group([button(name).number("AXExpanded", 1), list]).class("group/nav-section")
    };
    let limit = world.quirks.rows.unwrap_or(usize::MAX);
    let more = (world.chats.len() > limit).then(|| button("Show more").does(Action::ShowMore));
    group([
        El::new("AXPopUpButton").with("AXDescription", "Switch mode, current mode: ChatGPT"),
        button(words.0[NEW_CHAT]).does(Action::NewChat),
        section(
            "Pinned",
            world
                .chats
                .iter()
                .filter(|chat| chat.pinned)
                .map(row)
                .collect(),
        ),
        section(
            "Projects",
            vec![
                button("Project Nightjar")
                    .class("sidebar-item")
                    .number("AXExpanded", 1),
            ],
        ),
        section(
            "Recents",
            world
                .chats
                .iter()
                .take(limit)
                .map(row)
                .chain(more)
                .collect(),
        ),
    ])
    .with("AXDOMIdentifier", "app-shell-sidebar")
}

fn turns(world: &World, chat: &Conversation, Words(words): &Words) -> El {
    let heading = |label: &str| {
        El::new("AXHeading")
            .with("AXTitle", label)
            .class("sr-only")
            .number("AXValue", 4)
            .of([text(label)])
    };
    let mut list =
        group([El::new("AXSplitter").with("AXDescription", "Today")]).class("relative shrink-0");
    for message in shown(world, chat) {
        list = if message.by_user {
            let footer = group([button("Copy message"), button("Edit message")]).class("contents");
            list.of([
                heading(words[YOU_SAID]),
                group([text(message.text)]).class("whitespace-pre-wrap"),
                footer,
            ])
        } else {
            let card = group([
                text("Allow ChatGPT to use Handoff?"),
                button("Deny"),
                button("Allow"),
            ]);
            let footer = group([button(words[COPY]), button("Rate response")]).class("contents");
            list.of([heading(words[IT_SAID]), button("Worked for 1m 37s")])
                .of(reply::blocks(message.text, words[COPY]))
                .of((message.running && world.quirks.approval_card).then_some(card))
                .of((!message.running).then_some(footer))
        };
    }
    list.of(chat
        .failed
        .then(|| group([text("Could not send this ChatGPT message")])))
}

fn composer(world: &World, Words(words): &Words) -> El {
    let label = if world.quirks.work_mode {
        "Work with ChatGPT"
    } else {
        words[ASK]
    };
    let value = if world.draft.is_empty() {
        format!("{label}\n")
    } else {
        world.draft.clone()
    };
    let slot = match world.chat().and_then(|chat| chat.running_since) {
        Some(since) => button(words[STOP])
            .does(Action::Stop)
            .number(
                "AXEnabled",
                (world.now >= since + Duration::from_secs(1)).into(),
            )
            .fleeting(),
        None if world.draft.is_empty() && world.open.is_none() => button("Start new voice chat"),
        None => button(words[SEND])
            .does(Action::Send)
            .number("AXEnabled", (!world.draft.is_empty()).into()),
    };
    let picker =
        El::new("AXPopUpButton").with("AXTitle", &format!("{} {}", world.model, world.effort));
    group([
        button("Add files and more"),
        group([El::new("AXTextArea")
            .class("ProseMirror")
            .with("AXDescription", label)
            .with("AXValue", &value)
            .editable()]),
        picker
            .with("AXDescription", "Select ChatGPT model")
            .does(Action::Menu(1)),
        button("Dictate"),
        slot,
    ])
}

fn page(world: &World, words: &Words) -> El {
    let (chat, quirks) = (world.chat(), &world.quirks);
    let area = El::new("AXWebArea")
        .with("AXTitle", chat.map_or("ChatGPT", |chat| &chat.title))
        .with("AXURL", "app://-/index.html");
    if quirks.logged_out {
        return area.of([button("Log in")]);
    }
    let mode = |name: &str, on: bool| {
        El::new("AXCheckBox")
            .with("AXTitle", name)
            .number("AXValue", on.into())
    };
    let thread = group(chat.map(|chat| turns(world, chat, words)))
        .class("group/thread-scroll-layout")
        .of(chat.is_none().then(|| {
            group([
                mode("Chat", !quirks.work_mode),
                mode("Work", quirks.work_mode),
            ])
        }))
        .of(chat.map(|_| {
            El::new("AXHeading")
                .with("AXTitle", "Latest response")
                .class("sr-only")
                .number("AXValue", 4)
        }))
        .of([composer(world, words)])
        .of(quirks.twin_composer.then(|| composer(world, words)));
    let root = group([
        sidebar(world, words),
        group([thread]).with("AXSubrole", "AXLandmarkMain"),
    ]);
    let running = chat.is_some_and(|chat| chat.running_since.is_some());
    let status = group([text("Response complete")])
        .with("AXSubrole", "AXApplicationStatus")
        .number("AXElementBusy", running.into());
    let efforts = ["Medium", "High", "Extra High"].map(|name| {
        item(name, Action::Effort(name)).number("AXValue", (world.effort == name).into())
    });
    let models = ["5.6 Sol", "5.6 Sol Mini", "5.5"].map(|name| {
        item(name, Action::Model(name)).number("AXValue", (world.model == name).into())
    });
    area.of([root.with("AXDOMIdentifier", "root"), status.fleeting()])
        .of((world.menu > 0).then(|| {
            El::new("AXMenu")
                .of([item("Select model", Action::Menu(2))])
                .of(efforts)
        }))
        .of((world.menu > 1).then(|| El::new("AXMenu").of(models)))
        .of(quirks.dialog.as_ref().map(|words| {
            group([text(words), button("OK")]).with("AXSubrole", "AXApplicationDialog")
        }))
}

fn classic(world: &World, Words(words): &Words) -> El {
    let hosted = |children: Vec<El>| group(children).with("AXSubrole", "AXHostingView");
    let list = |rows: Vec<El>| {
        let section = El::new("AXList")
            .with("AXSubrole", "AXSectionList")
            .of([group([])])
            .of(rows)
            .of([group([])]);
        El::new("AXScrollArea").of([El::new("AXList")
            .with("AXSubrole", "AXCollectionList")
            .of([section])])
    };
    let message = |message: Shown| {
        let words = El::new("AXStaticText")
            .with("AXDescription", message.text)
            .number("AXPosition", if message.by_user { 620 } else { 300 });
        let thought = (!message.by_user).then(|| text("Thought for 3s"));
        group([hosted(thought.into_iter().chain([words]).collect())])
    };
    let messages = world
        .chat()
        .map_or(Vec::new(), |chat| shown(world, chat))
        .into_iter()
        .map(message)
        .collect();
    let slot = match world.chat().and_then(|chat| chat.running_since) {
        Some(_) => button(words[STOP]).does(Action::Stop).fleeting(),
        None => button(words[SEND])
            .does(Action::Send)
            .number("AXEnabled", (!world.draft.is_empty()).into()),
    };
    let field = El::new("AXScrollArea").of([El::new("AXTextArea")
        .with("AXValue", &world.draft)
        .editable()]);
    let rows = world.chats.iter().map(|_| group([button("")])).collect();
    let sidebar = group([
        El::new("AXTextField").with("AXSubrole", "AXSearchField"),
        list(rows),
    ]);
    let chat = group([list(messages), field, button("Options"), slot]);
    hosted(vec![El::new("AXSplitGroup").of([
        sidebar,
        El::new("AXSplitter"),
        chat,
    ])])
}

fn menus(world: &World, Words(words): &Words) -> El {
    let menu = |title: &str, items: Vec<El>| {
        El::new("AXMenuBarItem")
            .with("AXTitle", title)
            .of([El::new("AXMenu").of(items)])
    };
    let keyed = |item: El, modifiers| {
        item.with("AXMenuItemCmdChar", "N")
            .number("AXMenuItemCmdModifiers", modifiers)
    };
    let file = vec![
        keyed(item("New Temporary Chat", Action::Forbidden), 1),
        keyed(item(words[NEW_CHAT], Action::NewChat), 0),
    ];
    let chats = world
        .chats
        .iter()
        .map(|chat| item(&chat.title, Action::Open(chat.id)));
    let chats = [
        item("Archive Chat", Action::Forbidden),
        El::new("AXMenuItem"),
    ]
    .into_iter()
    .chain(chats)
    .collect();
    El::new("AXMenuBar")
        .of([menu("File", file)])
        .of((world.kind == AppKind::Classic).then(|| menu("Chats", chats)))
}

pub fn draw(world: &World) -> HashMap<String, Drawn> {
    let (mut screen, words) = (HashMap::new(), words(world));
    let content = world.has_content().then(|| match world.kind {
        AppKind::Current => page(world, &words),
        AppKind::Classic => classic(world, &words),
    });
    let window = |subrole| {
        El::new("AXWindow")
            .with("AXSubrole", subrole)
            .with("AXTitle", "ChatGPT")
    };
    window("AXStandardWindow")
        .of(content)
        .publish("window".into(), &mut screen);
    window("AXSystemDialog")
        .of([El::new("AXTextArea")])
        .publish("bar".into(), &mut screen);
    menus(world, &words).publish("menus".into(), &mut screen);
    screen
}
