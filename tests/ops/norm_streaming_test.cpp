// Calls must be tens of megabytes to stream, so these tests ask the kernels themselves.

#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include <npuref/half.hpp>

#include "ops/norm/backward_kernel.hpp"
#include "ops/norm/forward_kernel.hpp"
#include "simd/memory_ops.hpp"
#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::norm {
namespace {

constexpr std::int64_t kRows = 4;
constexpr std::int64_t kPageBytes = 4096;

/// Patterned bytes around a block of rows that starts `offset_bytes` into a page.
class Target {
 public:
  Target(std::int64_t offset_bytes, std::int64_t pitch_bytes)
      : memory_(test::guarded({DType::u8, {4 * kPageBytes}})),
        tile_{memory_.data() + kPageBytes + offset_bytes, pitch_bytes} {
    std::fill_n(memory_.data(), memory_.bytes(), std::byte{0x5A});
  }

  [[nodiscard]] sim::OutTile tile() const { return tile_; }
  [[nodiscard]] bool operator==(const Target& other) const {
    return test::same_bits(memory_, other.memory_);
  }

 private:
  Tensor memory_;
  sim::OutTile tile_;
};

/// Small multiples of a quarter, which every type holds. Row 2 has a NaN at each end and within.
std::vector<double> quarters(std::int64_t columns, std::int64_t pitch) {
  std::vector<double> values(kRows * pitch);
  for (std::size_t at = 0; at < values.size(); ++at) {
    values[at] = 0.25 * static_cast<double>(at % 251) - 31;
  }
  for (const std::int64_t column : {std::int64_t{0}, columns / 2, columns - 1}) {
    values[2 * pitch + column] = -std::numeric_limits<double>::quiet_NaN();
  }
  return values;
}

}  // namespace

TEMPLATE_TEST_CASE("streamed rows hold their values, and nothing beside them changes", "", float,
                   half, bfloat16) {
  constexpr DType kDType = dtype_of<TestType>();
  constexpr std::int64_t kBytes = sizeof(TestType);
  const auto columns = GENERATE(as<std::int64_t>(), 3, 16, 32, 45, 64, 80, 128, 129, 159, 224, 301);
  const auto gap = GENERATE(as<std::int64_t>(), 0, 5, 32);
  const std::int64_t work = work_pitch(columns);
  const Tensor z = test::tensor_of(DType::f32, {kRows, work}, quarters(columns, work));
  const WorkRows rows{reinterpret_cast<float*>(z.data()), work};
  // A target just past the source within a page is written backwards.
  const std::int64_t trailed = reinterpret_cast<std::intptr_t>(z.data() + 64) % kPageBytes;
  for (std::int64_t shift = 0; shift < 64; shift += 3 * kBytes) {
    for (const std::int64_t line : {trailed, (trailed + 1024) % kPageBytes}) {
      CAPTURE(columns, gap, shift, line);
      const Target expected(line + shift, (columns + gap) * kBytes);
      for (std::int64_t row = 0; row < kRows; ++row) {
        auto* values = reinterpret_cast<TestType*>(expected.tile().from(row).data);
        std::transform(rows[row], rows[row] + columns, values, [](float value) {
          return TestType(std::isnan(value) ? std::abs(value) : value);
        });
      }
      test::for_each_isa([&] {
        const Target actual(line + shift, (columns + gap) * kBytes);
        {
          simd::WriteCombiningBuffer write_buffer;
          const auto emit = get_forward_kernels({kDType, kDType, kDType}).emit;
          emit(rows, {kRows - 1, columns}, actual.tile(), &write_buffer);
          emit({rows[kRows - 1], work}, {1, columns}, actual.tile().from(kRows - 1), &write_buffer);
        }
        simd::finish_streaming();
        CHECK(actual == expected);
      });
    }
  }
}

TEST_CASE("two streamed outputs get the bits that they get through the cache") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const auto columns = GENERATE(as<std::int64_t>(), 7, 64, 150, 256);
  const auto shifts = GENERATE(table<std::int64_t, std::int64_t>({{0, 0}, {20, 20}, {0, 16}}));
  CAPTURE(dtype, columns, std::get<0>(shifts), std::get<1>(shifts));
  const std::int64_t pitch = columns * size_bytes(dtype);
  const Tensor input = test::tensor_of(dtype, {kRows, columns}, quarters(columns, columns));
  std::array<float, kRows> statistics = {0.5F, 1.25F, -2, 3};
  const sim::InTile rows{input.data(), pitch};
  const sim::InTile by_row{reinterpret_cast<const std::byte*>(statistics.data()), 4};
  test::for_each_isa([&] {
    const auto emit = [&](simd::WriteCombiningBuffer* write_buffers) {
      std::array targets = {Target(std::get<0>(shifts), pitch), Target(std::get<1>(shifts), pitch)};
      get_backward_kernels(dtype, Gradient::scaled)
          .emit({rows, rows, rows, by_row, by_row, input.data(), 0.3F}, {kRows, columns},
                {statistics.data(), statistics.data()},
                {.dz = targets[0].tile(), .da = targets[1].tile(), .write_buffers = write_buffers},
                Prefetcher<4>(input.data()));
      return targets;
    };
    const auto streamed = [&] {
      std::array<simd::WriteCombiningBuffer, 2> write_buffers;
      return emit(write_buffers.data());
    }();
    simd::finish_streaming();
    CHECK((streamed == emit(nullptr)));
  });
}

}  // namespace npuref::norm
