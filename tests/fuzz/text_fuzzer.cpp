#include <cstdlib>

#include "tests/fuzz/text_readers.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (!ninefold::io::text_readers_hold({data, size})) {
    std::abort();
  }
  return 0;
}
