//! One file of a checkpoint: a header, two sections and a checksum.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use libc::EIO;
use rmpi_mpi::Bytes;

const MAGIC: &[u8; 8] = b"RMPICKPT";
const FORMAT: u32 = 1;
const HEADER_BYTES: usize = 48;
const CHECKSUM_BYTES: usize = 4;
/// Checksummed and then written while it is in the cache.
const CHUNK: usize = 1 << 20;
/// In place of a rank.
pub const GLOBAL: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub rank: u32,
    pub ranks: u32,
    pub version: u64,
    /// Whether any rank has local state.
    pub has_local: bool,
    /// Whether there is a file for each rank.
    pub has_parts: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// An older version may do.
    Damaged(String),
    Fatal(String),
}

impl Header {
    pub fn flags(self) -> u32 {
        u32::from(self.has_local) | u32::from(self.has_parts) << 1
    }

    pub fn with_flags(rank: u32, ranks: u32, version: u64, flags: u32) -> Self {
        Self {
            rank,
            ranks,
            version,
            has_local: flags & 1 != 0,
            has_parts: flags & 2 != 0,
        }
    }
}

/// Writes and syncs. Each section is its pieces, end to end.
pub fn write(path: &Path, header: Header, sections: [&[&[u8]]; 2]) -> io::Result<()> {
    let lengths = sections.map(|pieces| pieces.iter().map(|piece| piece.len() as u64).sum());
    let small = [FORMAT, header.flags(), header.rank, header.ranks].map(u32::to_le_bytes);
    let large = [header.version, lengths[0], lengths[1]].map(u64::to_le_bytes);
    let head = [MAGIC, small.as_flattened(), large.as_flattened()].concat();
    let (mut file, mut checksum) = (File::create(path)?, crc32fast::Hasher::new());
    let pieces = [&[&head[..]], sections[0], sections[1]].concat();
    for chunk in pieces.iter().flat_map(|piece| piece.chunks(CHUNK)) {
        checksum.update(chunk);
        file.write_all(chunk)?;
        #[cfg(target_os = "linux")]
        if chunk.len() == CHUNK {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
            // Sets the disk to work while we go on writing. Only a hint.
            // SAFETY: the descriptor is open, and no memory is involved.
            unsafe { libc::sync_file_range(descriptor, 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        }
    }
    file.write_all(&checksum.finalize().to_le_bytes())?;
    file.sync_all()
}

/// The header and the sections of a file that must belong to this rank and version.
pub fn read(path: &Path, rank: u32, version: u64) -> Result<(Header, [Bytes; 2]), Trouble> {
    let damaged = |how: &str| Trouble::Damaged(format!("{} {how}", path.display()));
    let bytes = contents(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => damaged("is missing"),
        _ if error.raw_os_error() == Some(EIO) => damaged(&format!("cannot be read: {error}")),
        _ => Trouble::Fatal(format!("cannot read {}: {error}", path.display())),
    })?;
    if !MAGIC.starts_with(bytes.get(..MAGIC.len()).unwrap_or(&bytes)) {
        return Err(damaged("is not a checkpoint file"));
    }
    let number = |at: usize, width: usize| {
        let Some(digits) = bytes.get(at..at + width) else {
            return Err(damaged("is cut short"));
        };
        let mut word = [0; 8];
        word[..width].copy_from_slice(digits);
        Ok(u64::from_le_bytes(word))
    };
    let small = |at| number(at, 4).map(|number| number as u32);
    let (format, is_sealed) = (small(8)?, is_sealed_as_ours(&bytes));
    if format > FORMAT && !is_sealed {
        return Err(Trouble::Fatal(format!(
            "{} has the newer format {format}, and this Rmpi.rs reads format {FORMAT}. Upgrade Rmpi.rs, \
             or choose another folder.",
            path.display()
        )));
    }
    let middle = (number(32, 8)? as usize).saturating_add(HEADER_BYTES);
    let end = middle.saturating_add(number(40, 8)? as usize);
    if bytes.len() != end.saturating_add(CHECKSUM_BYTES) {
        return Err(damaged("is not as long as its header says"));
    }
    if format != FORMAT || !is_sealed {
        return Err(damaged("fails its checksum"));
    }
    let header = Header::with_flags(small(16)?, small(20)?, number(24, 8)?, small(12)?);
    if (header.rank, header.version) != (rank, version) {
        return Err(damaged("belongs to another rank or version"));
    }
    if header.flags() != small(12)? || header.ranks == 0 || header.has_local && !header.has_parts {
        return Err(damaged("has a header that no job writes"));
    }
    let bytes = Bytes::from(bytes);
    let sections = [bytes.part(HEADER_BYTES..middle), bytes.part(middle..end)];
    Ok((header, sections))
}

/// Anything but a plain file counts as missing: reading a pipe or a device might never end.
pub fn contents(path: &Path) -> io::Result<Vec<u8>> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_NONBLOCK);
    let mut file = options.open(path)?;
    if !file.metadata()?.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether the checksum holds with our format's number in place of the file's. That tells a
/// damaged number from a newer format.
fn is_sealed_as_ours(bytes: &[u8]) -> bool {
    let rest = bytes.get(MAGIC.len() + size_of_val(&FORMAT)..);
    let Some((rest, &checksum)) = rest.and_then(<[u8]>::split_last_chunk) else {
        return false;
    };
    let mut hasher = crc32fast::Hasher::new();
    for piece in [MAGIC, &FORMAT.to_le_bytes()[..], rest] {
        hasher.update(piece);
    }
    hasher.finalize() == u32::from_le_bytes(checksum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_back_and_no_cut_or_flipped_bit_goes_unnoticed() {
        let path = std::env::temp_dir().join(format!("rmpi-format-{}", std::process::id()));
        let header = Header::with_flags(2, 3, 7, 3);
        write(&path, header, [&[b"lo", b"cal"], &[b"seed"]]).unwrap();
        let (found, [local, seed]) = read(&path, 2, 7).unwrap();
        assert_eq!(
            (found, &local[..], &seed[..]),
            (header, &b"local"[..], &b"seed"[..])
        );
        assert!(matches!(read(&path, 1, 7), Err(Trouble::Damaged(_))));
        let whole = std::fs::read(&path).unwrap();
        for at in 0..whole.len() {
            std::fs::write(&path, &whole[..at]).unwrap();
            assert!(
                matches!(read(&path, 2, 7), Err(Trouble::Damaged(_))),
                "cut at {at}"
            );
            let mut flipped = whole.clone();
            flipped[at] ^= 0x80;
            std::fs::write(&path, flipped).unwrap();
            assert!(
                matches!(read(&path, 2, 7), Err(Trouble::Damaged(_))),
                "flip at {at}"
            );
        }
        std::fs::remove_file(path).unwrap();
    }
}
