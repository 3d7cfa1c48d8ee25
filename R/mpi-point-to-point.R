# Messages between two ranks. These use .Call directly: one more R call would cost as much as the
# message, and replace_constant() looks for its arguments in the frame that called Rust.

mpi.send <- function(x, type, dest, tag, comm = 1) .Call(wrap__rs_send, x, type, dest, tag, comm)

mpi.recv <- function(x, type, source, tag, comm = 1, status = 0) {
  .Call(wrap__rs_recv, x, type, source, tag, comm, status)
}

mpi.sendrecv <- function(senddata, sendtype, dest, sendtag, recvdata, recvtype, source, recvtag,
                         comm = 1, status = 0) {
  if (is.null(recvtype)) refuse("recvtype", "a type from 1 to 4", recvtype)
  .Call(
    wrap__rs_sendrecv, senddata, sendtype, dest, sendtag, recvdata, recvtype, source, recvtag,
    comm, status
  )
}

mpi.sendrecv.replace <- function(x, type, dest, sendtag, source, recvtag, comm = 1, status = 0) {
  .Call(wrap__rs_sendrecv, x, type, dest, sendtag, x, NULL, source, recvtag, comm, status)
}

mpi.isend <- function(x, type, dest, tag, comm = 1, request = 0) {
  invisible(.Call(wrap__rs_isend, x, type, dest, tag, comm, request))
}

mpi.irecv <- function(x, type, source, tag, comm = 1, request = 0) {
  invisible(.Call(wrap__rs_irecv, x, type, source, tag, comm, request))
}

mpi.send.Robj <- function(obj, dest, tag, comm = 1) {
  invisible(.Call(wrap__rs_send_object, obj, dest, tag, comm))
}

mpi.isend.Robj <- function(obj, dest, tag, comm = 1, request = 0) {
  invisible(.Call(wrap__rs_isend_object, obj, dest, tag, comm, request))
}

mpi.recv.Robj <- function(source, tag, comm = 1, status = 0) {
  .Call(wrap__rs_recv_object, source, tag, comm, status)
}

mpi.probe <- function(source, tag, comm = 1, status = 0) {
  .Call(wrap__rs_probe, source, tag, comm, status)
}

mpi.iprobe <- function(source, tag, comm = 1, status = 0) {
  .Call(wrap__rs_iprobe, source, tag, comm, status)
}

mpi.get.count <- function(type, status = 0) .Call(wrap__rs_get_count, type, status)

mpi.get.sourcetag <- function(status = 0) .Call(wrap__rs_get_sourcetag, status)
