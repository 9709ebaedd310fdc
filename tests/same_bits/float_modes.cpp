#include "same_bits/float_modes.hpp"

#if defined(__x86_64__)
#include <pmmintrin.h>
#endif

#include <atomic>
#include <cfenv>
#include <limits>
#include <thread>

#include <oneapi/tbb/parallel_for.h>

#include <npuref/runtime.hpp>

#include "support/catch.hpp"

namespace npuref::test {
namespace {

void flush_subnormals() {
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
  constexpr std::uint64_t kFlushSingle = 1U << 24;
  constexpr std::uint64_t kFlushHalf = 1U << 19;
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | kFlushSingle | kFlushHalf));
#endif
}

bool is_in(FloatModes modes) {
  const volatile float least_normal = std::numeric_limits<float>::min();
  const volatile float half_of_it = least_normal / 2;
  return std::fegetround() == modes.rounding && (half_of_it == 0) == modes.flush_subnormals;
}

/// Each task waits for all the others, so every thread of the arena takes one.
bool all_threads_are_in(FloatModes modes, int threads) {
  std::atomic<int> arrived = 0;
  std::atomic<int> in_modes = 0;
  tbb::parallel_for(
      0, threads,
      [&](int /*task*/) {
        in_modes += is_in(modes) ? 1 : 0;
        ++arrived;
        while (arrived < threads) std::this_thread::yield();
      },
      tbb::simple_partitioner());
  return in_modes == threads;
}

}  // namespace

void with_float_modes(FloatModes modes, int threads, const std::function<void()>& work) {
  struct Restore {
    ~Restore() { std::fesetenv(FE_DFL_ENV); }
  } const restore;
  std::fesetround(modes.rounding);
  if (modes.flush_subnormals) flush_subnormals();

  // oneTBB hands the modes of the thread that makes an arena to the workers that join it.
  with_threads(threads, [&] {
    REQUIRE(all_threads_are_in(modes, threads));
    work();
    CHECK(is_in(modes));
  });
}

}  // namespace npuref::test
