//! One-sided communication.

use crate::function::wrappers;
use crate::handlers::general::{general, local};

wrappers! {
    Win_create, Win_create_c => general [X, X, X, X, Comm, New(Object::Window)] collective;
    Win_allocate, Win_allocate_c => general [X, X, X, Comm, X, New(Object::Window)] collective;
    Win_allocate_shared, Win_allocate_shared_c => general [X, X, X, Comm, X, New(Object::Window)] collective;
    Win_create_dynamic => general [X, Comm, New(Object::Window)] collective;
    Win_free => general [Free(Object::Window)] collective calls_back;
    Win_set_info => general [Win] collective;

    Win_fence => general [X, Win] collective;
    Win_post => general [X, X, Win] unmodelled;
    Win_start => general [X, X, Win] unmodelled;
    Win_complete => general [Win] unmodelled;
    Win_wait => general [Win] unmodelled;
    Win_lock => general [X, Peer, X, Win] unmodelled;
    Win_lock_all => general [X, Win] unmodelled;
    Win_unlock => general [Peer, Win] unmodelled;
    Win_unlock_all => general [Win] unmodelled;
    Win_flush => general [Peer, Win] unmodelled;
    Win_flush_all => general [Win] unmodelled;
    Win_flush_local => general [Peer, Win] unmodelled;
    Win_flush_local_all => general [Win] unmodelled;
    Win_test => local;
    Win_sync => local;

    Put, Put_c => general [X, Count, Type, Target, X, X, X, Win] unmodelled;
    Rput, Rput_c => general [X, Count, Type, Target, X, X, X, Win, Request] unmodelled;
    Get, Get_c => general [X, Count, Type, Peer, X, X, X, Win] unmodelled;
    Rget, Rget_c => general [X, Count, Type, Peer, X, X, X, Win, Request] unmodelled;
    Accumulate, Accumulate_c => general [X, Count, Type, Target, X, X, X, X, Win] unmodelled;
    Raccumulate, Raccumulate_c => general [X, Count, Type, Target, X, X, X, X, Win, Request] unmodelled;
    Get_accumulate, Get_accumulate_c => general [X, X, X, X, X, X, Target, X, Count, Type, X, Win] unmodelled;
    Rget_accumulate, Rget_accumulate_c => general [X, X, X, X, X, X, Target, X, Count, Type, X, Win, Request] unmodelled;
    Fetch_and_op => general [X, X, Type, Target, X, X, Win] unmodelled;
    Compare_and_swap => general [X, X, X, Type, Target, X, Win] unmodelled;
}
