//! Reserves space on the home's disk, and releases it so that work can be stopped when the disk is
//! full.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use crate::{Home, Kept};

/// There are several pieces, because whatever filled the disk may take a released piece's space
/// first.
const PIECES: usize = 4;
/// A few times what a cancel adds to the logs of both databases.
const PIECE_BYTES: usize = 256 * 1024;

fn pieces(home: &Home) -> impl DoubleEndedIterator<Item = PathBuf> + ExactSizeIterator {
    let folder = home.path(Kept::Reserve);
    (0..PIECES).map(move |number| folder.join(number.to_string()))
}

/// Zeros would take no room on a disk that compresses.
fn noise(bytes: usize) -> Vec<u8> {
    let mut state = 1u64;
    let mut noise = Vec::with_capacity(bytes);
    while noise.len() < bytes {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        noise.extend_from_slice(&state.to_le_bytes());
    }
    noise
}

pub fn is_out_of_room(error: &io::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded)
}

pub fn disk_is_full(home: &Home) -> bool {
    let probe =
        || tempfile::tempfile_in(home.path(Kept::Reserve))?.write_all(&noise(PIECE_BYTES / 2));
    probe().is_err_and(|error| is_out_of_room(&error))
}

pub fn create(home: &Home) {
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    let _ = builder.create(home.path(Kept::Reserve));
    refill(home);
}

/// Recreates the missing pieces, unless that would fill the disk.
pub fn refill(home: &Home) {
    if !home.path(Kept::Reserve).exists() {
        return;
    }
    for piece in pieces(home).filter(|piece| !piece.exists()) {
        if crate::write_private(&piece, &noise(PIECE_BYTES)).is_err() || disk_is_full(home) {
            let _ = fs::remove_file(piece);
            return;
        }
    }
}

/// Gives up one piece. `false`: none is left.
pub fn release(home: &Home) -> bool {
    release_down_to(home, 0)
}

/// Releases a piece for something less important than a stop. Half of the pieces are kept for
/// stops.
pub fn release_spare(home: &Home) -> bool {
    release_down_to(home, PIECES / 2)
}

fn release_down_to(home: &Home, kept: usize) -> bool {
    let mut spare = pieces(home).skip(kept).rev();
    spare.any(|piece| fs::remove_file(piece).is_ok())
}
