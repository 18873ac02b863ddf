//! Whose code a library or a function is, judged by its name.

use mpiscope_inspect::model::Owner;

use super::mpi_name;

/// MPI libraries proper. A final `*` stands for anything.
const MPI_ITSELF: &str =
    "libmpi libmpi_abi libmpi_cray* libmpi_gnu* libmpi_intel* libmpi_ibm libmpich*";

const BINDINGS_AND_TRANSPORTS: &str = "\
    libmpi_mpifh libmpi_usempi* libmpi_cxx libmpi_java libmpifort* libmpicxx* libmpiscope_preload \
    libboost_mpi MPI libopen-pal libopen-rte libompi* libmca_* mca_* pmix_mca_* libpmix* libpmi \
    libpmi2 libucp libucs libucm libuct* libucc* libfabric libpsm* libibverbs libmlx* librdmacm \
    libhcoll libxpmem";

/// Libraries whose threads only ever run work that another thread hands them.
const THREAD_POOLS: &str =
    "libgomp* libomp* libiomp5 libopenblas* libscipy_openblas* libblis* libtbb";

const RUN_TIME_SUPPORT: &str = "\
    ld-* libc libc-* libm libm-* libdl libdl-* librt librt-* libpthread* libstdc++ libc++* libgcc_s* \
    libgfortran* libquadmath* libatomic libasan libtsan libevent* libhwloc libnuma \
    libgomp* libomp* libiomp5";

const SYSTEM_FUNCTIONS: &str = "\
    _start __libc_* start_thread std::* __gnu_cxx::* core::* alloc::* <std::* <core::* <alloc::*";

/// For an MPI that is linked statically, or inlined from its C++ headers.
const MPI_FUNCTIONS: &str = "\
    MPI::* PMPI::* boost::mpi::* MPIR_* MPID* MPII_* MPIC_* ompi_* opal_* mca_* ucp_* uct_*";

/// The name that the kernel gives to the library that it puts in every process.
pub const VDSO: &str = "[vdso]";

fn listed(patterns: &str, name: &str) -> bool {
    patterns
        .split(' ')
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        })
}

/// Whether a shared library's name, less its extensions, is listed. A program's never is.
fn library_listed(patterns: &str, file_name: &str) -> bool {
    let stem = file_name.split('.').next().unwrap_or_default();
    file_name.contains(".so") && listed(patterns, stem)
}

pub fn is_mpi_library(file_name: &str) -> bool {
    library_listed(MPI_ITSELF, file_name)
}

pub fn is_thread_pool(file_name: &str) -> bool {
    library_listed(THREAD_POOLS, file_name)
}

pub fn of_file(file_name: &str) -> Owner {
    if is_mpi_library(file_name) || library_listed(BINDINGS_AND_TRANSPORTS, file_name) {
        Owner::Mpi
    } else if file_name == VDSO || library_listed(RUN_TIME_SUPPORT, file_name) {
        Owner::System
    } else {
        Owner::Program
    }
}

/// The owner of code that the program has from a library's headers. It may have no telling name.
pub fn of_header(path: &str) -> Option<Owner> {
    let is_under = |directories: &[&str]| directories.iter().any(|part| path.contains(part));
    if is_under(&["/ompi/mpi/cxx/", "/boost/mpi/"]) {
        Some(Owner::Mpi)
    } else {
        is_under(&["/include/c++/", "/rustc/"]).then_some(Owner::System)
    }
}

/// The owner of a function in one of the program's own files.
pub fn of_function(name: &str) -> Owner {
    if listed(MPI_FUNCTIONS, name) || mpi_name::of_entry_point(name).is_some() {
        Owner::Mpi
    } else if listed(SYSTEM_FUNCTIONS, name) {
        Owner::System
    } else {
        Owner::Program
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_merely_resembles_mpis_is_the_programs() {
        for name in ["libmpi_helpers.so", "mca_solver", "libcurl.so.4", "MPI"] {
            assert_eq!(of_file(name), Owner::Program, "{name}");
        }
        for name in ["mpi_exchange", "mpi_exchange_", "MPI_Halo_swap", "stdev"] {
            assert_eq!(of_function(name), Owner::Program, "{name}");
        }
    }

    #[test]
    fn bindings_are_mpis() {
        for name in [
            "MPI.cpython-311-x86_64-linux-gnu.so",
            "libmpi_usempif08.so.40.30.0",
        ] {
            assert_eq!(of_file(name), Owner::Mpi, "{name}");
        }
        assert_eq!(of_function("MPI::Comm::Recv"), Owner::Mpi);
    }
}
