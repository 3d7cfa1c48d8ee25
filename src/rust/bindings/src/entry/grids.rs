//! Cartesian grids.

use rmpi_mpi::topology;
use rmpi_transport::derive::derive;

use crate::arguments::{flag, int, ints};
use crate::error::Result;
use crate::r::{self, IntoR, Sexp};
use crate::runtime::runtime;
use crate::slots::{self, CommSlot};

entry_points!(
    fn rs_dims_create(nnodes: Sexp, dims: Sexp) -> Result<Vec<i32>> {
        let (nodes, dims) = (int(nnodes, "nnodes")?, ints(dims, "dims")?);
        Ok(topology::dims_create(
            runtime().transport.world()?.mpi(),
            nodes,
            dims,
        )?)
    }

    fn rs_cart_create(
        commold: Sexp,
        dims: Sexp,
        periods: Sexp,
        reorder: Sexp,
        commcart: Sexp,
    ) -> Result<i32> {
        let slot = CommSlot::changeable(commcart, "commcart")?;
        let (dims, periods) = (ints(dims, "dims")?, ints(periods, "periods")?);
        let old = CommSlot::new(commold, "commold")?.get()?;
        let reorder = flag(reorder, "reorder")?;
        topology::check_grid(&old, &dims, &periods)?;
        Ok(slot.set(derive(&old, |old| {
            topology::cart_create(old, &dims, &periods, reorder)
        })?))
    }

    fn rs_cart_get(comm: Sexp) -> Result<Sexp> {
        let grid = topology::cart_get(&*slots::comm(comm)?)?;
        r::named_list(&[
            ("dims", grid.dims.into_held()?),
            ("periods", grid.periods.into_held()?),
            ("coords", grid.coords.into_held()?),
        ])
    }

    fn rs_cart_rank(comm: Sexp, coords: Sexp) -> Result<i32> {
        Ok(topology::cart_rank(
            &*slots::comm(comm)?,
            &ints(coords, "coords")?,
        )?)
    }

    fn rs_cart_coords(comm: Sexp, rank: Sexp) -> Result<Vec<i32>> {
        Ok(topology::cart_coords(
            &*slots::comm(comm)?,
            int(rank, "rank")?,
        )?)
    }

    fn rs_cart_shift(comm: Sexp, direction: Sexp, disp: Sexp) -> Result<Vec<i32>> {
        let (comm, direction) = (slots::comm(comm)?, int(direction, "direction")?);
        Ok(topology::cart_shift(&comm, direction, int(disp, "disp")?)?.into())
    }
);
