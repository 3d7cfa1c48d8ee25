//! The product on x86-64 processors with AVX2 and no AVX-512, where Rust's libraries fall short of
//! OpenBLAS (docs/matrices.md has the measurements).
//!
//! The method is Goto's: blocks of both factors are copied into the order in which the innermost
//! loop reads them, and that loop keeps two registers by six columns of the result in registers.

use std::arch::asm;
use std::arch::x86_64::*;
use std::array::from_fn;
use std::cell::RefCell;

use super::{Tile, TileMut};
use crate::element::Real;
use crate::Type;

const COLUMNS: usize = 6;
/// A strip of `b` this deep stays in the first-level cache,
const DEPTH: usize = 256;
/// a block of `a` with this many strips in the second,
const STRIPS_OF_A: usize = 12;
/// and a block of `b` with this many columns in the third.
const BLOCK_COLUMNS: usize = 168 * COLUMNS;

pub fn is_best() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && !is_x86_feature_detected!("avx512f")
}

/// One row of a strip of `a`: two registers.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is read as numbers")] [u8; 64]);

thread_local! {
    /// At most 2.3 MB, kept so that a batch of small products allocates once.
    static PACKED: RefCell<Vec<CacheLine>> = const { RefCell::new(Vec::new()) };
}

#[target_feature(enable = "avx2,fma")]
pub fn multiply<T: Real>(alpha: T, a: Tile<T>, b: Tile<T>, beta: T, c: TileMut<T>) {
    let mut lines = PACKED.take();
    match T::TYPE {
        Type::Double => in_blocks::<T, 8>(alpha, a, b, beta, c, &mut lines),
        _ => in_blocks::<T, 16>(alpha, a, b, beta, c, &mut lines),
    }
    PACKED.set(lines);
}

