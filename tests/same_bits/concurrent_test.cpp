#include <future>
#include <latch>

#include <npuref/io/reports.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/tiling/plan.hpp>

#include "same_bits/checksums.hpp"
#include "support/catch.hpp"

namespace npuref::test {
namespace {

constexpr std::size_t kCallers = 8;

/// What each of `kCallers` threads, let go at the same moment, gets from `work(caller)`.
template <class Work>
std::vector<std::string> on_many_threads(const Work& work) {
  std::latch start(kCallers);
  std::vector<std::future<std::string>> futures;
  futures.reserve(kCallers);
  for (std::size_t caller = 0; caller < kCallers; ++caller) {
    futures.push_back(std::async(std::launch::async, [&, caller] {
      start.arrive_and_wait();
      return work(caller);
    }));
  }
  std::vector<std::string> results;
  results.reserve(kCallers);
  for (auto& future : futures) results.push_back(future.get());
  return results;
}

TEST_CASE("many threads generate, run, simulate and make goldens at once") {
  const std::vector<PinnedCase> cases = pinned_cases("cases");
  // Neighbours in the list share an operator, so the threads meet in the same code.
  const auto results = on_many_threads([&](std::size_t caller) {
    std::vector<PinnedCase> share;
    for (std::size_t at = caller; at < cases.size(); at += kCallers) share.push_back(cases[at]);
    return differences(share);
  });
  CHECK(results == std::vector<std::string>(kCallers));
}

TEST_CASE("many threads plan, run and check one call at once") {
  std::size_t calls = 0;
  for (const auto& [entry, line] : pinned_cases("cases")) {
    if (!entry.name.ends_with(".threads")) continue;
    CAPTURE(entry.name);
    const Call call = generate(describe(entry.op, entry.problem), entry.inputs);
    const auto report = [&call](std::size_t /*caller*/) {
      return to_json(call, plan(call)) + to_json(check(call, run(call)));
    };
    const auto results = on_many_threads(report);
    CHECK(results == std::vector(kCallers, report(0)));
    ++calls;
  }
  CHECK(calls >= 9);
}

}  // namespace
}  // namespace npuref::test
