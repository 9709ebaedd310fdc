#pragma once

#include <string>

#if __has_include(<catch2/matchers/catch_matchers.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/catch_tostring.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#define NPUREF_CATCH_MATCHER_BASE Catch::Matchers::MatcherBase
#else
#include <catch2/catch.hpp>
#define NPUREF_CATCH_MATCHER_BASE Catch::MatcherBase
#endif

#include <npuref/oracle/check.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/sim/sweep.hpp>

// For Catch2 2.13 and 3. The library itself does not use this header.
namespace npuref::testing {

/// `CHECK_THAT(npuref::check(call, {{"y", y}}), Passes())` prints the whole report if it fails.
class Passes final : public NPUREF_CATCH_MATCHER_BASE<Verdict> {
 public:
  bool match(const Verdict& verdict) const override { return verdict.passed; }
  std::string describe() const override { return "should pass"; }
};

/// `CHECK_THAT(sim::find_failing_shape(options, launch), HasNoFailingShape())` prints the smallest
/// failing shape with its report. A sweep that verified nothing does not match.
class HasNoFailingShape final : public NPUREF_CATCH_MATCHER_BASE<sim::SweepResult> {
 public:
  bool match(const sim::SweepResult& result) const override { return result.passed; }
  std::string describe() const override { return "should have no failing shape"; }
};

}  // namespace npuref::testing

template <>
struct Catch::StringMaker<npuref::Verdict> {
  static std::string convert(const npuref::Verdict& verdict) { return npuref::to_text(verdict); }
};

template <>
struct Catch::StringMaker<npuref::sim::SweepResult> {
  static std::string convert(const npuref::sim::SweepResult& result) { return to_text(result); }
};

#undef NPUREF_CATCH_MATCHER_BASE
