#include "core/parallel.hpp"

#include <limits>
#include <vector>

#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_group.h>

#include <npuref/npuref.hpp>

#include "core/interruption.hpp"
#include "core/system_limits.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace npuref::test {
namespace {

constexpr std::int64_t kLargeWorkBytes = std::int64_t{1} << 40;

TEST_CASE("a caller's cancelled task group truncates no loop") {
  const Call call = generate(describe("deep_norm", {.shape = {512, 1024}}));
  const std::vector<float> y(std::size_t{512} * 1024, 1000);
  const std::vector<float> ones(std::size_t{1} << 20, 1);
  Verdict verdict;
  Outputs counts(find_operator("histc"));
  with_threads(2, [&] {
    tbb::task_group group;
    group.run_and_wait([&] {
      group.cancel();
      verdict = check(call, {{"y", {y, {512, 1024}}}});
      run(Call("histc").set_input("x", ones).set_attribute("bins", std::int64_t{1}), counts);
    });
  });
  CHECK(verdict.output("y").mismatches == std::ssize(y));
  CHECK(counts[0].values<std::int32_t>()[0] == 1 << 20);
}

TEST_CASE("a callback that cancels npuref's own context gets an error") {
  const auto cancel = [](std::int64_t) { tbb::task::current_context()->cancel_group_execution(); };
  with_threads(2, [&] {
    CHECK_THROWS_WITH(parallel_for(1000, kLargeWorkBytes, cancel), ContainsSubstring("incomplete"));
  });
}

TEST_CASE("an interruption ends the loops of every thread") {
  const int threads = GENERATE(1, 3);
  const auto loop_forever = [&] {
    parallel_for(threads, kLargeWorkBytes, [](std::int64_t) {
      while (true) parallel_for(10, 0, [](std::int64_t) {});
    });
  };
  with_threads(threads, [&] { CHECK_FALSE(run_interruptibly(loop_forever, [] { return true; })); });
  CHECK(run_interruptibly([] { poll_interruption(); }, [] { return false; }));
}

TEST_CASE("the memory limit is the lowest on the path to the root cgroup") {
  const TemporaryDirectory directory;
  directory.write("cgroup/memory.max", "9000\n");
  directory.write("cgroup/slurm/memory.max", "5000\n");
  directory.write("cgroup/slurm/job/memory.max", "max\n");
  directory.write("cgroup/slurm/job/step/memory.max", "7000\n");
  directory.write("cgroup/memory/user/memory.limit_in_bytes", "3000\n");
  const auto [membership, expected_limit] = GENERATE(table<std::string, std::int64_t>({
      {"0::/slurm/job/step\n", 5000},
      {"0::/\n", 9000},
      {"0::/not/mounted/in/a/container\n", 9000},
      {"5:cpu,cpuacct:/slurm\n4:memory:/user/session\n", 3000},
      {"5:cpu:/slurm\n", std::numeric_limits<std::int64_t>::max()},
  }));
  CAPTURE(membership);
  CHECK(read_cgroup_memory_limit(directory.write("membership", membership), directory / "cgroup") ==
        expected_limit);
}

}  // namespace
}  // namespace npuref::test
