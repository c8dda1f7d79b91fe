//! Remembers the frames and refs given to each session.

use std::{
    collections::VecDeque,
    time::{SystemTime, UNIX_EPOCH},
};

use handoff_protocol::Error;

use crate::{
    Result,
    geometry::{Point, Rect},
    platform::{Control, Window, quoted},
};

const MAX_FRAMES: usize = 16;
const MAX_REFS: usize = 1000;
const MAX_OWNERS: usize = 32;

/// The area of the desktop that a screenshot shows. Its pixels are not kept.
#[derive(Debug, Clone)]
pub struct Frame {
    pub area: Rect,
    /// The screenshot's size, as a rectangle at 0,0.
    pub image: Rect,
    pub monitors: Vec<Rect>,
    /// The window in the screenshot, as it was at the time.
    pub window: Option<Window>,
}

impl Frame {
    fn outside(&self, what: impl std::fmt::Display) -> Error {
        let Rect { width, height, .. } = self.image;
        Error::invalid(format!(
            "OUT_OF_FRAME: {what} is not on the screen in this frame of {width}x{height}. Give \
             pixels of the screenshot, not of the desktop."
        ))
    }

    pub fn on_desktop(&self, pixel: Point) -> Result<Point> {
        let inside = self.image.contains(pixel);
        let point = inside.then(|| self.image.map_point(pixel, self.area));
        point
            .filter(|point| self.monitors.iter().any(|monitor| monitor.contains(*point)))
            .ok_or_else(|| self.outside(pixel))
    }

    pub fn part_on_desktop(&self, crop: Rect) -> Result<Rect> {
        let inside = self.image.overlap(crop) == Some(crop);
        let part = inside.then(|| self.image.map_rect(crop, self.area));
        part.filter(|part| !part.is_empty())
            .ok_or_else(|| self.outside(crop))
    }

    /// The centre of the visible part of `bounds`, in the screenshot's pixels.
    pub fn center_of(&self, bounds: Rect) -> Option<Point> {
        let shown = self.area.overlap(bounds)?;
        Some(self.area.map_point(shown.center(), self.image))
    }
}

/// A control, as it was when it got its ref.
#[derive(Clone)]
pub struct Seen<Handle> {
    pub handle: Handle,
    pub control: Control,
    pub window: Window,
}

struct Owned<Handle> {
    owner: String,
    frames: VecDeque<(u64, Frame)>,
    refs: VecDeque<(String, Seen<Handle>)>,
}

pub struct Memory<Handle> {
    /// Each owner's frames and refs, most recently used last.
    owners: VecDeque<Owned<Handle>>,
    last_id: u64,
}

fn push_bounded<Item>(items: &mut VecDeque<Item>, item: Item, most: usize) {
    if items.len() == most {
        items.pop_front();
    }
    items.push_back(item);
}

pub fn stale_frame(why: &str) -> Error {
    Error::conflict(format!(
        "STALE_FRAME: {why}. Observe again, and use the new frame."
    ))
}

pub fn unknown_ref(name: &str, why: &str) -> Error {
    let name = quoted(name);
    Error::conflict(format!(
        "UNKNOWN_UI_REF: {name} {why}. Observe again, and use a new ref."
    ))
}

impl<Handle: Clone> Memory<Handle> {
    /// Ids start from a value taken from the clock, so that ids from before a restart are unlikely
    /// to match.
    pub fn new() -> Self {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Self {
            owners: VecDeque::new(),
            last_id: (now.as_micros() % 1_000_000) as u64,
        }
    }

    fn of(&self, owner: &str) -> Option<&Owned<Handle>> {
        self.owners.iter().find(|owned| owned.owner == owner)
    }

    fn add(&mut self, owner: &str, add: impl FnOnce(&mut Owned<Handle>, u64)) -> u64 {
        let index = self.owners.iter().position(|owned| owned.owner == owner);
        let known = index.and_then(|index| self.owners.remove(index));
        let mut owned = known.unwrap_or_else(|| Owned {
            owner: owner.into(),
            frames: VecDeque::new(),
            refs: VecDeque::new(),
        });
        self.last_id += 1;
        add(&mut owned, self.last_id);
        push_bounded(&mut self.owners, owned, MAX_OWNERS);
        self.last_id
    }

    pub fn add_frame(&mut self, owner: &str, frame: Frame) -> u64 {
        self.add(owner, |owned, id| {
            push_bounded(&mut owned.frames, (id, frame), MAX_FRAMES)
        })
    }

    pub fn add_ref(&mut self, owner: &str, seen: Seen<Handle>) -> String {
        let name = |id| format!("e{id}");
        name(self.add(owner, |owned, id| {
            push_bounded(&mut owned.refs, (name(id), seen), MAX_REFS);
        }))
    }

    pub fn frame(&self, owner: &str, id: u64) -> Result<Frame> {
        let mut frames = self.of(owner).into_iter().flat_map(|owned| &owned.frames);
        let found = frames.find(|(known, _)| *known == id);
        found.map(|(_, frame)| frame.clone()).ok_or_else(|| {
            stale_frame(&format!(
                "Frame {id} is not among this chat's last {MAX_FRAMES}"
            ))
        })
    }

    pub fn seen(&self, owner: &str, name: &str) -> Result<Seen<Handle>> {
        let mut refs = self.of(owner).into_iter().flat_map(|owned| &owned.refs);
        let found = refs.find(|(known, _)| known == name);
        found
            .map(|(_, seen)| seen.clone())
            .ok_or_else(|| unknown_ref(name, "is not among this chat's recent refs"))
    }
}
