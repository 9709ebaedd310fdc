// libFuzzer's entry points: npuref_fuzzer --TARGET --SECONDS CORPUS [libFuzzer's flags]
// Both the run and each input are bounded in CPU time, so a busy machine neither shortens the run
// nor looks like a hang.
#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>

#include <tbb/global_control.h>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fuzz/target.hpp"

namespace npuref::fuzz {
namespace {

constexpr int kHangSeconds = 10;

Target chosen;
std::clock_t end_of_run;

void choose(std::string_view name, std::string_view seconds) {
  const auto all = targets();
  const auto* found = std::ranges::find(all, name, &Target::name);
  const auto budget = parse_number<std::clock_t>(seconds);
  if (found == all.end() || !budget) {
    std::cerr << "give a target and whole seconds; the targets are "
              << listed(all, std::mem_fn(&Target::name)) << '\n';
    std::exit(2);
  }
  chosen = *found;
  end_of_run = *budget * CLOCKS_PER_SEC;
}

void write_seeds(const std::filesystem::path& corpus) {
  std::filesystem::create_directories(corpus);
  int number = 0;
  for (const std::string& seed : chosen.seeds()) {
    std::ofstream(corpus / fmt::format("seed-{}", number++), std::ios::binary) << seed;
  }
}

/// SIGPROF aborts, whereupon libFuzzer saves the input.
void abort_after(int cpu_seconds) {
  const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = cpu_seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace
}  // namespace npuref::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  using namespace npuref;
  // On one thread, an input always takes the same path.
  static const tbb::global_control serial(tbb::global_control::max_allowed_parallelism, 1);
  const auto word = [&](int index) {
    return without_prefix(index < *count ? (*words)[index] : "", "--");
  };
  fuzz::choose(word(1), word(2));
  if (!std::filesystem::is_regular_file(word(3))) fuzz::write_seeds(word(3));
  std::signal(SIGPROF, [](int) { std::abort(); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace npuref::fuzz;
  if (std::clock() > end_of_run) std::raise(SIGUSR1);  // It asks libFuzzer to finish.
  abort_after(kHangSeconds);
  accepts(chosen, {reinterpret_cast<const char*>(data), size});
  abort_after(0);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
