#include "benchmarks/streaming_loop.hpp"

#include <algorithm>
#include <array>

#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "simd/dispatch.hpp"
#include "simd/memory_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/streaming_loop.cpp"
#include <hwy/foreach_target.h>

#include "simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace npuref::bench::HWY_NAMESPACE {

using namespace simd::HWY_NAMESPACE;

/// Moves `words` from each source into each target, a vector of each in turn.
void move_lines(std::span<const std::uint32_t* const> sources,
                std::span<std::uint32_t* const> targets, std::int64_t count, bool stream) {
  Words mixed = hn::Zero(WordTag());
  for (std::int64_t at = 0; at < count; at += kLanes) {
    for (const std::uint32_t* source : sources) {
      mixed = hn::Xor(mixed, hn::LoadU(WordTag(), source + at));
    }
    for (std::uint32_t* target : targets) {
      stream ? store_vector<true>(mixed, WordTag(), target + at)
             : store_vector<false>(mixed, WordTag(), target + at);
    }
  }
  [[maybe_unused]] volatile std::uint32_t kept = hn::GetLane(mixed);
}

}  // namespace npuref::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npuref::bench {

HWY_EXPORT(move_lines);

namespace {

constexpr std::int64_t kTasks = 48;
constexpr std::int64_t kLineWords = kCacheLineBytes / 4;

/// One task's share of the whole cache lines of each tensor that has `bytes`.
template <class Word>
struct Shares {
  template <class View>
  Shares(std::span<const View> tensors, std::int64_t bytes, std::int64_t first_word) {
    for (const View& tensor : tensors) {
      if (tensor.bytes() != bytes) continue;
      const auto skipped = -reinterpret_cast<std::intptr_t>(tensor.data()) & (kCacheLineBytes - 1);
      starts.at(count++) = reinterpret_cast<Word*>(tensor.data() + skipped) + first_word;
    }
  }

  std::array<Word*, limits::kOperands> starts{};
  std::size_t count = 0;
};

}  // namespace

void stream_through(std::span<const TensorView> inputs,
                    std::span<const MutableTensorView> outputs) {
  std::array<std::int64_t, 2 * limits::kOperands> sizes{};
  std::size_t count = 0;
  for (const TensorView& input : inputs) sizes.at(count++) = input.bytes();
  for (const MutableTensorView& output : outputs) sizes.at(count++) = output.bytes();
  std::int64_t total = 0;
  for (const std::int64_t bytes : sizes) total += bytes;
  std::ranges::sort(sizes);
  const std::span distinct(sizes.begin(), std::ranges::unique(sizes).begin());

  const bool stream = simd::should_stream(total);
  const std::int64_t tasks = choose_thread_count(total) > 1 ? kTasks : 1;
  parallel_for(tasks, total, [&](std::int64_t task) {
    for (const std::int64_t bytes : distinct) {
      const std::int64_t lines = std::max<std::int64_t>(bytes / kCacheLineBytes - 1, 0);
      const std::int64_t first = lines * task / tasks * kLineWords;
      const Shares<const std::uint32_t> from(inputs, bytes, first);
      const Shares<std::uint32_t> to(outputs, bytes, first);
      NPUREF_DISPATCH(move_lines)({from.starts.data(), from.count}, {to.starts.data(), to.count},
                                  lines * (task + 1) / tasks * kLineWords - first, stream);
    }
    simd::finish_streaming();
  });
}

}  // namespace npuref::bench
#endif
