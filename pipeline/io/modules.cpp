#include "pipeline/io/modules.h"

#include <dlfcn.h>

#include <stdexcept>

#include "ninefold/error.h"

namespace ninefold::io {
namespace {

const void* table_in(const char* module, const char* name) {
  void* library = dlopen(module, RTLD_LAZY | RTLD_LOCAL);
  const void* table = library != nullptr ? dlsym(library, name) : nullptr;
  if (table == nullptr) {
    throw std::runtime_error(std::string("the installation is incomplete: ") + dlerror());
  }
  return table;
}

}  // namespace

const ItkModule& itk_module() {
  static const void* const table = table_in(NINEFOLD_ITK_MODULE, "ninefold_itk_module");
  return *static_cast<const ItkModule*>(table);
}

const DicomModule& dicom_module() {
  static const void* const table = table_in(NINEFOLD_DICOM_MODULE, "ninefold_dicom_module");
  return *static_cast<const DicomModule*>(table);
}

DicomKind dicom_kind(const std::filesystem::path& path) {
  try {
    return may_be_dicom(InputStream::unpacked_start(path, 132)) ? dicom_module().dicom_kind(path)
                                                                : DicomKind::other;
  } catch (const InputError&) {  // Whoever goes on to read it says why it cannot be read.
    return DicomKind::other;
  }
}

void protect_dicom(const std::filesystem::path& output) {
  bool is_foreign = false;
  try {
    std::error_code absent;
    is_foreign = is_regular_file(output, absent) &&
                 may_be_dicom(InputStream::unpacked_start(output, 132)) &&
                 dicom_module().is_foreign(output);
  } catch (const InputError&) {  // Such as an earlier output that was cut short.
    return;
  }
  if (is_foreign) {
    throw InputError(output.string() +
                     ": the output would replace a DICOM file that is a scan or another program's. "
                     "Choose another name");
  }
}

}  // namespace ninefold::io
