//! The trees of the two apps, drawn from the simulated state.

use std::collections::HashMap;

use super::{
    page::page,
    world::{Action, Conversation, Language, World},
};
use crate::{
    AppKind,
    system::{MAX_TEXT, Value},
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
        // The real FFI layer also refuses to copy a text this large.
        self.attribute(
            name,
            if text.len() > MAX_TEXT {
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

    pub fn does(mut self, action: Action) -> Self {
        self.0.action = Some(action);
        self
    }

    pub fn editable(mut self) -> Self {
        self.0.composer = true;
        self
    }

    pub fn fleeting(mut self) -> Self {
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

pub fn item(title: &str, action: Action) -> El {
    El::new("AXMenuItem").with("AXTitle", title).does(action)
}

pub struct Words(pub [&'static str; 7]);

pub const SEND: usize = 0;
pub const STOP: usize = 1;
pub const COPY: usize = 2;
pub const NEW_CHAT: usize = 3;
pub const ASK: usize = 4;
pub const YOU_SAID: usize = 5;
pub const IT_SAID: usize = 6;

/// The app's labels in its language. Those that no public description gives, such as the
/// placeholders, are made up.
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

/// The part of a message that is visible so far.
pub struct Shown<'a> {
    pub text: &'a str,
    pub by_user: bool,
    pub running: bool,
}

pub fn shown<'a>(world: &World, chat: &'a Conversation) -> Vec<Shown<'a>> {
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
        None if world.quirks.rests_without_send && world.draft.is_empty() => group([
            button("").with("AXHelp", "Pick a model"),
            button("").with("AXHelp", "Transcribe voice"),
        ]),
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
