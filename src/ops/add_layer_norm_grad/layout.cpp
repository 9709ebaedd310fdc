#include <algorithm>
#include <array>
#include <vector>

#include <npuref/ops/add_layer_norm_grad.hpp>

#include "core/fail.hpp"
#include "ops/add_layer_norm_grad/tiling_data.hpp"

namespace npuref {

RecordLayout AddLayerNormGradRecord::layout() {
  using Record = AddLayerNormGradRecord;
  static constexpr std::array kFields = {
      NPUREF_FIELD(numCore, "cores with rows"),
      NPUREF_FIELD(numLastDim, "elements in a row"),
      NPUREF_FIELD(numFirstDim, "rows in all"),
      NPUREF_FIELD(nInOneCoreLength, "rows on every core but the last"),
      NPUREF_FIELD(nInOneCoreLengthTail, "rows on the last core"),
      NPUREF_FIELD(ndInOneCoreLength, "elements from one core's start to the next"),
      NPUREF_FIELD(nAvailInUb, "rows that would fit in a tile"),
      NPUREF_FIELD(dInnerLength, "elements in a chunk"),
      NPUREF_FIELD(dInnerLengthTail, "elements in a row's last chunk"),
      NPUREF_FIELD(dOuterLength, "chunks in a row"),
      NPUREF_FIELD(nInOneCoreNorm, "rows on an ordinary core"),
      NPUREF_FIELD(gmOneCoreElemXYNorm, "elements on an ordinary core"),
      NPUREF_FIELD(nAvailInUbNorm, "rows in a tile of an ordinary core"),
      NPUREF_FIELD(nMiddleCountNorm, "tiles on an ordinary core"),
      NPUREF_FIELD(ndRoundUpDtypeNorm, "bytes in a tile of an ordinary core"),
      NPUREF_FIELD(n1RoundUpFloatNorm, "bytes of statistics in a tile of an ordinary core"),
      NPUREF_FIELD(nInUbTotalNormTail, "rows in the last tile of an ordinary core"),
      NPUREF_FIELD(nInOneCoreTail, "rows on the last core"),
      NPUREF_FIELD(gmOneCoreElemXYTail, "elements on the last core"),
      NPUREF_FIELD(nAvailInUbTail, "rows in a tile of the last core"),
      NPUREF_FIELD(nMiddleCountTail, "tiles on the last core"),
      NPUREF_FIELD(ndRoundUpDtypeTail, "bytes in a tile of the last core"),
      NPUREF_FIELD(n1RoundUpFloatTail, "bytes of statistics in a tile of the last core"),
      NPUREF_FIELD(nInUbTotalTailTail, "rows in the last tile of the last core"),
      NPUREF_FIELD(dyPadRight, "elements of padding after a row"),
      NPUREF_FIELD(rstdPadRight, "floats of padding after a statistic"),
      NPUREF_FIELD(roundUpNumLastDim, "elements in a padded row"),
      NPUREF_FIELD(roundUpNumLastDimDtype, "bytes in a padded row"),
      NPUREF_FIELD(roundUp1Dtype, "floats in a padded statistic"),
      NPUREF_FIELD(roundUpNumLastDimFloat, "bytes in a padded row of f32"),
      NPUREF_FIELD(isDeterministicKey, "1 to merge in core order, 0 for atomic adds")};
  return kFields;
}

namespace ops::add_layer_norm_grad {
namespace {

/// The values of the attribute `tiling_layout`, in the order of `get_layouts`.
constexpr std::array<std::int64_t, 3> kLayoutSizes = {128, 132, 136};

/// The vendor later widened `roundUpNumLastDimFloat` to 64 bits, and then appended `rstdElemNum`.
std::vector<FieldInfo> make_later_layout(bool packed) {
  std::vector<FieldInfo> fields(std::from_range, AddLayerNormGradRecord::layout());
  fields.push_back({kRstdCountField, DType::u32, 0, "rows in all; set on Ascend 950 only"});
  std::int64_t offset = 0;
  for (FieldInfo& field : fields) {
    if (field.name == "roundUpNumLastDimFloat") field.type = DType::u64;
    if (!packed) offset = align_up(offset, size_bytes(field.type));
    field.offset_bytes = static_cast<std::size_t>(offset);
    offset += size_bytes(field.type);
  }
  return fields;
}

}  // namespace

std::size_t get_layout_index(const Call& call) {
  const auto* const found = std::ranges::find(kLayoutSizes, call.integer(kTilingLayout));
  if (found == kLayoutSizes.end()) {
    fail("tiling_layout is {}, which is not the size of a known layout; use 128, 132 or 136",
         call.integer(kTilingLayout));
  }
  return found - kLayoutSizes.begin();
}

std::vector<RecordLayout> get_layouts(const Call& call) {
  static const std::vector<FieldInfo> aligned = make_later_layout(false);
  static const std::vector<FieldInfo> packed = make_later_layout(true);
  std::vector<RecordLayout> layouts = {AddLayerNormGradRecord::layout(),
                                       RecordLayout(aligned).first(aligned.size() - 1), aligned,
                                       packed};
  std::swap(layouts.front(), layouts[get_layout_index(call)]);
  return layouts;
}

}  // namespace ops::add_layer_norm_grad
}  // namespace npuref
