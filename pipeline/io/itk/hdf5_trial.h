#pragma once

#include <functional>

#include "pipeline/io/itk/readers.h"

namespace ninefold::io::itk_side {

/// HDF5 can loop for ever or crash on a corrupt file, and has no way to check one first. This calls
/// `read` in a process of its own, and throws InputError unless it returns or throws in good time.
/// The lock shows that no other thread is inside the libraries that the process inherits.
void try_hdf5_apart(const fs::path& path, const LibraryLock& lock,
                    const std::function<void()>& read);

}  // namespace ninefold::io::itk_side
