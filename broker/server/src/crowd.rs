//! Room for a fixed number of callers that we are waiting for. When it is full the oldest has to
//! go: refusing the newest would let those who never speak shut everyone else out.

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

/// Dropping it leaves the crowd.
pub struct Place(watch::Receiver<()>);

impl Crowd {
    pub fn new(room: usize) -> Self {
        Self {
            room,
            places: Mutex::default(),
        }
    }

    /// Returns once whoever had to make room has left, so that newcomers cannot outrun the bound.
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
        // What has arrived meanwhile is noticed first.
        tokio::task::yield_now().await;
    }
}
