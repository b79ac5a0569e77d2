#include "pipeline/io/itk_module.h"

#include <dlfcn.h>

#include <stdexcept>

namespace ninefold::io {

const ItkModule& itk_module() {
  static const auto* const module = [] {
    void* library = dlopen(NINEFOLD_ITK_MODULE, RTLD_LAZY | RTLD_LOCAL);
    const void* table = library != nullptr ? dlsym(library, "ninefold_itk_module") : nullptr;
    if (table == nullptr) {
      throw std::runtime_error(std::string("the installation is incomplete: ") + dlerror());
    }
    return static_cast<const ItkModule*>(table);
  }();
  return *module;
}

}  // namespace ninefold::io
