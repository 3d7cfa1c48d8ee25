//! The object format without MPI, for files, tests and benchmarks.

use crate::codec::{self, Block};
use crate::device_values::doubles;
use crate::error::{Error, Result};
use crate::objects::with_stream;
use crate::r::{self, Kind, Sexp};

entry_points!(
    /// The stream that `mpi.send.Robj` sends.
    fn rs_encode(object: Sexp) -> Result<Sexp> {
        with_stream(object, |pieces| Sexp::from_pieces(Kind::RAW, pieces))
    }

    /// The same in the pieces that a collective sends: `list(skeleton, at, blocks)`.
    /// `meanwhile` is a function to call while the blocks are on loan, or `NULL`.
    fn rs_encode_pieces(object: Sexp, meanwhile: Sexp) -> Result<Sexp> {
        let encoded = codec::encode(object)?;
        if !meanwhile.is_null() {
            r::call(c"do.call", &[meanwhile, r::new_list(0)?.get()])?;
        }
        r::named_list! {
            "skeleton": Sexp::from_bytes(Kind::RAW, encoded.skeleton())?,
            "at": Vec::from_iter(encoded.blocks().iter().map(|block| block.at as f64)),
            "blocks": r::list_of(encoded.blocks(), copy_of)?,
        }
    }

    /// The bytes that encoding copies, and the bytes that it borrows.
    fn rs_encoded_sizes(object: Sexp) -> Result<(usize, usize)> {
        let encoded = codec::encode(object)?;
        let borrowed = encoded.blocks().iter().map(|block| block.bytes.len()).sum();
        Ok((encoded.skeleton().len(), borrowed))
    }

    fn rs_decode(stream: Sexp) -> Result<Sexp> {
        codec::decode(raw_bytes(stream)?, &[])
    }

    /// The CRC-32, as four bytes with the lowest first.
    fn rs_checksum(bytes: Sexp) -> Result<Sexp> {
        let checksum = rmpi_recovery::checksum(raw_bytes(bytes)?);
        Sexp::from_bytes(Kind::RAW, &checksum.to_le_bytes())
    }

    /// Reads what `rs_encode_pieces` returned. The blocks become part of the result.
    fn rs_decode_pieces(skeleton: Sexp, at: Sexp, blocks: Sexp) -> Result<Sexp> {
        if at.kind() != Kind::DOUBLE || blocks.kind() != Kind::LIST || at.len() != blocks.len() {
            return Err(Error::argument(
                "'at' must give an offset for each of 'blocks'",
            ));
        }
        let offsets = doubles(at)?.iter().map(|&at| at as usize);
        let placed = Vec::from_iter(offsets.zip((0..at.len()).map(|index| blocks.element(index))));
        codec::decode(raw_bytes(skeleton)?, &placed)
    }

    /// Encodes and decodes, copying each block once as a transport would.
    fn rs_copy_object(object: Sexp) -> Result<Sexp> {
        let encoded = codec::encode(object)?;
        let (mut held, mut placed) = (Vec::new(), Vec::new());
        for block in encoded.blocks() {
            let vector = copy_of(block)?;
            held.push(vector.hold()?);
            placed.push((block.at, vector));
        }
        codec::decode(encoded.skeleton(), &placed)
    }
);

fn raw_bytes<'a>(vector: Sexp) -> Result<&'a [u8]> {
    match vector.kind() {
        Kind::RAW => vector.bytes(),
        _ => Err(Error::argument("a stream must be a raw vector")),
    }
}

fn copy_of(block: &Block) -> Result<Sexp> {
    // SAFETY: the `Encoded` that owns the block keeps its vector alive.
    Sexp::from_bytes(block.kind, unsafe { &*block.bytes })
}
