//! I/O. Even local calls are wrapped, because ROMIO serves them with MPI calls of its own.

use crate::function::wrappers;
use crate::handlers::datatypes;
use crate::handlers::general::{general, local};

wrappers! {
    File_open => general [Comm, Path, X, X, New(Object::File)] collective;
    File_close => general [Free(Object::File)] collective;
    File_set_size => general [File] collective;
    File_preallocate => general [File] collective;
    File_set_info => general [File] collective;
    File_set_view => general [File] collective;
    File_set_atomicity => general [File] collective;
    File_sync => general [File] collective;
    File_seek_shared => general [File] collective;
    File_delete => local;
    File_seek => local;
    File_get_size => local;
    File_get_view => datatypes::get_view;
    File_get_position_shared => local;

    File_read, File_read_c => general [File, X, Count, Type];
    File_iread, File_iread_c => general [File, X, Count, Type, Request];
    File_read_at, File_read_at_c => general [File, X, X, Count, Type];
    File_iread_at, File_iread_at_c => general [File, X, X, Count, Type, Request];
    File_read_shared, File_read_shared_c => general [File, X, Count, Type];
    File_iread_shared, File_iread_shared_c => general [File, X, Count, Type, Request];
    File_read_all, File_read_all_c => general [File, X, Count, Type] collective;
    File_iread_all, File_iread_all_c => general [File, X, Count, Type, Request] collective;
    File_read_at_all, File_read_at_all_c => general [File, X, X, Count, Type] collective;
    File_iread_at_all, File_iread_at_all_c => general [File, X, X, Count, Type, Request] collective;
    File_read_ordered, File_read_ordered_c => general [File, X, Count, Type] collective;
    File_read_all_begin, File_read_all_begin_c => general [File, X, Count, Type] collective;
    File_read_all_end => general [File] unmodelled;
    File_read_at_all_begin, File_read_at_all_begin_c => general [File, X, X, Count, Type] collective;
    File_read_at_all_end => general [File] unmodelled;
    File_read_ordered_begin, File_read_ordered_begin_c => general [File, X, Count, Type] collective;
    File_read_ordered_end => general [File] unmodelled;

    File_write, File_write_c => general [File, X, Count, Type];
    File_iwrite, File_iwrite_c => general [File, X, Count, Type, Request];
    File_write_at, File_write_at_c => general [File, X, X, Count, Type];
    File_iwrite_at, File_iwrite_at_c => general [File, X, X, Count, Type, Request];
    File_write_shared, File_write_shared_c => general [File, X, Count, Type];
    File_iwrite_shared, File_iwrite_shared_c => general [File, X, Count, Type, Request];
    File_write_all, File_write_all_c => general [File, X, Count, Type] collective;
    File_iwrite_all, File_iwrite_all_c => general [File, X, Count, Type, Request] collective;
    File_write_at_all, File_write_at_all_c => general [File, X, X, Count, Type] collective;
    File_iwrite_at_all, File_iwrite_at_all_c => general [File, X, X, Count, Type, Request] collective;
    File_write_ordered, File_write_ordered_c => general [File, X, Count, Type] collective;
    File_write_all_begin, File_write_all_begin_c => general [File, X, Count, Type] collective;
    File_write_all_end => general [File] unmodelled;
    File_write_at_all_begin, File_write_at_all_begin_c => general [File, X, X, Count, Type] collective;
    File_write_at_all_end => general [File] unmodelled;
    File_write_ordered_begin, File_write_ordered_begin_c => general [File, X, Count, Type] collective;
    File_write_ordered_end => general [File] unmodelled;
}
