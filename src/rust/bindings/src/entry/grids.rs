//! Cartesian grids.

use std::rc::Rc;

use rmpi_mpi::topology;
use rmpi_transport::{derive, Comm};

use crate::arguments::{flag, ints};
use crate::error::Result;
use crate::r::{named_list, Sexp};
use crate::runtime::runtime;
use crate::slots::CommSlot;
use crate::withdrawal::Family::Communicators;

entry_points!(
    fn rs_dims_create(nnodes: i32, dims: Vec<i32>) -> Result<Vec<i32>> {
        let world = runtime().transport.world()?;
        Ok(topology::dims_create(world.mpi(), nnodes, dims)?)
    }

    fn rs_cart_create(
        commold: CommSlot,
        dims: Sexp,
        periods: Sexp,
        reorder: Sexp,
        commcart: Sexp,
    ) -> Result<i32> {
        let old = commold.get()?;
        let (dims, periods, reorder, slot) = Communicators.prepare(&old, || {
            let (dims, periods) = (ints(dims, "dims")?, ints(periods, "periods")?);
            topology::check_grid(&old, &dims, &periods)?;
            Ok((
                dims,
                periods,
                flag(reorder, "reorder")?,
                CommSlot::changeable(commcart, "commcart")?,
            ))
        })?;
        Ok(slot.set(derive::grid(&old, &dims, &periods, reorder)?))
    }

    fn rs_cart_get(comm: Rc<Comm>) -> Result<Sexp> {
        let grid = topology::cart_get(&comm)?;
        named_list! { "dims": grid.dims, "periods": grid.periods, "coords": grid.coords }
    }

    fn rs_cart_rank(comm: Rc<Comm>, coords: Vec<i32>) -> Result<i32> {
        Ok(topology::cart_rank(&comm, &coords)?)
    }

    fn rs_cart_coords(comm: Rc<Comm>, rank: i32) -> Result<Vec<i32>> {
        Ok(topology::cart_coords(&comm, rank)?)
    }

    fn rs_cart_shift(comm: Rc<Comm>, direction: i32, disp: i32) -> Result<Vec<i32>> {
        Ok(topology::cart_shift(&comm, direction, disp)?.into())
    }
);
