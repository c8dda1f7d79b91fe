//! Caches each path's metadata at the latest snapshot, so that the next snapshot reads only changed
//! files. Without the cache, every file is read again.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::PathBuf,
};

use sha2::{Digest, Sha256};

use super::{git::Repository, layout::Name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seen {
    /// A hash of the entry's size, times, mode and inode.
    pub stamp: u64,
    pub has_content: bool,
    /// The entry changed so recently that another change might leave its times the same.
    pub is_racy: bool,
    pub is_left_out: bool,
}

pub type Listing = BTreeMap<Name, Seen>;

pub struct Cache {
    pub snapshot: String,
    pub listing: Listing,
}

const CHECKSUM_BYTES: usize = 32;

fn path(repository: &Repository) -> PathBuf {
    repository.path.join("handoff-cache")
}

/// Loads the cache. Its checksum detects a file truncated by a crash, so saving needs no fsync.
pub fn load(repository: &Repository) -> Option<Cache> {
    let bytes = fs::read(path(repository)).ok()?;
    let (checksum, body) = bytes.split_at_checked(CHECKSUM_BYTES)?;
    if Sha256::digest(body)[..] != *checksum {
        return None;
    }
    let (snapshot, mut rest) = until_nul(body)?;
    let mut listing = Vec::new();
    while let Some((stamp, more)) = rest.split_first_chunk() {
        let (flags, more) = more.split_first()?;
        let (name, more) = until_nul(more)?;
        let seen = Seen {
            stamp: u64::from_le_bytes(*stamp),
            has_content: flags & 1 != 0,
            is_racy: flags & 2 != 0,
            is_left_out: flags & 4 != 0,
        };
        listing.push((name.to_vec(), seen));
        rest = more;
    }
    Some(Cache {
        snapshot: String::from_utf8(snapshot.into()).ok()?,
        listing: listing.into_iter().collect(),
    })
}

fn until_nul(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|byte| *byte == 0)?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

pub fn save(repository: &Repository, snapshot: &str, listing: &Listing) -> io::Result<()> {
    let mut bytes = [&[0; CHECKSUM_BYTES], snapshot.as_bytes(), &[0]].concat();
    for (name, seen) in listing {
        bytes.extend(seen.stamp.to_le_bytes());
        let flags = [seen.has_content, seen.is_racy, seen.is_left_out].map(u8::from);
        bytes.push(flags[0] | flags[1] << 1 | flags[2] << 2);
        bytes.extend(name);
        bytes.push(0);
    }
    let checksum = Sha256::digest(&bytes[CHECKSUM_BYTES..]);
    bytes[..CHECKSUM_BYTES].copy_from_slice(&checksum);
    // Keep the old cache until the new one is complete, because it lists the paths that snapshots
    // must keep tracking.
    let draft = repository.path.join("tmp_cache");
    fs::write(&draft, bytes).inspect_err(|_| _ = fs::remove_file(&draft))?;
    fs::rename(draft, path(repository))
}

/// Deletes the cache if its snapshot is not among the `wanted` ones.
pub fn drop_unless(repository: &Repository, wanted: &HashSet<String>) -> io::Result<()> {
    match load(repository) {
        Some(cache) if !wanted.contains(&cache.snapshot) => fs::remove_file(path(repository)),
        _ => Ok(()),
    }
}
