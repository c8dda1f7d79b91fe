//! The names of keys.

use handoff_protocol::Error;

use crate::{Result, platform::quoted};

pub use enigo::Key;

const FUNCTION_KEYS: [Key; 20] = {
    use Key::*;
    [
        F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12, F13, F14, F15, F16, F17, F18, F19, F20,
    ]
};

fn named(name: &str) -> Option<Key> {
    let name = name.to_lowercase();
    if let [character] = name.chars().collect::<Vec<_>>()[..] {
        return (!character.is_control()).then_some(Key::Unicode(character));
    }
    Some(match name.replace(['_', '-', ' '], "").as_str() {
        "ctrl" | "control" => Key::Control,
        "shift" => Key::Shift,
        "alt" | "option" => Key::Alt,
        "meta" | "cmd" | "command" | "super" | "win" | "windows" => Key::Meta,
        "enter" | "return" => Key::Return,
        "tab" => Key::Tab,
        "space" => Key::Space,
        "esc" | "escape" => Key::Escape,
        "backspace" => Key::Backspace,
        "del" | "delete" => Key::Delete,
        #[cfg(not(target_os = "macos"))]
        "insert" => Key::Insert,
        "home" => Key::Home,
        "end" => Key::End,
        "pageup" => Key::PageUp,
        "pagedown" => Key::PageDown,
        "up" | "arrowup" => Key::UpArrow,
        "down" | "arrowdown" => Key::DownArrow,
        "left" | "arrowleft" => Key::LeftArrow,
        "right" | "arrowright" => Key::RightArrow,
        "capslock" => Key::CapsLock,
        other => {
            let number: usize = other.strip_prefix('f')?.parse().ok()?;
            *FUNCTION_KEYS.get(number.checked_sub(1)?)?
        }
    })
}

/// Parses key names into a chord, with the modifiers first.
pub fn chord(names: &[String]) -> Result<Vec<Key>> {
    let key = |name: &String| {
        named(name).ok_or_else(|| {
            Error::invalid(format!(
                "{} is no key. Give each key by itself: one character, or a name such as ctrl, \
                 shift, alt, meta, enter, tab, escape, pagedown, left or f5.",
                quoted(name)
            ))
        })
    };
    let mut keys = names.iter().map(key).collect::<Result<Vec<_>>>()?;
    let is_plain = |key: &Key| !matches!(key, Key::Control | Key::Shift | Key::Alt | Key::Meta);
    // Allow only one ordinary key. The first could move the focus, and the second would then reach
    // an unchecked window.
    if keys.iter().filter(|key| is_plain(key)).count() > 1 {
        return Err(Error::invalid(
            "A keypress is one key with its modifiers. Give each further key an action of its own.",
        ));
    }
    keys.sort_by_key(is_plain);
    Ok(keys)
}

/// Whether the chord would make a browser open, close or switch a tab or window.
pub fn changes_tabs(chord: &[Key]) -> bool {
    let has = |key| chord.contains(&key);
    let command = has(Key::Control) || has(Key::Meta);
    chord.iter().any(|key| match key {
        Key::Unicode('t' | 'w' | 'n' | 'q') | Key::PageUp | Key::PageDown => command,
        Key::Unicode('1'..='9') | Key::F4 => command || has(Key::Alt),
        Key::Tab => has(Key::Control),
        Key::Unicode('[' | ']') => has(Key::Meta) && has(Key::Shift),
        Key::Unicode('{' | '}' | '`') => has(Key::Meta),
        Key::LeftArrow | Key::RightArrow => has(Key::Meta) && has(Key::Alt),
        _ => false,
    })
}
