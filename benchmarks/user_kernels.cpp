// Kernels as a user writes them for `sim::Launch`, beside the same arithmetic in a parallel_for.

#include "benchmarks/user_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <oneapi/tbb/parallel_for.h>

#include <npuref/sim/launch.hpp>
#include <npuref/sim/sweep.hpp>

#include "benchmarks/timing.hpp"
#include "core/fail.hpp"
#include "core/partition.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::bench {
namespace {

using sim::ExecutionMode;

/// The input is an f32 matrix of this width, and the kernels partition its rows over the cores.
constexpr std::int64_t kColumnCount = 1024;
constexpr std::int64_t kTileElements = 4096;

[[gnu::noinline]] void scale_and_shift(const float* x, float* y, std::int64_t count) {
  for (std::int64_t index = 0; index < count; ++index) y[index] = 2 * x[index] + 1;
}

/// With independent partial sums, so that the compiler vectorizes it.
[[gnu::noinline]] void sum_rows(const float* x, float* y, std::int64_t count) {
  for (; count > 0; count -= kColumnCount, x += kColumnCount) {
    std::array<float, 16> sums{};
    for (std::int64_t column = 0; column < kColumnCount; column += std::ssize(sums)) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += x[column + lane];
    }
    *y++ = std::ranges::fold_left(sums, 0.0F, std::plus());
  }
}

struct UserKernel {
  const char* name;
  std::int64_t read_columns;  ///< The leading columns of x that the kernel reads.
  std::int64_t output_columns;
  void (*compute)(const float* x, float* y, std::int64_t input_count);
};

constexpr std::array<UserKernel, 3> kUserKernels = {{
    {"elementwise", kColumnCount, kColumnCount, scale_and_shift},
    {"reducing", kColumnCount, 1, sum_rows},
    {"strided", 250, 250, scale_and_shift},
}};

sim::Report launch_kernel(const UserKernel& kernel, const TensorView& x, const MutableTensorView& y,
                          ExecutionMode mode) {
  const Platform& platform = default_platform(SocFamily::ascend910b);
  const Partition cores = Partition::over_cores(x.shape()[0], platform.cores);
  const std::int64_t pitch = align_up(kernel.read_columns, 8);
  const std::int64_t tile_rows = kTileElements / pitch;
  const bool is_reducing = kernel.output_columns == 1;
  sim::Launch launch(platform, cores.chunk_count, {.mode = mode});
  const sim::Global x_gm = launch.input("x", x);
  const sim::Global y_gm = launch.output("y", y);
  launch.phase([&](sim::Core& core) {
    const sim::Buffer in = core.allocate("x_tile", 4 * kTileElements);
    const sim::Buffer out = core.allocate("y_tile", 4 * kTileElements);
    const IndexRange rows = cores[core.index()];
    for (std::int64_t row = rows.begin; row < rows.end(); row += tile_rows) {
      core.next_tile();
      const std::int64_t count = std::min(tile_rows, rows.end() - row);
      core.copy_in(in, x_gm,
                   {.kind = sim::CopyKind::padded,
                    .gm_offset_bytes = 4 * row * kColumnCount,
                    .burst_bytes = 4 * kernel.read_columns,
                    .bursts = count,
                    .gm_gap_bytes = 4 * (kColumnCount - kernel.read_columns)});
      if (!core.is_dry_run()) {
        kernel.compute(core.read<float>(in, count * pitch).data(),
                       core.write<float>(out, is_reducing ? count : count * pitch).data(),
                       count * pitch);
      }
      core.copy_out(y_gm, out,
                    {.kind = sim::CopyKind::padded,
                     .gm_offset_bytes = 4 * row * kernel.output_columns,
                     .burst_bytes = 4 * (is_reducing ? count : kernel.output_columns),
                     .bursts = is_reducing ? 1 : count});
    }
  });
  return launch.finish();
}

void run_parallel_for(const UserKernel& kernel, const Tensor& x, const Tensor& y) {
  const float* const source = x.values<float>().data();
  float* const target = y.values<float>().data();
  tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, x.shape()[0]), [&](const auto& rows) {
    for (std::int64_t row = rows.begin(); row < rows.end(); ++row) {
      kernel.compute(source + row * kColumnCount, target + row * kernel.output_columns,
                     kernel.read_columns);
    }
  });
}

