// A kernel whose unaligned tail overwrites its neighbour, the finding, and the fix.
// docs/simulator-tutorial.md walks through it.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <vector>

#include <npuref/sim/launch.hpp>

namespace {

namespace sim = npuref::sim;

constexpr std::int64_t kCores = 4;
constexpr std::int64_t kShare = 100;  // Floats on each core: 400 bytes, or 12.5 blocks.
constexpr std::int64_t kTile = 64;

/// Computes y = 2 x, with copies of the given kind.
sim::Report double_it(const std::vector<float>& x, std::vector<float>& y, sim::CopyKind kind) {
  sim::Launch launch(npuref::find_platform("ascend910b"), kCores);
  const sim::Global x_gm = launch.input("x", x);
  const sim::Global y_gm = launch.output("y", y);

  launch.phase([&](sim::Core& core) {
    const sim::Buffer in = core.allocate("x_tile", kTile * 4);
    const sim::Buffer out = core.allocate("y_tile", kTile * 4);
    for (std::int64_t done = 0; done < kShare; done += kTile) {
      core.next_tile();
      std::int64_t count = std::min(kTile, kShare - done);
      // The bug: a plain copy moves whole blocks only, so the tail is rounded up to one.
      if (kind == sim::CopyKind::plain) count = (count + 7) / 8 * 8;
      const sim::Copy copy{.kind = kind,
                           .gm_offset_bytes = (core.index() * kShare + done) * 4,
                           .burst_bytes = count * 4};
      core.copy_in(in, x_gm, copy);
      std::ranges::transform(core.read<float>(in, count), core.write<float>(out, count).begin(),
                             [](float value) { return 2 * value; });
      core.copy_out(y_gm, out, copy);
    }
  });
  return launch.finish();
}

}  // namespace

int main() try {
  std::vector<float> x(kCores * kShare);
  std::iota(x.begin(), x.end(), 0.0F);
  std::vector<float> y(x.size());

  const sim::Report broken = double_it(x, y, sim::CopyKind::plain);
  std::cout << "With plain copies:\n" << sim::to_text(broken);

  const sim::Report fixed = double_it(x, y, sim::CopyKind::padded);
  std::cout << "\nWith padded copies:\n" << sim::to_text(fixed);

  const bool as_told = broken.has(sim::FindingKind::race) && fixed.findings.empty();
  return as_told && y.back() == 2 * x.back() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
