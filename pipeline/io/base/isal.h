#pragma once

#include <isa-l/igzip_lib.h>

namespace ninefold::io {

/// For the status of each call that inflates or deflates. ISA-L returns with the upper halves of
/// the vector registers in use, and on Intel's processors every later `exp` or `log` of that thread
/// is then several times as slow.
inline int after_isal(int status) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) {
    asm volatile("vzeroupper" ::: "memory");  // NOLINT(hicpp-no-assembler)
  }
#endif
  return status;
}

}  // namespace ninefold::io
