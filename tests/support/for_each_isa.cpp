// Apart from tensors.cpp, which the fuzzer links without Catch2.
#include <npuref/runtime.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {

void for_each_isa(const std::function<void()>& body) {
  struct Restore {
    std::string_view isa = active_isa();
    ~Restore() { cap_isa(isa); }
  } const restore;
  for (const std::string_view isa : available_isas()) {
    CAPTURE(isa);
    cap_isa(isa);
    body();
  }
}

}  // namespace npuref::test
