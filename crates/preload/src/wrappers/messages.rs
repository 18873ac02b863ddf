//! Point-to-point calls, and calls that take requests.

use crate::function::wrappers;
use crate::handlers::general::{general, local};
use crate::handlers::{completion, point_to_point};

wrappers! {
    Send, Send_c => point_to_point::send;
    Ssend, Ssend_c => point_to_point::ssend;
    Bsend, Bsend_c => point_to_point::bsend;
    Rsend, Rsend_c => point_to_point::rsend;
    Recv, Recv_c => point_to_point::recv;
    Isend, Isend_c => point_to_point::isend;
    Issend, Issend_c => point_to_point::issend;
    Ibsend, Ibsend_c => point_to_point::ibsend;
    Irsend, Irsend_c => point_to_point::irsend;
    Irecv, Irecv_c => point_to_point::irecv;
    Send_init, Send_init_c => point_to_point::send_init;
    Ssend_init, Ssend_init_c => point_to_point::ssend_init;
    Bsend_init, Bsend_init_c => point_to_point::bsend_init;
    Rsend_init, Rsend_init_c => point_to_point::rsend_init;
    Recv_init, Recv_init_c => point_to_point::recv_init;
    Sendrecv, Sendrecv_c => point_to_point::sendrecv;
    Sendrecv_replace, Sendrecv_replace_c => point_to_point::sendrecv_replace;
    Isendrecv, Isendrecv_c => point_to_point::isendrecv;
    Isendrecv_replace, Isendrecv_replace_c => point_to_point::isendrecv_replace;

    Probe => point_to_point::probe;
    Mprobe => point_to_point::mprobe;
    Improbe => point_to_point::improbe;
    Iprobe => local;
    Mrecv, Mrecv_c => general [] unmodelled;
    Imrecv, Imrecv_c => general [X, X, X, X, Request];

    Wait => completion::wait;
    Test => completion::test;
    Waitall => completion::waitall;
    Testall => completion::testall;
    Waitany => completion::waitany;
    Testany => completion::testany;
    Waitsome => completion::waitsome;
    Testsome => completion::testsome;
    Start => completion::start;
    Startall => completion::startall;
    Cancel => completion::cancel;
    Request_free => completion::request_free;
    Request_get_status => local;
    Request_get_status_all => local;
    Request_get_status_any => local;
    Request_get_status_some => local;
    Grequest_start => general [X, X, X, X, Request];

    // Partitioned messages match apart from all others.
    Psend_init => point_to_point::psend_init;
    Precv_init => general [X, X, X, X, X, X, Comm, X, Persistent];
    Pready => local;
    Pready_list => local;
    Pready_range => local;
    Parrived => local;

    // These wait for buffered messages to leave.
    Buffer_detach, Buffer_detach_c => general [] unmodelled;
    Comm_detach_buffer, Comm_detach_buffer_c => general [] unmodelled;
    Session_detach_buffer, Session_detach_buffer_c => general [] unmodelled;
    Buffer_flush => general [] unmodelled;
    Comm_flush_buffer => general [] unmodelled;
    Session_flush_buffer => general [] unmodelled;
    Buffer_iflush => general [Request];
    Comm_iflush_buffer => general [Comm, Request];
    Session_iflush_buffer => general [X, Request];
}
