# Cartesian grids.

mpi.dims.create <- function(nnodes, ndims, dims = integer(ndims)) {
  check_count(ndims)
  if (length(dims) != ndims) refuse("dims", paste("of length `ndims`,", ndims), dims)
  rs_dims_create(nnodes, dims)
}

mpi.cart.create <- function(commold = 1, dims, periods, reorder = FALSE, commcart = 3) {
  rs_cart_create(commold, dims, periods, reorder, commcart)
}

mpi.cartdim.get <- function(comm = 3) length(rs_cart_get(comm)$dims)

mpi.cart.get <- function(comm = 3, maxdims) {
  if (!missing(maxdims)) check_count(maxdims, least = mpi.cartdim.get(comm))
  rs_cart_get(comm)
}

mpi.cart.rank <- function(comm = 3, coords) rs_cart_rank(comm, coords)

mpi.cart.coords <- function(comm = 3, rank, maxdims) {
  if (!missing(maxdims)) check_count(maxdims, least = mpi.cartdim.get(comm))
  rs_cart_coords(comm, rank)
}

mpi.cart.shift <- function(comm = 3, direction, disp) rs_cart_shift(comm, direction, disp)
