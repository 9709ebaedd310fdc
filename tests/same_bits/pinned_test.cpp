#include <cfenv>
#include <map>
#include <set>

#include <npuref/error.hpp>
#include <npuref/runtime.hpp>
#include <npuref/tiling/plan.hpp>

#include "same_bits/checksums.hpp"
#include "same_bits/float_modes.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"
#include "support/tiling_keys.hpp"

namespace npuref::test {
namespace {

const std::vector<PinnedCase>& cases() {
  static const std::vector<PinnedCase> list = pinned_cases("cases");
  return list;
}

TEST_CASE("the pinned cases reach every dtype and tiling key") {
  std::map<std::string_view, std::set<DType>> dtypes;
  std::map<std::pair<std::string, SocFamily>, std::set<std::int64_t>> keys;
  for (const auto& [entry, line] : cases()) {
    CAPTURE(line);
    const Call call = describe(entry.op, entry.problem);
    dtypes[call.op().name].insert(entry.problem.dtype);
    if (line.contains(" no-plan ")) continue;
    keys[{entry.op, call.platform().family}].insert(plan(call).tiling.tiling_key);
  }
  for (const OperatorInfo* op : operators()) {
    CAPTURE(op->name);
    if (!op->planner_only) CHECK(dtypes[op->name].size() == op->dtypes.size());
  }
  for (const auto& [op, soc, expected] : tiling_keys()) {
    CAPTURE(op, soc);
    CHECK(keys[{op, find_platform(soc).family}] == expected);
  }
}

TEST_CASE("every instruction set gives the pinned bits") {
  for_each_isa([] { with_threads(2, [] { expect_pinned_bits(cases()); }); });
}

TEST_CASE("every thread count gives the pinned bits") {
  const int threads = GENERATE(1, 64);
  CAPTURE(threads);
  with_threads(threads, [] { expect_pinned_bits(cases()); });
}

TEST_CASE("the caller's rounding and flushing modes change no bit") {
  const FloatModes modes =
      GENERATE(FloatModes{FE_TONEAREST, true}, FloatModes{FE_UPWARD, false},
               FloatModes{FE_DOWNWARD, false}, FloatModes{FE_TOWARDZERO, true});
  CAPTURE(modes.rounding, modes.flush_subnormals);
  const std::vector<PinnedCase>& list = cases();
  with_float_modes(modes, 3, [&] { expect_pinned_bits(list); });
}

}  // namespace
}  // namespace npuref::test
