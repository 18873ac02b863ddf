//! The C spelling of an MPI function, from any of the symbols that stand for it.

/// The first word of each function that the standard defines.
const FIRST_WORDS: &str = "\
    abi abort accumulate add address aint allgather allgatherv alloc allreduce alltoall alltoallv \
    alltoallw attr barrier bcast bsend buffer cancel cart cartdim close comm compare dims dist \
    errhandler error exscan fetch file finalize finalized free gather gatherv get graph graphdims \
    grequest group iallgather iallgatherv iallreduce ialltoall ialltoallv ialltoallw ibarrier ibcast \
    ibsend iexscan igather igatherv improbe imrecv ineighbor info init initialized intercomm iprobe \
    irecv ireduce irsend is iscan iscatter iscatterv isend isendrecv issend keyval lookup message \
    mprobe mrecv neighbor op open pack parrived pcontrol pready precv probe psend publish put query \
    raccumulate recv reduce register remove request rget rput rsend scan scatter scatterv send \
    sendrecv session ssend start startall status t test testall testany testsome topo type unpack \
    unpublish wait waitall waitany waitsome win wtick wtime";

/// What Fortran's bindings and the large-count functions add to a name, outermost first.
const SUFFIXES: &[&str] = &[
    "_large", "_cdesc", "_f08ts", "_f08", "_fts", "_cptr", "_f", "_c",
];

/// The function that a program calls by this symbol, from C or Fortran.
///
/// A program's own `mpi_send_halo` must not pass, so a name in lower case needs Fortran's underscore.
pub fn of_entry_point(symbol: &str) -> Option<String> {
    let name = symbol.strip_prefix(['P', 'p']).unwrap_or(symbol);
    let fortran = || name.strip_prefix("mpi_").filter(|rest| rest.ends_with('_'));
    spell(name.strip_prefix("MPI_").or_else(fortran)?)
}

/// The function that this one, inside an MPI library, does the whole work of.
pub fn of_internal(symbol: &str) -> Option<String> {
    let open_mpi = || {
        symbol
            .strip_prefix("ompi_")
            .filter(|rest| rest.ends_with("_f"))
    };
    let life_cycle = || {
        symbol
            .strip_prefix("ompi_mpi_")
            .filter(|s| ["init", "finalize", "abort"].contains(s))
    };
    let mpich = || symbol.strip_prefix("internal_");
    let bare_fortran = || {
        symbol
            .strip_prefix('p')
            .unwrap_or(symbol)
            .strip_prefix("mpi_")
    };
    of_entry_point(symbol).or_else(|| {
        spell(
            open_mpi()
                .or_else(life_cycle)
                .or_else(mpich)
                .or_else(bare_fortran)?,
        )
    })
}

fn spell(name: &str) -> Option<String> {
    let lower = name.to_ascii_lowercase();
    let strip = |name: &'_ str, suffix: &&str| name.strip_suffix(suffix).unwrap_or(name).to_owned();
    let bare = SUFFIXES
        .iter()
        .fold(lower.trim_end_matches('_').to_owned(), |n, s| strip(&n, s));
    let first_word = bare.split('_').next()?;
    let (initial, rest) = bare.split_at_checked(1)?;
    let is_standard = FIRST_WORDS.split(' ').any(|word| word == first_word);
    is_standard.then(|| format!("MPI_{}{rest}", initial.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_binding_gives_the_c_name() {
        for symbol in [
            "MPI_Comm_split",
            "PMPI_Comm_split",
            "MPI_COMM_SPLIT",
            "mpi_comm_split_",
            "pmpi_comm_split__",
            "mpi_comm_split_f08_",
            "mpi_comm_split_f08ts_large_",
            "MPI_Comm_split_c",
        ] {
            assert_eq!(
                of_entry_point(symbol).unwrap(),
                "MPI_Comm_split",
                "{symbol}"
            );
        }
    }

    #[test]
    fn internals_name_the_call_that_jumped_to_them() {
        for (symbol, name) in [
            ("ompi_mpi_finalize", Some("MPI_Finalize")),
            ("internal_Waitall", Some("MPI_Waitall")),
            ("ompi_recv_f", Some("MPI_Recv")),
            ("ompi_request_default_wait", None),
            ("ompi_comm_split", None),
            ("MPIR_Barrier", None),
        ] {
            assert_eq!(of_internal(symbol).as_deref(), name);
        }
    }
}
