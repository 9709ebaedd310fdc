// From a tiling function to a sweep over shapes, and then to a run at full speed, with one kernel.
// docs/test-your-tiling.md explains it.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

#include <npuref/sim/launch.hpp>
#include <npuref/sim/sweep.hpp>

namespace {

namespace sim = npuref::sim;

struct Tiling {
  std::int64_t block_dim;
  std::int64_t core_length;  // Elements for each core; the last may have fewer.
  std::int64_t tile_length;
};

Tiling compute_tiling(std::int64_t length, const npuref::Platform& platform) {
  const std::int64_t core_length = (length + platform.cores - 1) / platform.cores;
  return {(length + core_length - 1) / core_length, core_length,
          std::min<std::int64_t>(4096, platform.ub_bytes / 64 * 8)};
}

/// Computes y = 2 x. `Offset` is the type in which the kernel holds an element's index.
template <class Offset>
sim::Report launch_double(const auto& x, auto&& y, std::int64_t length,
                          const npuref::Platform& platform, sim::ExecutionMode mode) {
  const Tiling tiling = compute_tiling(length, platform);
  sim::Launch launch(platform, tiling.block_dim, {.mode = mode});
  const sim::Global x_gm = launch.input("x", x);
  const sim::Global y_gm = launch.output("y", y);
  launch.phase([&](sim::Core& core) {
    const sim::Buffer in = core.allocate("x_tile", tiling.tile_length * 4);
    const sim::Buffer out = core.allocate("y_tile", tiling.tile_length * 4);
    const std::int64_t begin = core.index() * tiling.core_length;
    const std::int64_t end = std::min(begin + tiling.core_length, length);
    for (std::int64_t index = begin; index < end; index += tiling.tile_length) {
      core.next_tile();
      const std::int64_t count = std::min(tiling.tile_length, end - index);
      const sim::Copy copy{.kind = sim::CopyKind::padded,
                           .gm_offset_bytes = std::int64_t{static_cast<Offset>(index)} * 4,
                           .burst_bytes = count * 4};
      core.copy_in(in, x_gm, copy);
      if (!core.is_dry_run()) {
        std::ranges::transform(core.read<float>(in, count), core.write<float>(out, count).begin(),
                               [](float value) { return 2 * value; });
      }
      core.copy_out(y_gm, out, copy);
    }
  });
  return launch.finish();
}

template <class Offset>
sim::SweepResult sweep_lengths() {
  return sim::find_failing_shape({.dimensions = {{.min = 1, .max = std::int64_t{1} << 33}}},
                                 [](const npuref::Shape& shape, const npuref::Platform& platform) {
                                   const npuref::TensorSpec spec{npuref::DType::f32, shape};
                                   return launch_double<Offset>(spec, spec, shape[0], platform,
                                                                sim::ExecutionMode::dry_run);
                                 });
}

}  // namespace

int main() try {
  const sim::SweepResult narrow = sweep_lengths<std::uint32_t>();
  std::cout << "With 32-bit offsets:\n" << sim::to_text(narrow);
  const sim::SweepResult wide = sweep_lengths<std::int64_t>();
  std::cout << "\nWith 64-bit offsets:\n" << sim::to_text(wide);

  const std::vector<float> x(1'000'003, 21);
  std::vector<float> y(x.size());
  launch_double<std::int64_t>(x, y, std::ssize(x), npuref::find_platform("ascend910b"),
                              sim::ExecutionMode::direct);
  return !narrow.passed && wide.passed && std::ranges::count(y, 42) == std::ssize(y) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
