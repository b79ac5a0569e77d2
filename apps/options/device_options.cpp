#include "apps/options/device_options.h"

namespace ninefold::cli {

Option threads_option() {
  return {"threads", "N", "CPU threads. Default: the cores that this process has been given."};
}

OptionGroup device_options() {
  return {"Running",
          {{"device", "auto|cpu|cuda[:N]",
            "Where to compute. Default: auto, which takes a GPU if there is one and the job repays "
            "opening it."},
           threads_option(),
           {"quiet", "", "Print only warnings and errors."}}};
}

Device read_device(const Arguments& arguments) {
  Device device;
  if (const auto value = arguments.find("device")) {
    if (value->text().starts_with("cuda:") && value->split(':').size() == 2) {
      device.kind = Device::Kind::cuda;
      device.index = static_cast<int>(value->split(':')[1].integer(0, 1023));
    } else {
      device.kind = value->choice<Device::Kind>({{"auto", Device::Kind::automatic},
                                                 {"cpu", Device::Kind::cpu},
                                                 {"cuda", Device::Kind::cuda}});
    }
  }
  if (const auto value = arguments.find("threads")) {
    device.threads = static_cast<int>(value->integer(1, 4096));
  }
  return device;
}

}  // namespace ninefold::cli
