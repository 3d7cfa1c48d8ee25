//! Putting several values into one stretch of bytes, and taking them out again.

use rmpi_mpi::Bytes;
use rmpi_transport::Result;

const WORD: usize = size_of::<u64>();

/// A copy of the pieces, end to end.
pub fn joined(pieces: &[&[u8]]) -> Result<Bytes> {
    let whole = Bytes::zeros(pieces.iter().map(|piece| piece.len()).sum())?;
    let mut done = 0;
    for piece in pieces {
        whole.buffer().slice(done..whole.len()).copy_from(piece);
        done += piece.len();
    }
    Ok(whole)
}

pub fn of_words(words: &[u64]) -> Bytes {
    Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes())).into()
}

pub fn words(bytes: &Bytes) -> Vec<u64> {
    bytes.buffer().items().collect()
}

pub fn text(bytes: &Bytes) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn pack<'a>(items: impl IntoIterator<Item = &'a Bytes>) -> Result<Bytes> {
    let with_length = |item: &'a Bytes| ((item.len() as u64).to_ne_bytes(), item);
    let items = Vec::from_iter(items.into_iter().map(with_length));
    let pieces = items.iter().flat_map(|(length, item)| [length, &item[..]]);
    joined(&Vec::from_iter(pieces))
}

pub fn unpack(packed: &Bytes) -> Vec<Bytes> {
    let (mut items, mut done) = (Vec::new(), 0);
    while done < packed.len() {
        let start = done + WORD;
        done = start + words(&packed.part(done..start))[0] as usize;
        items.push(packed.part(start..done));
    }
    items
}
