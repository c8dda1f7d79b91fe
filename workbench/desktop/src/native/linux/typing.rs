//! Types any character on X11, which accepts only key codes.
//!
//! A character that the layout lacks is mapped to a spare key for a moment. enigo can do that too,
//! but it removes the mapping before a busy program has read it, which garbles the text.

use std::time::Duration;

use enigo::{Direction, Enigo, Keyboard};
use x11rb::{
    NO_SYMBOL,
    connection::Connection,
    protocol::xproto::{ConnectionExt as _, KeyButMask},
};

use super::display::{Display, Outcome};

const SHIFT: u32 = 0xffe1;
const CAPS_LOCK: u32 = 0xffe5;
const UNICODE_KEYSYMS: u32 = 0x0100_0000;
/// The bits of a key's state that tell which of several layouts is active.
const LAYOUT_BITS: u16 = 0x6000;
const LOOKUP_TIME: Duration = Duration::from_secs(10);

fn keysym(character: char) -> u32 {
    match u32::from(character) {
        latin @ ..=0xff => latin,
        code => UNICODE_KEYSYMS | code,
    }
}

struct Typist<'a> {
    display: &'a Display,
    enigo: &'a mut Enigo,
    /// Each key's code, and its symbols without and with Shift.
    layout: Vec<(u8, Vec<u32>)>,
    lent: Vec<(u8, u32)>,
}

impl Typist<'_> {
    fn key_for(&self, symbol: u32, level: usize) -> Option<u8> {
        let mut keys = self.layout.iter();
        keys.find(|(_, symbols)| symbols.get(level) == Some(&symbol))
            .map(|(key, _)| *key)
    }

    fn send(&mut self, key: u8, direction: Direction) -> Outcome<()> {
        Ok(self.enigo.raw(key.into(), direction)?)
    }

    fn bind(&self, key: u8, symbol: u32) -> Outcome<()> {
        Ok(self
            .display
            .server
            .change_keyboard_mapping(1, key, 2, &[symbol; 2])?
            .check()?)
    }

    fn spare_key(&self) -> Option<u8> {
        let is_spare = |(key, symbols): &&(u8, Vec<u32>)| {
            symbols.iter().all(|symbol| *symbol == NO_SYMBOL)
                && self.lent.iter().all(|(lent, _)| lent != key)
        };
        // Skip the lowest key code, which programs treat as no key.
        self.layout
            .iter()
            .skip(1)
            .find(is_spare)
            .map(|(key, _)| *key)
    }

    fn lend(&mut self, symbol: u32) -> Outcome<u8> {
        if let Some((key, _)) = self.lent.iter().find(|(_, lent)| *lent == symbol) {
            return Ok(*key);
        }
        if self.spare_key().is_none() {
            self.take_back()?;
        }
        let key = self
            .spare_key()
            .ok_or("the keyboard's layout has no spare key")?;
        self.lent.push((key, symbol));
        self.bind(key, symbol)?;
        Ok(key)
    }

    fn take_back(&mut self) -> Outcome<()> {
        if !self.lent.is_empty() {
            // The mappings must be removed even if the window has closed.
            let _ = self.display.catch_up(LOOKUP_TIME);
        }
        while let Some((key, _)) = self.lent.pop() {
            self.bind(key, NO_SYMBOL)?;
        }
        Ok(())
    }

    fn type_symbol(&mut self, symbol: u32, use_layout: bool) -> Outcome<()> {
        let find = |level| self.key_for(symbol, level).filter(|_| use_layout);
        match (find(0), find(1).zip(self.key_for(SHIFT, 0))) {
            (Some(key), _) => self.send(key, Direction::Click),
            (None, Some((key, shift))) => {
                let typed = self.send(shift, Direction::Press);
                let typed = typed.and_then(|()| self.send(key, Direction::Click));
                typed.and(self.send(shift, Direction::Release))
            }
            (None, None) => {
                let key = self.lend(symbol)?;
                self.send(key, Direction::Click)
            }
        }
    }
}

pub fn type_text(display: &Display, enigo: &mut Enigo, text: &str) -> Outcome<()> {
    let server = &display.server;
    let (first, last) = (server.setup().min_keycode, server.setup().max_keycode);
    let mapping = server
        .get_keyboard_mapping(first, last - first + 1)?
        .reply()?;
    let symbols = mapping
        .keysyms
        .chunks(usize::from(mapping.keysyms_per_keycode).max(1));
    let mut typist = Typist {
        display,
        enigo,
        layout: (first..=last).zip(symbols.map(<[u32]>::to_vec)).collect(),
        lent: Vec::new(),
    };
    let state = display.pointer_state()?;
    let is_first_layout = u16::from(state) & LAYOUT_BITS == 0;
    let caps_lock = typist
        .key_for(CAPS_LOCK, 0)
        .filter(|_| state.contains(KeyButMask::LOCK));
    let flip_caps_lock =
        |typist: &mut Typist| caps_lock.map_or(Ok(()), |key| typist.send(key, Direction::Click));
    flip_caps_lock(&mut typist)?;
    let typed = text
        .chars()
        .try_for_each(|c| typist.type_symbol(keysym(c), is_first_layout));
    typed
        .and(flip_caps_lock(&mut typist))
        .and(typist.take_back())
}
