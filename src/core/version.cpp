#include <npuref/runtime.hpp>

namespace npuref {

std::string_view version() { return NPUREF_VERSION; }

}  // namespace npuref