/// The limit for any kernel that copies its tiles: the same copies and arithmetic, without a
/// launch.
void run_bare_copies(const UserKernel& kernel, const Tensor& x, const Tensor& y) {
  const std::int64_t pitch = align_up(kernel.read_columns, 8);
  const Partition tiles = Partition::by_size(x.shape()[0], kTileElements / pitch);
  const bool stream = simd::should_stream(x.bytes() + y.bytes());
  tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, tiles.chunk_count), [&](const auto& range) {
    alignas(64) static thread_local std::array<float, kTileElements> in;
    alignas(64) static thread_local std::array<float, kTileElements> out;
    const std::int64_t output_pitch = kernel.output_columns == 1 ? 1 : pitch;
    for (std::int64_t tile = range.begin(); tile < range.end(); ++tile) {
      const auto [first_row, row_count] = tiles[tile];
      for (std::int64_t row = 0; row < row_count; ++row) {
        std::memcpy(&in[row * pitch], x.data() + 4 * (first_row + row) * kColumnCount,
                    4 * kernel.read_columns);
      }
      kernel.compute(in.data(), out.data(), row_count * pitch);
      for (std::int64_t row = 0; row < row_count; ++row) {
        simd::copy_bytes(y.data() + 4 * (first_row + row) * kernel.output_columns,
                         reinterpret_cast<const std::byte*>(&out[row * output_pitch]),
                         4 * kernel.output_columns, stream);
      }
    }
    if (stream) simd::finish_streaming();
  });
}

void time_direct(State& state, const UserKernel& kernel, std::int64_t row_count, bool is_bare) {
  const Tensor x(DType::f32, {row_count, kColumnCount});
  const Tensor y(DType::f32, {row_count, kernel.output_columns});
  std::ranges::generate(x.values<float>(), [next = 0U]() mutable { return ++next % 1000; });
  run_parallel_for(kernel, x, y);
  const Tensor expected = Tensor::copy_of(y);
  std::memset(y.data(), 0, y.bytes());
  const Work work = [&] {
    if (is_bare) return run_bare_copies(kernel, x, y);
    launch_kernel(kernel, x, y, ExecutionMode::direct);
  };
  work();
  if (std::memcmp(y.data(), expected.data(), y.bytes()) != 0) fail("{} differs", kernel.name);
  time_beside(state, work, [&] { run_parallel_for(kernel, x, y); }, "x_parallel_for");
}

sim::Report dry_run_kernel(const UserKernel& kernel, std::int64_t row_count) {
  return launch_kernel(kernel, {nullptr, DType::f32, {row_count, kColumnCount}},
                       {nullptr, DType::f32, {row_count, kernel.output_columns}},
                       ExecutionMode::dry_run);
}

void time_dry_run(State& state, const UserKernel& kernel) {
  while (state.KeepRunning()) {
    sim::Report report;
    state.SetIterationTime(seconds([&] { report = dry_run_kernel(kernel, 1 << 23); }));
    if (!report.findings.empty()) fail("{}", to_text(report));
    state.counters["copies"] = static_cast<double>(report.traffic.copies);
  }
}

void time_sweep(State& state, std::int64_t max_row_count) {
  while (state.KeepRunning()) {
    sim::SweepResult result;
    const double duration = seconds([&] {
      result = sim::find_failing_shape({.dimensions = {{1, max_row_count}}},
                                       [](const Shape& shape, const Platform&) {
                                         return dry_run_kernel(kUserKernels[0], shape[0]);
                                       });
    });
    if (!result.passed) fail("{}", to_text(result));
    state.SetIterationTime(duration);
    state.counters["shapes"] = static_cast<double>(result.verified_count);
    state.counters["shapes_per_s"] = static_cast<double>(result.verified_count) / duration;
  }
}

}  // namespace

void add_user_kernel_benchmarks() {
  for (const UserKernel& kernel : kUserKernels) {
    for (const auto& [label, row_count] :
         {std::pair{"1MiB", 256}, std::pair{"4MiB", 1024}, std::pair{"256MiB", 65536}}) {
      for (const bool is_bare : {false, true}) {
        add_benchmark(
            fmt::format("direct/{}/{}{}", kernel.name, label, is_bare ? "/bare_copies" : ""),
            [&kernel, row_count, is_bare](State& state) {
              time_direct(state, kernel, row_count, is_bare);
            });
      }
    }
    add_benchmark(fmt::format("dry_run/{}", kernel.name),
                  [&](State& state) { time_dry_run(state, kernel); });
  }
  add_benchmark("sweep/1Mi_elements", [](State& state) { time_sweep(state, 1 << 10); });
  add_benchmark("sweep/8Gi_elements", [](State& state) { time_sweep(state, 1 << 23); });
}

}  // namespace npuref::bench
