#include <array>

#include <npuref/ops/deep_norm_block.hpp>

#include "tiling/planning.hpp"

namespace npuref {

RecordLayout DeepNormTiling::layout() {
  using Record = DeepNormTiling;
  static constexpr std::array kFields = {
      NPUREF_FIELD(bLength, "extent B"),
      NPUREF_FIELD(sLength, "extent S"),
      NPUREF_FIELD(hLength, "elements in a row, padding included"),
      NPUREF_FIELD(originalHLength, "elements in a row"),
      NPUREF_FIELD(inputXSize, "elements of x"),
      NPUREF_FIELD(meanVarSize, "rows"),
      NPUREF_FIELD(numberOfTmpBuf, "working areas in the scratch"),
      NPUREF_FIELD(meanTmpTensorPos, "floats before the means"),
      NPUREF_FIELD(meanTmpTensorSize, "floats kept for the means"),
      NPUREF_FIELD(varianceTmpTensorPos, "floats before the variances"),
      NPUREF_FIELD(varianceTmpTensorSize, "floats kept for the variances"),
      NPUREF_FIELD(tmpBufSize, "floats of scratch"),
      NPUREF_FIELD(oneTmpSize, "floats in a working area"),
      NPUREF_FIELD(firstTmpStartPos, "floats before the first working area"),
      NPUREF_FIELD(secondTmpStartPos, "floats before the second"),
      NPUREF_FIELD(thirdTmpStartPos, "floats before the third"),
      NPUREF_FIELD(loopRound, "full rounds"),
      NPUREF_FIELD(inputRoundSize, "elements in a full round"),
      NPUREF_FIELD(inputTailSize, "elements in the remainder round"),
      NPUREF_FIELD(inputTailPos, "elements before the remainder round"),
      NPUREF_FIELD(meanVarRoundSize, "rows in a full round"),
      NPUREF_FIELD(meanVarTailSize, "rows in the remainder round"),
      NPUREF_FIELD(meanVarTailPos, "rows before the remainder round"),
      NPUREF_FIELD(bshCurLength, "elements in the current round"),
      NPUREF_FIELD(bsCurLength, "rows in the current round"),
      NPUREF_FIELD(lastDimValueBack, "1 / originalHLength")};
  return kFields;
}

}  // namespace npuref
