#include "benchmarks/cells.hpp"

#include <array>

#include <fmt/format.h>

#include <npuref/generate.hpp>

namespace npuref::bench {
namespace {

void add_cell(std::vector<Cell>& cells, const std::string& op, std::string_view label,
              const Problem& problem) {
  const auto reduce = problem.attributes.find("reduce");
  const std::string kind = reduce == problem.attributes.end()
                               ? std::string(to_string(problem.dtype))
                               : std::get<std::string>(reduce->second);
  cells.push_back({fmt::format("{}/{}/{}", op, kind, label), op, problem});
}

void add_sizes(std::vector<Cell>& cells, const std::string& op, const std::vector<DType>& dtypes,
               const std::array<Shape, 3>& shapes, const Attributes& attributes = {}) {
  constexpr std::array kSizeNames = {"small", "medium", "large"};
  for (std::size_t size = 0; size < shapes.size(); ++size) {
    for (const DType dtype : dtypes) {
      add_cell(cells, op, kSizeNames[size], {dtype, shapes[size], attributes});
    }
  }
}

}  // namespace

Call Cell::make_call(std::int64_t scale) const {
  constexpr std::int64_t kPointsPerVoxel = 4;
  Problem scaled = problem;
  std::vector extents(problem.shape.extents().begin(), problem.shape.extents().end());
  extents[0] *= scale;
  scaled.shape = Shape(extents);
  if (scaled.attributes.contains("reduce")) {
    scaled.attributes["voxels"] = scaled.shape[0] / kPointsPerVoxel;
  }
  return generate(describe(op, scaled));
}

std::vector<Cell> standard_cells() {
  using enum DType;
  std::vector<Cell> cells;
  for (const char* op : {"deep_norm", "deep_norm_grad", "add_layer_norm", "add_layer_norm_grad"}) {
    add_sizes(cells, op, {f32, f16, bf16}, {{{8, 768}, {512, 1024}, {8192, 4096}}});
    add_cell(cells, op, "large_odd_width", {bf16, {20000, 1501}});
    add_cell(cells, op, "large_short_rows", {f16, {500000, 40}});
    add_cell(cells, op, "large_long_rows", {f32, {64, 400000}});
  }
  for (const char* op : {"histogram", "histc"}) {
    add_sizes(cells, op, {f32, f16, i32}, {{{8192}, {1 << 20}, {1 << 26}}});
  }
  add_sizes(cells, "matrix_diag", {f32, f16}, {{{32, 16}, {256, 64}, {16384, 64}}});
  for (const char* op : {"dynamic_scatter", "dynamic_scatter_grad"}) {
    for (const char* reduce : {"sum", "max"}) {
      const Attributes attributes = {{"reduce", reduce}};
      add_sizes(cells, op, {f32}, {{{1000, 4}, {20000, 64}, {600000, 64}}}, attributes);
      add_cell(cells, op, "large_narrow", {f32, {2000000, 4}, attributes});
    }
  }
  return cells;
}

}  // namespace npuref::bench
