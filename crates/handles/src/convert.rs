//! Objects as the structs of `mpidbg.h`.

use std::ffi::c_int;
use std::ptr;

use mpiscope_abi::plugin::set_text;
use mpiscope_abi::sys::*;
use mpiscope_inspect::model::{Attribute, Detail, Group, HandleKind, Object, Topology};
use mpiscope_inspect::{Address, Handles};

use crate::blocks::Blocks;
use crate::error::Result;

fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}

fn fortran(object: &Object) -> c_int {
    object.fortran.unwrap_or(MPIDBG_ERR_UNAVAILABLE)
}

/// A count and its array.
fn list<T: Copy>(items: &[T], blocks: &mut Blocks) -> Result<(c_int, *mut T)> {
    Ok((items.len() as c_int, blocks.array(items)?))
}

fn handle_list(
    handles: Option<Vec<Address>>,
    blocks: &mut Blocks,
) -> Result<(c_int, *mut mqs_taddr_t)> {
    match handles {
        Some(handles) => list(&Vec::from_iter(handles.iter().map(|it| it.0)), blocks),
        None => Ok((MPIDBG_ERR_NOT_SUPPORTED, ptr::null_mut())),
    }
}

fn members(group: &Group, blocks: &mut Blocks) -> Result<(c_int, *mut mpidbg_process_t)> {
    let processes = group.members().map(|member| mpidbg_process_t {
        mpi_comm_world_rank: (member.world_rank()).map_or(MQS_INVALID_PROCESS, |it| it.0 as c_int),
    });
    list(&Vec::from_iter(processes), blocks)
}

fn attribute(attribute: &Attribute, blocks: &mut Blocks) -> Result<mpidbg_attribute_pair_t> {
    let name = attribute.name.as_deref();
    Ok(mpidbg_attribute_pair_t {
        keyval: attribute.key,
        keyval_name: name.map_or(Ok(ptr::null_mut()), |name| blocks.text(name))?,
        value: blocks.text(&attribute.value.to_string())?,
    })
}

pub fn communicator(
    object: &Object,
    handles: &Handles,
    blocks: &mut Blocks,
) -> Result<mpidbg_comm_info_t> {
    let mut info = mpidbg_comm_info_t {
        comm_bitflags: flag(object.predefined, MPIDBG_COMM_INFO_PREDEFINED),
        comm_c_handle: object.handle.0,
        comm_fortran_handle: fortran(object),
        ..Default::default()
    };
    set_text(&mut info.comm_name, &object.name);
    let Detail::Communicator(detail) = &object.detail else {
        info.comm_bitflags |= MPIDBG_COMM_INFO_COMM_NULL;
        return Ok(info);
    };

    info.comm_rank = detail.rank.0 as c_int;
    (info.comm_num_local_procs, info.comm_local_procs) = members(&detail.group, blocks)?;
    info.comm_size = info.comm_num_local_procs;
    if let Some(remote) = &detail.remote_group {
        (info.comm_num_remote_procs, info.comm_remote_procs) = members(remote, blocks)?;
        info.comm_size = info.comm_num_remote_procs;
        info.comm_bitflags |= MPIDBG_COMM_INFO_INTERCOMM;
    }

    info.comm_bitflags |= flag(detail.reorder, MPIDBG_COMM_INFO_TOPO_REORDERED);
    info.comm_bitflags |= match &detail.topology {
        Some(Topology::Cartesian { dims, periods, .. }) => {
            (info.comm_cart_num_dims, info.comm_cart_dims) = list(dims, blocks)?;
            let periods = Vec::from_iter(periods.iter().map(|&period| i8::from(period)));
            info.comm_cart_periods = blocks.array(&periods)?;
            MPIDBG_COMM_INFO_CARTESIAN
        }
        Some(Topology::Graph { index, edges }) => {
            (info.comm_graph_num_nodes, info.comm_graph_index) = list(index, blocks)?;
            info.comm_graph_edges = blocks.array(edges)?;
            MPIDBG_COMM_INFO_GRAPH
        }
        Some(Topology::DistributedGraph { .. }) => MPIDBG_COMM_INFO_DIST_GRAPH,
        None => 0,
    };

    let attributes = object.attributes.iter().map(|it| attribute(it, blocks));
    let attributes = attributes.collect::<Result<Vec<_>>>()?;
    (info.comm_num_attrs, info.comm_attrs) = list(&attributes, blocks)?;

    let dependents = handles.dependents(object)?;
    (info.comm_num_pending_requests, info.comm_pending_requests) =
        handle_list(dependents.requests, blocks)?;
    (info.comm_num_derived_windows, info.comm_derived_windows) =
        handle_list(dependents.windows, blocks)?;
    (info.comm_num_derived_files, info.comm_derived_files) = handle_list(dependents.files, blocks)?;
    Ok(info)
}

pub fn errhandler(
    object: &Object,
    handles: &Handles,
    blocks: &mut Blocks,
) -> Result<mpidbg_errhandler_info_t> {
    let mut info = mpidbg_errhandler_info_t {
        eh_bitflags: flag(object.predefined, MPIDBG_ERRH_INFO_PREDEFINED),
        eh_c_handle: object.handle.0,
        eh_fortran_handle: fortran(object),
        ..Default::default()
    };
    set_text(&mut info.eh_name, &object.name);
    let Detail::Errhandler(detail) = &object.detail else {
        return Ok(info);
    };
    info.eh_bitflags |= flag(detail.from_c, MPIDBG_ERRH_INFO_C_CALLBACK);
    info.eh_bitflags |= match detail.suits {
        Some(HandleKind::Communicator) => MPIDBG_ERRH_INFO_COMMUNICATOR,
        Some(HandleKind::File) => MPIDBG_ERRH_INFO_FILE,
        Some(HandleKind::Window) => MPIDBG_ERRH_INFO_WINDOW,
        _ => 0,
    };
    info.eh_callback_func = detail.callback.as_ref().map_or(0, |it| it.address.0);
    // A list too long for its count is unknown, which is truer than a part of it.
    let users = handles.dependents(object)?.users;
    let users = users.filter(|users| i16::try_from(users.len()).is_ok());
    let (count, array) = handle_list(users, blocks)?;
    (info.eh_refcount, info.eh_handles) = (count as i16, array);
    Ok(info)
}

pub fn request(object: &Object, _: &Handles, _: &mut Blocks) -> Result<mpidbg_request_info_t> {
    Ok(mpidbg_request_info_t {
        req_bitflags: flag(object.predefined, MPIDBG_REQUEST_INFO_PREDEFINED),
        req_c_handle: object.handle.0,
        req_fortran_handle: fortran(object),
    })
}

pub fn status(object: &Object, _: &Handles, _: &mut Blocks) -> Result<mpidbg_status_info_t> {
    Ok(mpidbg_status_info_t {
        status_bitflags: flag(object.predefined, MPIDBG_STATUS_INFO_PREDEFINED),
    })
}
