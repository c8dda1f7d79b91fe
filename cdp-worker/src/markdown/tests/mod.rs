//! Every fixture here is synthetic: written after public descriptions of the
//! page's markup, not captured from it.

mod cases;
mod limits;
mod round_trip;
