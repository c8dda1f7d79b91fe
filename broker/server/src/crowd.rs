//! Limits the number of idle connections. When the limit is reached the oldest is closed, because
//! refusing the newest would let silent connections lock everyone out.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use tokio::sync::watch;

pub struct Crowd {
    room: usize,
    /// Oldest first.
    places: Mutex<VecDeque<watch::Sender<()>>>,
}

/// A connection's place among the idle ones. Dropping it frees the place.
pub struct Place(watch::Receiver<()>);

impl Crowd {
    pub fn new(room: usize) -> Self {
        Self {
            room,
            places: Mutex::default(),
        }
    }

    /// Takes a place. If the oldest connection must close for it, this waits until it has, so the
    /// limit always holds.
    pub async fn join(&self) -> Place {
        let (sender, receiver) = watch::channel(());
        let oldest = {
            let mut places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
            places.retain(|place| !place.is_closed());
            places.push_back(sender);
            let is_over = places.len() > self.room;
            places.pop_front_if(|_| is_over)
        };
        if let Some(oldest) = oldest {
            oldest.send_replace(());
            oldest.closed().await;
        }
        Place(receiver)
    }
}

impl Place {
    pub async fn lost(&mut self) {
        let _ = self.0.changed().await;
        // Yield, so that requests which have already arrived are seen first.
        tokio::task::yield_now().await;
    }
}
