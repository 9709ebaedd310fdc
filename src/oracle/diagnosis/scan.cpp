#include "oracle/diagnosis/scan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "operator/sum_bound.hpp"
#include "oracle/acceptance.hpp"
#include "simd/elements.hpp"

namespace npuref::diagnosis {
namespace {

constexpr std::int64_t kBatch = 1024;

std::uint64_t read_bits(const std::byte* bytes, DType dtype, std::int64_t index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes + index * size_bytes(dtype), size_bytes(dtype));
  return bits;
}

/// A complex element counts as its size.
double read_number(const std::byte* bytes, DType dtype, std::int64_t index) {
  if (dtype != DType::c64) return read_element(dtype, bytes, index);
  return std::abs(read_element(DType::f32, bytes, 2 * index)) +
         std::abs(read_element(DType::f32, bytes, 2 * index + 1));
}

/// To round in one direction is to move half a gap that way and round to nearest.
double shift_for_rounding(double value, Rounding rounding, const Acceptance& acceptance) {
  if (rounding == Rounding::nearest || !std::isfinite(value)) return value;
  const bool down = rounding == Rounding::down || (rounding == Rounding::toward_zero && value > 0);
  return down ? value - acceptance.get_half_ulp(value) : value + acceptance.get_half_ulp(value);
}

bool admits(const Acceptance& acceptance, Rounding rounding, double got, double value,
            double bound) {
  if (rounding == Rounding::nearest || !std::isfinite(value + bound)) {
    return acceptance.admits(got, value, bound);
  }
  // Gaps differ on the two sides of a power of two, so each end moves by its own.
  const double low = shift_for_rounding(value - bound, rounding, acceptance);
  const double high = shift_for_rounding(value + bound, rounding, acceptance);
  return acceptance.admits(got, (low + high) / 2, std::abs(high - low) / 2);
}

void find_out_of_bounds(const CheckedOutput& subject, const ReferenceBlock& batch,
                        Rounding rounding, bool requires_near,
                        std::vector<MismatchedElement>& mismatches) {
  const DType dtype = subject.got.dtype();
  const Acceptance acceptance(dtype);
  std::array<double, kBatch> got;
  read_elements(dtype, subject.got.data() + batch.first * size_bytes(dtype), got.data(),
                batch.count);
  std::optional<double> max_distance;
  const auto is_near = [&](double distance) {
    if (!requires_near || distance <= 0) return true;
    if (!max_distance) {
      UncancelledMagnitude magnitudes;
      for (const double value : std::span(batch.values, batch.count))
        magnitudes.add(std::abs(value));
      max_distance = kNearFraction * std::max(magnitudes.get_mean(), batch.uncancelled_magnitude);
    }
    return distance <= *max_distance;
  };
  const auto is_range_admitted = [&](std::int64_t first, std::int64_t count) {
    if (rounding != Rounding::nearest) return false;
    const auto sweep =
        acceptance.sweep(&got[first], batch.values + first, batch.bounds + first, count);
    return sweep.all_admitted && is_near(sweep.max_distance);
  };
  if (is_range_admitted(0, batch.count)) return;
  constexpr std::int64_t kStep = Acceptance::kRetrySize;
  for (std::int64_t at = 0; at < batch.count; ++at) {
    if (at % kStep == 0 && is_range_admitted(at, std::min(kStep, batch.count - at))) {
      at += kStep - 1;
      continue;
    }
    if (admits(acceptance, rounding, got[at], batch.values[at], batch.bounds[at]) &&
        (!requires_near || is_near(acceptance.get_distance(got[at], batch.values[at])))) {
      continue;
    }
    mismatches.push_back({.index = batch.first + at,
                          .got = got[at],
                          .expected = batch.values[at],
                          .tolerance = batch.bounds[at] + acceptance.get_half_ulp(got[at])});
  }
}

void find_unequal(const CheckedOutput& subject, const ReferenceBlock& batch,
                  std::vector<MismatchedElement>& mismatches) {
  const DType dtype = subject.got.dtype();
  const bool by_bits = dtype == subject.golden_dtype;
  const std::byte* got = subject.got.data() + batch.first * size_bytes(dtype);
  if (by_bits && std::memcmp(got, batch.bytes, batch.count * size_bytes(dtype)) == 0) return;
  for (std::int64_t at = 0; at < batch.count; ++at) {
    if (by_bits) {
      const std::uint64_t defined =
          batch.defined_bits != nullptr ? read_bits(batch.defined_bits, dtype, at) : ~0ULL;
      if (((read_bits(got, dtype, at) ^ read_bits(batch.bytes, dtype, at)) & defined) == 0)
        continue;
    }
    const MismatchedElement element{.index = batch.first + at,
                                    .got = read_number(got, dtype, at),
                                    .expected = read_number(batch.bytes, subject.golden_dtype, at)};
    if (!by_bits && element.got == element.expected) continue;
    if (batch.computed_nans && std::isnan(element.got) && std::isnan(element.expected)) continue;
    mismatches.push_back(element);
  }
}

ReferenceBlock slice_block(const ReferenceBlock& block, std::int64_t offset, DType dtype) {
  const auto moved = []<class T>(const T* start, std::int64_t step) {
    return start != nullptr ? start + step : nullptr;
  };
  return {.output = block.output,
          .first = block.first + offset,
          .count = std::min(kBatch, block.count - offset),
          .values = moved(block.values, offset),
          .bounds = moved(block.bounds, offset),
          .bytes = moved(block.bytes, offset * size_bytes(dtype)),
          .defined_bits = moved(block.defined_bits, offset * size_bytes(dtype)),
          .computed_nans = block.computed_nans,
          .uncancelled_magnitude = block.uncancelled_magnitude};
}

}  // namespace

void find_mismatches(const CheckedOutput& subject, const ReferenceBlock& block, Rounding rounding,
                     FunctionRef<void(std::span<const MismatchedElement>)> take,
                     bool requires_near) {
  std::vector<MismatchedElement> mismatches;
  for (std::int64_t offset = 0; offset < block.count; offset += kBatch) {
    const ReferenceBlock batch = slice_block(block, offset, subject.golden_dtype);
    mismatches.clear();
    if (batch.bounds != nullptr) {
      find_out_of_bounds(subject, batch, rounding, requires_near, mismatches);
    } else {
      find_unequal(subject, batch, mismatches);
    }
    if (!mismatches.empty()) take(mismatches);
  }
}

std::uint64_t get_element_bits(const TensorView& tensor, std::int64_t index) {
  return read_bits(tensor.data(), tensor.dtype(), index);
}

}  // namespace npuref::diagnosis
