//! The fixtures here are synthetic: written after public descriptions of the page's markup.
//! `captures` reads markup that others captured, which is not part of the project.

mod captures;
mod cases;
mod limits;
mod round_trip;
