#include <npuref/ops/matrix_diag.hpp>

#include <algorithm>
#include <cstring>
#include <vector>

#include <npuref/error.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/runtime.hpp>
#include <npuref/simulate.hpp>

#include "operator/operator.hpp"
#include "ops/matrix_diag/kernel.hpp"
#include "support/catch.hpp"
#include "support/damaged_records.hpp"
#include "support/tensors.hpp"

namespace npuref {
namespace {

using sim::FindingKind;

Platform device(std::int64_t cores, std::int64_t ub_bytes = 253952) {
  return {"test", SocFamily::ascend950, cores, ub_bytes};
}

Plan make_plan(DType dtype, const Shape& shape, const Platform& platform) {
  return plan(describe("matrix_diag", {.dtype = dtype, .shape = shape, .platform = platform}));
}

/// No byte is zero, and neighbours differ.
Tensor make_patterned(DType dtype, const Shape& shape) {
  Tensor x = test::guarded({dtype, shape});
  std::byte* const bytes = x.data();
  for (std::int64_t index = 0, end = x.bytes(); index < end; ++index) {
    bytes[index] = static_cast<std::byte>(index % 251 + 1);
  }
  return x;
}

Tensor compute_expected(const TensorView& x) {
  const std::int64_t side = x.shape()[x.shape().rank() - 1];
  const std::int64_t size = size_bytes(x.dtype());
  Tensor y(x.dtype(), x.shape().appended(side));
  std::memset(y.data(), 0, y.bytes());
  for (std::int64_t row = 0; row < x.elements(); ++row) {
    std::memcpy(y.data() + (row * side + row % side) * size, x.data() + row * size, size);
  }
  return y;
}

struct KeyCase {
  std::int64_t key;
  DType dtype;
  Shape shape;
};

/// On three cores, with uneven runs and a short last tile.
std::vector<KeyCase> key_cases() {
  return {{103, DType::f32, {100003, 1}}, {102, DType::f16, {7, 61}},
          {102, DType::c64, {310}},       {100, DType::u8, {1700, 3}},
          {100, DType::i64, {403, 16}},   {101, DType::f32, {101, 33}},
          {101, DType::bf16, {31, 128}},  {104, DType::i64, {50, 70}},
          {104, DType::f32, {25, 128}},   {104, DType::u8, {13, 257}}};
}

}  // namespace

TEST_CASE("matrix_diag gives precomputed plans") {
  const auto [description, dtype, shape, key, words,
              ub_peak_bytes] = GENERATE(table<std::string, DType, Shape, std::int64_t, std::string,
                                              std::int64_t>({
      {"4000 bytes ask for 8 cores", DType::f32, {1000, 1}, 103, "1000 65536 4 4 250 250 ", 65536},
      {"600 bytes ask for 2", DType::u8, {600, 1}, 103, "600 65536 2 2 300 300 ", 65536},
      {"50 rows go 13, 13, 12, 12", DType::c64, {5, 10}, 102, "5 10 65536 4 2 13 12 ", 65536},
      {"the most rows for SIMT", DType::u8, {2048, 2}, 102, "2048 2 65536 4 4 1024 1024 ", 65536},
      {"one tile shrinks to four", DType::u8, {2049, 2}, 100, "4 2049 2 513 510 4 1 1 4 ", 6528},
      {"8160 / 72 matrices fit", DType::f32, {1000, 8}, 100, "4 1000 8 113 96 9 3 2 1 ", 65344},
      {"a side of 89 fits", DType::f32, {160, 40}, 101, "4 0 40 2 2 80 20 0 4 ", 26496},
      {"65 needs 2 by 2 blocks", DType::f32, {65, 65}, 104, "4 65 65 64 1 2 65 0 4 ", 33792},
      {"whole blocks have no tail", DType::f64, {47, 96}, 104, "4 47 96 32 0 3 106 105 3 ", 17408},
  }));
  CAPTURE(description);
  const Plan planned = make_plan(dtype, shape, device(4, 65536));
  CHECK(planned.tiling.tiling_key == key);
  CHECK(planned.tiling.words() == words);
  CHECK(planned.tiling.block_dim == 4);
  CHECK(planned.tiling.workspace_bytes == 16 << 20);
  CHECK(planned.ub_peak_bytes == ub_peak_bytes);
  CHECK_FALSE(planned.hazard);
}

TEST_CASE("matrix_diag's typed tiling data has the vendor's fields") {
  const auto planned = plan<MatrixDiagBlockRecord>({.dtype = DType::f16, .shape = {400, 300}});
  CHECK(planned.record.nUbCount == 3);
  CHECK(planned.record.nUbTailFactor == 44);
  CHECK(planned.record.blockMainCount == 3600 % 64);
}

TEST_CASE("matrix_diag's hazards begin where they should") {
  const auto [reason, dtype, bad, good, platform] =
      GENERATE(table<std::string, DType, Shape, Shape, Platform>({
          {"no matrix", DType::f16, {999, 128}, {999, 127}, device(64, 65536)},
          {"buffers take", DType::f32, {332956, 2}, {332955, 2}, device(64)},
          {"16 bits", DType::u16, {125, 32}, {124, 32}, device(2, 524288)},
          {"offsets", DType::u8, {65537}, {65536}, device(72)},
          {"length in 32 bits", DType::u8, {kTwoTo32, 1}, {kTwoTo32 - 1, 1}, device(1)},
      }));
  CHECK_THAT(make_plan(dtype, bad, platform).hazard.value_or(""), ContainsSubstring(reason));
  CHECK_THAT(make_plan(dtype, good, platform).hazard.value_or(""), !ContainsSubstring(reason));
}

TEST_CASE("matrix_diag equals a plain loop for every size, side and instruction set") {
  const DType dtype = GENERATE(DType::u8, DType::f16, DType::f32, DType::c64);
  for (const std::int64_t side : {1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 24, 32, 33, 64, 65, 257}) {
    // Enough for the vector path, whose pattern is longest for an odd side.
    const std::int64_t many =
        side > 64 ? 2
                  : 830 / size_bytes(dtype) + (side < 17 ? 64 * side : 0) + 7000 / (side * side);
    for (const std::int64_t matrices : {std::int64_t{1}, many}) {
      const Tensor x = make_patterned(dtype, {matrices, side});
      const Tensor expected = compute_expected(x);
      const Call call = MatrixDiagArgs{.x = x};
      test::for_each_isa([&] {
        CAPTURE(to_string(x.spec()), active_isa());
        Outputs outputs = test::guarded_outputs(call);
        run(call, outputs);
        CHECK(test::same_bits(outputs[0], expected));
      });
      Outputs outputs = test::guarded_outputs(call);
      golden(call, outputs);
      CHECK(test::same_bits(outputs[0], expected));
      CHECK(check(call, outputs).passed);
    }
  }
}

TEST_CASE("runs of the plan's cores cover y under every strategy") {
  const auto [key, dtype, shape] = GENERATE(table<std::int64_t, DType, Shape>({
      {103, DType::f32, {200003, 1}},
      {102, DType::f32, {3, 301}},
      {100, DType::f16, {9001, 7}},
      {101, DType::f32, {401, 33}},
      {104, DType::i64, {131, 101}},
  }));
  const Tensor x = make_patterned(dtype, shape);
  const Tensor expected = compute_expected(x);
  for (const std::int64_t cores : {1, 5, 11}) {
    const Call call = MatrixDiagArgs{.x = x, .platform = device(cores)};
    CHECK(plan(call).tiling.tiling_key == key);
    Outputs outputs = test::guarded_outputs(call);
    with_threads(3, [&] { run(call, outputs); });
    CHECK(test::same_bits(outputs[0], expected));
  }
}

TEST_CASE("the kernel streams any range to any address, and touches nothing else") {
  const DType dtype = GENERATE(DType::u8, DType::f16, DType::f32, DType::c64);
  const std::int64_t side = GENERATE(1, 2, 3, 8, 9, 17, 31, 37, 95, 300);
  const std::int64_t size = size_bytes(dtype);
  const Tensor x =
      make_patterned(dtype, {260000 / (side * side * size) + (side < 100 ? 14 : 1), side});
  const Tensor y = compute_expected(x);
  for (const std::int64_t first : {0, 1, 5, 38}) {
    const IndexRange range{first, y.elements() - 3 * first};
    const std::int64_t shift_bytes = first * std::min<std::int64_t>(size, 4);
    std::vector expected(y.bytes() + 256, std::byte{0xFF});
    std::memcpy(&expected[shift_bytes], y.data() + first * size, range.count * size);
    test::for_each_isa([&] {
      CAPTURE(to_string(x.spec()), first, active_isa());
      const Tensor actual(DType::u8, {std::ssize(expected)});
      std::memset(actual.data(), 0xFF, actual.bytes());
      ops::matrix_diag::get_kernels().write_range({x.data(), side, size}, range,
                                                  actual.data() + shift_bytes, true);
      CHECK(std::memcmp(actual.data(), expected.data(), expected.size()) == 0);
    });
  }
}

TEST_CASE("matrix_diag keeps bits that arithmetic would change") {
  const std::vector<std::uint32_t> bits = {1564714939, 0x80000000, 0x7FA00001};
  const std::vector<std::uint32_t> expected = {bits[0], 0, 0, 0, bits[1], 0, 0, 0, bits[2]};
  for (const DType dtype : {DType::i32, DType::f32}) {
    std::vector<std::uint32_t> y(9, 7);
    matrix_diag({.x = {bits.data(), dtype, {3}}}, {.y = {y.data(), dtype, {3, 3}}});
    CHECK(y == expected);
  }
}

TEST_CASE("a large matrix_diag and its golden are the same on any number of threads") {
  const Tensor x = make_patterned(DType::f32, GENERATE(Shape{70001, 10}, Shape{3, 1501}));
  const Tensor expected = compute_expected(x);
  with_threads(GENERATE(1, 5), [&] {
    CHECK(test::same_bits(matrix_diag({.x = x}), expected));
    CHECK(test::same_bits(golden(MatrixDiagArgs{.x = x})[0], expected));
  });
}

TEST_CASE("the kernel's positions pass 2^32") {
  constexpr std::int64_t kSide = 65600;
  const Tensor x = make_patterned(DType::u8, {kSide});
  std::vector<std::byte> last_rows(2 * kSide, std::byte{1});
  ops::matrix_diag::get_kernels().write_range(
      {x.data(), kSide, 1}, {(kSide - 2) * kSide, 2 * kSide}, last_rows.data(), true);
  CHECK(last_rows[kSide - 2] == x.data()[kSide - 2]);
  CHECK(last_rows.back() == x.data()[kSide - 1]);
  CHECK(std::ranges::count(last_rows, std::byte{0}) == 2 * kSide - 2);
}

TEST_CASE("matrix_diag runs what the vendor does not plan") {
  for (const Shape& shape : {Shape{0}, Shape{4, 0}, Shape{0, 3}}) {
    const MatrixDiagArgs args{.x = {nullptr, DType::f32, shape}};
    CHECK(matrix_diag(args).shape() == shape.appended(shape[shape.rank() - 1]));
    CHECK_THROWS_AS(plan(args), NoPlanError);
  }
  const Tensor x = make_patterned(DType::f64, {3, 4});
  const MatrixDiagArgs elsewhere{.x = x, .platform = find_platform("ascend310p")};
  CHECK(test::same_bits(matrix_diag(elsewhere), compute_expected(x)));
  CHECK_THROWS_AS(plan(elsewhere), NoPlanError);
}

TEST_CASE("matrix_diag rejects bad input") {
  std::vector<float> data(9);
  CHECK_THROWS_WITH(matrix_diag({.x = {data.data(), Shape{}}}),
                    ContainsSubstring("must be [batch..., n]"));
  CHECK_THROWS_WITH(matrix_diag({.x = {data.data(), {3}}}, {.y = data}),
                    ContainsSubstring("must be [3, 3]"));
  CHECK_THROWS_WITH(matrix_diag({.x = {data.data(), {3}}}, {.y = {data, {3, 3}}}),
                    ContainsSubstring("overlaps"));
  CHECK_THROWS_WITH(make_plan(DType::u8, {kTwoTo32}, device(4)), ContainsSubstring("overflows"));
}

TEST_CASE("matrix_diag's simulation equals run on every key") {
  const KeyCase each = GENERATE(from_range(key_cases()));
  const Tensor x = make_patterned(each.dtype, each.shape);
  const Call call = MatrixDiagArgs{.x = x, .platform = device(3)};
  CAPTURE(to_string(x.spec()));
  const Plan planned = plan(call);
  REQUIRE(planned.tiling.tiling_key == each.key);

  Outputs outputs = test::guarded_outputs(call);
  const sim::Report report = simulate(call, outputs);
  CHECK_FALSE(report.has_fault());
  CHECK(test::same_bits(outputs[0], compute_expected(x)));
  CHECK(report.cores[0].ub_peak_bytes == planned.ub_peak_bytes);
  CHECK(report.cores[0].tiles == planned.split[0].tiles);
  CHECK(report.has(FindingKind::vendor_hazard) ==
        (each.key == 104 && planned.tiling.get("nUbTailFactor") != 0));
}

TEST_CASE("matrix_diag locates each element on the core that writes it") {
  const KeyCase each =
      GENERATE(KeyCase{102, DType::f16, {7, 21}}, KeyCase{100, DType::u8, {1700, 3}},
               KeyCase{104, DType::i64, {44, 70}});
  const Call call = describe(
      "matrix_diag", {.dtype = each.dtype, .shape = each.shape, .platform = device(3, 20000)});
  const Locator locate = make_locator(BoundCall(call), nullptr);
  ElementLocation previous;
  std::int64_t mismatch_count = 0;
  for (std::int64_t index = 0; index < each.shape.elements() * each.shape[1]; ++index) {
    const ElementLocation location = locate(0, index);
    mismatch_count +=
        location.core < 0 || location.burst_begin > index || location.burst_end <= index ||
        location.core_begin != (location.core == previous.core ? previous.core_begin : index);
    previous = location;
  }
  CHECK(mismatch_count == 0);
  CHECK(previous.core == 2);
}

TEST_CASE("corrupt matrix_diag tiling data is reported or has no effect") {
  const KeyCase each = GENERATE(from_range(key_cases()));
  const Tensor x = make_patterned(each.dtype, each.shape);
  const Call call = MatrixDiagArgs{.x = x, .platform = device(3)};
  CAPTURE(to_string(x.spec()));
  test::check_damaged_records(call);

  Outputs outputs(call.op());
  Tiling rekeyed = plan(call).tiling;
  rekeyed.tiling_key = each.key == 103 ? 99 : 103;
  CHECK(simulate(call, rekeyed, outputs).has(FindingKind::bad_record));
}

}  // namespace npuref
