#pragma once

#include <vector>

#include <gtest/gtest.h>

#include <npuref/npuref.h>

// Predicates for GoogleTest, which print the whole report when they fail. They rest on the C
// header, so they need only C++11 and work under either string ABI. The library does not use this
// header.
namespace npuref {
namespace testing {

/// `EXPECT_TRUE(succeeds(npuref_sim(&call, &tiling)))`, for any function of the C header.
inline ::testing::AssertionResult succeeds(npuref_status status) {
  return ::testing::AssertionResult(status == NPUREF_OK) << '\n' << npuref_report();
}

/// `EXPECT_TRUE(matches(call, {y, mean}))` checks a kernel's outputs.
inline ::testing::AssertionResult matches(const npuref_call& call,
                                          const std::vector<npuref_tensor>& got) {
  return succeeds(npuref_check(&call, got.data(), got.size()));
}

/// `EXPECT_TRUE(passes(npuref::check(call, {{"y", y}})))`, for users of the C++ API.
template <class Verdict>
::testing::AssertionResult passes(const Verdict& verdict) {
  return ::testing::AssertionResult(verdict.passed) << '\n' << to_text(verdict);
}

/// `EXPECT_TRUE(has_no_failing_shape(sim::find_failing_shape(options, launch)))` prints the
/// smallest failing shape with its report.
template <class SweepResult>
::testing::AssertionResult has_no_failing_shape(const SweepResult& result) {
  return passes(result);
}

}  // namespace testing
}  // namespace npuref
