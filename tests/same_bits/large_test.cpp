#include <npuref/runtime.hpp>

#include "same_bits/checksums.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {
namespace {

TEST_CASE("large problems give the pinned bits on every instruction set", "[large]") {
  const std::vector<PinnedCase> cases = pinned_cases("large_cases");
  for_each_isa([&] { with_threads(2, [&] { expect_pinned_bits(cases); }); });
}

}  // namespace
}  // namespace npuref::test
