//! The web page in the simulated current app.

use std::time::Duration;

use super::{
    reply,
    screen::{
        ASK, COPY, El, IT_SAID, NEW_CHAT, SEND, STOP, Words, YOU_SAID, button, group, item, shown,
        text,
    },
    world::{Action, Conversation, World},
};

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

pub fn page(world: &World, words: &Words) -> El {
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
    let root = group((!quirks.sidebar_hidden).then(|| sidebar(world, words)))
        .of([group([thread]).with("AXSubrole", "AXLandmarkMain")]);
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
