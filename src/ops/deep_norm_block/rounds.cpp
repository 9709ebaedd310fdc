#include "ops/deep_norm_block/rounds.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/memory.hpp"
#include "ops/norm/forward_kernel.hpp"
#include "simd/convert.hpp"
#include "simd/sum.hpp"
#include "tiling/planning.hpp"

namespace npuref::ops::deep_norm_block {
namespace {

float rounded_to(DType dtype, float value) {
  alignas(float) std::array<std::byte, sizeof(float)> bits{};
  simd::narrow(&value, dtype, bits.data(), 1);
  simd::widen(dtype, bits.data(), &value, 1);
  return value;
}

class Rounds {
 public:
  Rounds(const DeepNormBlockArgs& args, const MutableTensorView& y)
      : args_(args),
        dtype_(y.dtype()),
        kernels_(norm::get_forward_kernels({dtype_, dtype_, dtype_})),
        alpha_(rounded_to(dtype_, args.alpha)),
        epsilon_(rounded_to(dtype_, args.epsilon)),
        columns_(args.tiling.originalHLength),
        y_{y.data(), args.tiling.hLength * size_bytes(dtype_)},
        statistics_(12 * std::int64_t{args.tiling.meanVarSize}),
        areas_(4 * (args.tiling.oneTmpSize + norm::work_pitch(columns_) + norm::kWidestVector)) {}

  void run(IndexRange rows) const {
    const norm::Block block{rows.count, columns_};
    const norm::WorkRows z{areas_.data<float>(), args_.tiling.hLength};
    const auto tile = [&](const TensorView& tensor) {
      return sim::InTile{tensor.data(), y_.pitch_bytes}.from(rows.begin);
    };
    float* mean = means() + rows.begin;
    float* variance = variances() + rows.begin;
    float* rstd = variance + args_.tiling.meanVarSize;
    kernels_.combine({.a = tile(args_.x), .b = tile(args_.gx), .alpha = alpha_}, block, z, mean,
                     norm::Prefetcher<2>(mean));
    for (std::int64_t row = 0; row < rows.count; ++row) {
      mean[row] = average(z[row], [](float value) { return value; });
      variance[row] = average(z[row], [centre = mean[row]](float value) {
        return (value - centre) * (value - centre);
      });
      rstd[row] = 1.0F / std::sqrt(variance[row] + epsilon_);
      std::fill(y_.from(rows.begin + row, columns_ * size_bytes(dtype_)).data,
                y_.from(rows.begin + row + 1).data, std::byte{0});
    }
    kernels_.normalise(z, block, {mean, rstd, args_.gamma.data(), args_.beta.data()},
                       y_.from(rows.begin), nullptr, norm::Prefetcher<2>(mean));
  }

  [[nodiscard]] float* means() const { return statistics_.data<float>(); }
  [[nodiscard]] float* variances() const { return means() + args_.tiling.meanVarSize; }

 private:
  /// Unlike the operator, the routine scales each term before it sums them.
  template <class Term>
  float average(const float* row, const Term& term) const {
    float* terms = areas_.data<float>() + args_.tiling.oneTmpSize + norm::kWidestVector;
    const float scale = args_.tiling.lastDimValueBack;
    std::transform(row, row + columns_, terms, [&](float value) { return term(value) * scale; });
    return simd::sum(terms, columns_);
  }

  const DeepNormBlockArgs& args_;
  DType dtype_;
  norm::ForwardKernels kernels_;
  float alpha_;
  float epsilon_;
  std::int64_t columns_;
  sim::OutTile y_;
  Scratch statistics_;  ///< Means, variances and their reciprocal roots, unrounded.
  Scratch areas_;       ///< A round's z, then one row of terms.
};

}  // namespace

void run_rounds(const DeepNormBlockArgs& args, const DeepNormBlockOutputs& outputs) {
  const DeepNormTiling& record = args.tiling;
  const Rounds rounds(args, outputs.y);
  for (std::int64_t round = 0; round < record.loopRound; ++round) {
    rounds.run({round * record.meanVarRoundSize, record.meanVarRoundSize});
  }
  rounds.run({record.meanVarTailPos, record.meanVarTailSize});
  simd::narrow(rounds.means(), args.x.dtype(), outputs.mean.data(), record.meanVarSize);
  simd::narrow(rounds.variances(), args.x.dtype(), outputs.variance.data(), record.meanVarSize);
}

}  // namespace npuref::ops::deep_norm_block