/// `ROWS` numbers fill a cache line.
#[target_feature(enable = "avx2,fma")]
fn in_blocks<T: Real, const ROWS: usize>(
    alpha: T,
    a: Tile<T>,
    b: Tile<T>,
    beta: T,
    mut c: TileMut<T>,
    lines: &mut Vec<CacheLine>,
) {
    let (m, n, k) = (c.rows, c.columns, a.columns);
    let room_a = m.div_ceil(ROWS).min(STRIPS_OF_A) * k.min(DEPTH);
    let room_b = n.min(BLOCK_COLUMNS).div_ceil(COLUMNS) * k.min(DEPTH);
    let needed = room_a + (room_b * COLUMNS).div_ceil(ROWS);
    lines.resize(needed.max(lines.len()), CacheLine([0; 64]));
    // SAFETY: any bytes are valid numbers.
    let (_, numbers, _) = unsafe { lines.align_to_mut::<T>() };
    let (packed_a, packed_b) = numbers.split_at_mut(room_a * ROWS);
    let packed_a = packed_a.as_chunks_mut::<ROWS>().0;
    let packed_b = packed_b.as_chunks_mut::<COLUMNS>().0;

    for left in (0..n).step_by(BLOCK_COLUMNS) {
        let columns = left..n.min(left + BLOCK_COLUMNS);
        for front in (0..k).step_by(DEPTH) {
            let depth = front..k.min(front + DEPTH);
            let beta = if front == 0 {
                beta
            } else {
                T::from_double(1.0)
            };
            let block_b = b.only_columns(columns.clone()).only_rows(depth.clone());
            pack(block_b.transpose(), packed_b);
            for top in (0..m).step_by(STRIPS_OF_A * ROWS) {
                let rows = top..m.min(top + STRIPS_OF_A * ROWS);
                let block_a = a.only_rows(rows.clone()).only_columns(depth.clone());
                pack(block_a, packed_a);
                let strips_b = packed_b.chunks(depth.len());
                for (column, strip_b) in columns.clone().step_by(COLUMNS).zip(strips_b) {
                    let strips_a = packed_a.chunks(depth.len());
                    for (row, strip_a) in rows.clone().step_by(ROWS).zip(strips_a) {
                        let corner = c.reborrow().split_columns(column).1.split_rows(row).1;
                        update_corner(alpha, strip_a, strip_b, beta, corner);
                    }
                }
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
#[allow(unused_unsafe, reason = "Rust 1.88 holds the intrinsic unsafe")]
fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch is a hint, which no address can make fault.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// Lays a tile out as strips of `HEIGHT` rows, each column after column. Zeros fill the last.
#[target_feature(enable = "avx2,fma")]
fn pack<T: Real, const HEIGHT: usize>(tile: Tile<T>, packed: &mut [[T; HEIGHT]]) {
    let (depth, whole) = (tile.columns, tile.rows / HEIGHT);
    if tile.row_step == 1 {
        for column in 0..depth {
            let from = &tile.values[column * tile.column_step..][..tile.rows];
            for (strip, piece) in from.as_chunks().0.iter().enumerate() {
                // Columns lie too far apart for the processor to fetch the next ones unasked.
                prefetch(piece.as_ptr().wrapping_add(4 * tile.column_step));
                packed[strip * depth + column] = *piece;
            }
        }
    } else {
        for (strip, to) in packed.chunks_mut(depth).take(whole).enumerate() {
            let rows: [&[T]; HEIGHT] =
                from_fn(|row| &tile.values[(strip * HEIGHT + row) * tile.row_step..][..depth]);
            for (column, to) in to.iter_mut().enumerate() {
                for row in 0..HEIGHT {
                    to[row] = rows[row][column];
                }
            }
        }
    }
    let top = whole * HEIGHT;
    if top < tile.rows {
        for (column, to) in packed[whole * depth..][..depth].iter_mut().enumerate() {
            *to = [T::ZERO; HEIGHT];
            for (to, row) in to.iter_mut().zip(top..tile.rows) {
                *to = tile.values[row * tile.row_step + column * tile.column_step];
            }
        }
    }
}

/// Updates the top left `ROWS` by `COLUMNS` of `c`, or as much of that as there is.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn update_corner<T: Real, const ROWS: usize>(
    alpha: T,
    a: &[[T; ROWS]],
    b: &[[T; COLUMNS]],
    beta: T,
    mut c: TileMut<T>,
) {
    for column in 0..COLUMNS {
        let top = c.start.wrapping_add(column * c.column_step);
        prefetch(top);
        prefetch(top.wrapping_add(ROWS - 1));
    }
    let sums = sums(a, b);
    let updated = |old: [T; ROWS], sums: &[T; ROWS]| -> [T; ROWS] {
        match beta == T::ZERO {
            true => from_fn(|row| alpha * sums[row]),
            false => from_fn(|row| alpha * sums[row] + beta * old[row]),
        }
    };
    for (index, sums) in sums.iter().enumerate().take(c.columns) {
        let column = c.column(index);
        if let Some(whole) = column.first_chunk_mut() {
            *whole = updated(*whole, sums);
        } else {
            let mut padded = [T::ZERO; ROWS];
            padded[..column.len()].copy_from_slice(column);
            column.copy_from_slice(&updated(padded, sums)[..column.len()]);
        }
    }
}

/// The product of two strips. Its step is assembly because, given intrinsics, the compiler spills
/// one of the twelve sums to the stack.
#[inline]
#[target_feature(enable = "avx2,fma")]
#[rustfmt::skip]
fn sums<T: Real, const ROWS: usize>(a: &[[T; ROWS]], b: &[[T; COLUMNS]]) -> [[T; ROWS]; COLUMNS] {
    assert_eq!(size_of::<[T; ROWS]>(), size_of::<CacheLine>());
    let mut sums = [_mm256_setzero_ps(); 2 * COLUMNS];
    // Adds the outer product of the `$index`th elements of two arrays to the sums.
    macro_rules! step {
        ($a:ident, $b:ident, $index:literal) => {
            match T::TYPE {
                Type::Double => step!($a, $b, $index, "d"),
                _ => step!($a, $b, $index, "s"),
            }
        };
        ($a:ident, $b:ident, $index:literal, $width:literal) => {
            step!($a, $b, $index, $width, 0: 0 1, 1: 2 3, 2: 4 5, 3: 6 7, 4: 8 9, 5: 10 11)
        };
        ($a:ident, $b:ident, $index:literal, $width:literal,
         $($column:literal: $top:literal $bottom:literal),*) => {
            asm!(
                "vmovups {top}, [{a} + {at_a}]",
                "vmovups {bottom}, [{a} + {at_a} + 32]",
                $(
                    concat!("vbroadcasts", $width,
                        " {factor}, [{b} + {at_b} + {size} * ", $column, "]"),
                    concat!("vfmadd231p", $width, " {", $top, "}, {top}, {factor}"),
                    concat!("vfmadd231p", $width, " {", $bottom, "}, {bottom}, {factor}"),
                )*
                $(inout(ymm_reg) sums[$top], inout(ymm_reg) sums[$bottom],)*
                top = out(ymm_reg) _,
                bottom = out(ymm_reg) _,
                factor = out(ymm_reg) _,
                a = in(reg) $a.as_ptr(),
                b = in(reg) $b.as_ptr(),
                at_a = const $index * size_of::<[T; ROWS]>(),
                at_b = const $index * size_of::<[T; COLUMNS]>(),
                size = const size_of::<T>(),
                options(pure, readonly, nostack, preserves_flags),
            )
        };
    }
    let (a, b) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    // SAFETY: a step reads one element of each array, which is there, as `T`s. The sums have the
    // size and the order of the result.
    unsafe {
        for (a, b) in a.0.iter().zip(b.0) {
            step!(a, b, 0);
            step!(a, b, 1);
            step!(a, b, 2);
            step!(a, b, 3);
        }
        for (a, b) in a.1.iter().zip(b.1) {
            step!(a, b, 0);
        }
        std::mem::transmute_copy(&sums)
    }
}
