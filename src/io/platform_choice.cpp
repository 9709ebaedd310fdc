#include "io/platform_choice.hpp"

namespace npuref::io {

Platform PlatformChoice::applied_to(const Platform& usual) const {
  Platform platform = usual;
  if (soc) {
    const bool is_file = soc->find_first_of("./") != std::string::npos;
    platform = is_file ? read_platform_ini(*soc) : find_platform(*soc);
  }
  platform.cores = cores.value_or(platform.cores);
  platform.ub_bytes = ub_bytes.value_or(platform.ub_bytes);
  validate(platform);
  return platform;
}

}  // namespace npuref::io
