#include "ops/voxel/problem.hpp"

#include <algorithm>

#include <npuref/limits.hpp>
#include <npuref/operator.hpp>

#include "core/fail.hpp"

namespace npuref {
namespace {

constexpr std::array<std::string_view, 3> kReduceNames = {"sum", "mean", "max"};

}  // namespace

std::string_view to_string(Reduce reduce) {
  return kReduceNames.at(static_cast<std::size_t>(reduce));
}

namespace ops::voxel {

TensorInfo make_offsets_info() {
  return {.name = std::string(kOffsetsName),
          .summary = "i32 [V]: where each voxel starts in argsort_coor",
          .aliases = {"num_point_per_voxel"},
          .shape = "[voxels]",
          .dtypes = {DType::i32}};
}

TensorInfo make_order_info() {
  return {.name = std::string(kOrderName),
          .summary = "i32 [N]: the dropped points, then those of each voxel",
          .shape = "[N]",
          .dtypes = {DType::i32}};
}

TensorInfo make_mask_info(bool optional) {
  return {.name = std::string(kMaskName),
          .summary = "u8 [N, ceil(C / 8)]: for max, a bit for each channel that a point wins",
          .optional = optional,
          .shape = "[N, mask_row_bytes]",
          .dtypes = {DType::u8}};
}

AttributeInfo make_reduce_info() {
  return {.name = "reduce",
          .kind = AttributeKind::choice,
          .default_value = std::string(to_string(Reduce::max)),
          .summary = "how the points of a voxel are combined",
          .choices = {kReduceNames.begin(), kReduceNames.end()},
          .aliases = {"reduce_type"}};
}

AttributeInfo make_voxels_info(const char* summary) {
  return {.name = "voxels",
          .kind = AttributeKind::integer,
          .summary = summary,
          .describes_problem = true};
}

std::size_t get_choice_index(const Call& call, std::size_t attribute) {
  const auto& choices = call.op().attributes[attribute].choices;
  return std::ranges::find(choices, call.text(attribute)) - choices.begin();
}

Dimension make_mask_dimension() {
  // Both operators' first input has the channels as its second axis.
  return {.name = "mask_row_bytes",
          .derive = [](const BoundCall& call) { return ceil_div(call.input(0).shape()[1], 8); }};
}

void require_indexable(std::int64_t count, std::string_view what) {
  if (count > limits::kPoints) {
    fail("there are {} {}, but i32 indices reach only {}; split the cloud", count, what,
         limits::kPoints);
  }
}

void require_device_support(const Sizes& sizes) {
  if (sizes.dtype != DType::f32) {
    fail<NoPlanError>(
        "the features have dtype {}, but the device's kernel supports only f32; convert them, or "
        "use run, golden or check",
        to_string(sizes.dtype));
  }
  if (sizes.coordinate_count != kAxes) {
    fail<NoPlanError>(
        "coors has a batch column, which the device's kernel does not support; pass one sample's "
        "[N, 3] at a time, or use run, golden or check");
  }
}

}  // namespace ops::voxel
}  // namespace npuref
