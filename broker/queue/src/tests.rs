//! The queue against a real database, a scripted backend and clocks that the test moves.

mod clock;
mod damage;
mod files;
mod generated;
mod migration;
mod model;
mod order;
mod outages;
mod pro_allowance;
mod races;
mod rig;
mod routing;
mod script;
mod searching;
mod signals;
mod storage;
mod writing;
