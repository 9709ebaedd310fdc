#include "oracle/tensor_comparator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "core/fail.hpp"
#include "operator/validation.hpp"
#include "oracle/rules/selection.hpp"
#include "simd/elements.hpp"

namespace npuref {
namespace {

/// Small enough that a chunk's few arrays stay in the first-level cache.
constexpr std::int64_t kChunkSize = 1024;
using Doubles = std::array<double, kChunkSize>;
using Bytes = std::array<std::byte, kChunkSize * sizeof(double)>;

std::vector<std::int64_t> squeeze_extents(const Shape& shape) {
  std::vector<std::int64_t> extents(shape.extents().begin(), shape.extents().end());
  std::erase(extents, 1);
  return extents;
}

const double* widen_elements(DType dtype, const std::byte* bytes, std::int64_t count,
                             Doubles& buffer) {
  read_elements(dtype, bytes, buffer.data(), count);
  return buffer.data();
}

/// `got`, with the golden's bits wherever the specification leaves them open.
const std::byte* mask_undefined_bits(const rules::Sample& sample, const std::byte* defined_bits,
                                     std::int64_t bytes, Bytes& buffer) {
  for (std::int64_t index = 0; index < bytes; ++index) {
    buffer[index] = (sample.got_bytes[index] & defined_bits[index]) |
                    (sample.stored_bytes[index] & ~defined_bits[index]);
  }
  return buffer.data();
}

void warn_of_tolerated_mismatches(const OutputVerdict& output, std::vector<std::string>& warnings) {
  for (const RuleVerdict& rule : output.rules) {
    if (!rule.required || !rule.passed || rule.mismatches == 0) continue;
    warnings.push_back(fmt::format(
        "{}: {} forgave {} of {} elements; the worst is {} where {} is expected", output.name,
        to_string(rule.rule), rule.mismatches, output.spec.shape.elements(),
        rule.worst.front().got_text, rule.worst.front().expected_text));
  }
}

/// Orders the results of rules and outputs: a failure takes precedence, then inconclusive.
template <class Part>
int get_precedence(const Part& part) {
  if (part.passed) return 0;
  return part.inconclusive ? 1 : 2;
}

}  // namespace

TensorView conformed(std::string_view name, const TensorView& tensor, const Shape& expected) {
  if (!tensor.present()) fail("{} is not a tensor; supply one, or leave it out", name);
  const bool same_count = tensor.elements() == expected.elements();
  if (!same_count ||
      (tensor.shape().rank() > 1 && squeeze_extents(tensor.shape()) != squeeze_extents(expected))) {
    fail("{} has shape {}, but must be {}, or that flattened; {}", name, to_string(tensor.shape()),
         to_string(expected), same_count ? "transpose or reshape it" : "give the whole tensor");
  }
  require_addressable(name, tensor);
  return {tensor.data(), tensor.dtype(), expected};
}

TensorView conformed_baseline(std::string_view name, const TensorView& baseline,
                              const TensorSpec& expected) {
  const std::string role = fmt::format("the baseline of {}", name);
  const TensorView shaped = conformed(role, baseline, expected.shape);
  require_spec(role, shaped.spec(), expected, "to be of the same precision");
  return shaped;
}

void update_results(Verdict& verdict) {
  for (OutputVerdict& output : verdict.outputs) {
    const RuleVerdict& decisive = *std::ranges::max_element(
        output.rules, {},
        [](const RuleVerdict& rule) { return rule.required ? get_precedence(rule) : 0; });
    output.passed = decisive.passed;
    output.inconclusive = decisive.inconclusive;
    output.mismatches = decisive.mismatches;
    output.worst = decisive.worst;
  }
  const OutputVerdict& decisive =
      *std::ranges::max_element(verdict.outputs, {}, get_precedence<OutputVerdict>);
  verdict.passed = decisive.passed;
  verdict.inconclusive = decisive.inconclusive;
}

TensorComparator::TensorComparator(CheckedOutput output, const RuleOptions& options)
    : output_(std::move(output)), options_(&options) {
  const DType dtype = output_.got.dtype();
  const bool is_rejected =
      output_.shape_error || (output_.is_operator_output && dtype != output_.golden_dtype);
  for (const Rule rule : rules::applied(options)) {
    if (rule == Rule::quant && dtype != DType::i8 && dtype != DType::u8) {
      if (!std::ranges::contains(options.required, rule)) continue;
      fail("rule quant is for i8 and u8, but {} is {}; choose another rule, or give an atol",
           output_.name, to_string(dtype));
    }
    auto comparator =
        is_rejected ? nullptr
                    : rules::make_comparator({.rule = rule,
                                              .got = output_.got.spec(),
                                              .golden_dtype = output_.golden_dtype,
                                              .options = &options,
                                              .has_derived_bounds = output_.is_operator_output,
                                              .is_complex = output_.is_complex,
                                              .is_index = output_.is_index});
    if (comparator && rules::needs_baseline(rule) && is_real_float(dtype) &&
        !output_.baseline.present()) {
      if (std::ranges::count(options.required, rule) == 0) continue;
      fail("rule {} measures errors against those of a second implementation; give a baseline",
           to_string(rule));
    }
    has_named_rule_ |= comparator && rule != Rule::bound;
    entries_.push_back({rule, std::move(comparator)});
  }
}

void TensorComparator::add(const ReferenceBlock& block) {
  if (std::ranges::none_of(entries_,
                           [](const Entry& entry) { return entry.comparator != nullptr; })) {
    return;
  }
  if (!has_compared_element_ && has_comparable_element(block)) has_compared_element_ = true;
  for (std::int64_t offset = 0; offset < block.count; offset += kChunkSize) {
    add_chunk(block, offset, std::min(kChunkSize, block.count - offset));
  }
}

bool TensorComparator::has_comparable_element(const ReferenceBlock& block) const {
  if (block.defined_bits != nullptr) {
    const std::span bits(block.defined_bits, block.count * size_bytes(output_.golden_dtype));
    return std::ranges::any_of(bits, [](std::byte each) { return each != std::byte{0}; });
  }
  if (output_.is_operator_output || block.values == nullptr) return block.count > 0;
  return !std::ranges::all_of(std::span(block.values, block.count),
                              [](double value) { return std::isnan(value); });
}

void TensorComparator::add_chunk(const ReferenceBlock& block, std::int64_t offset,
                                 std::int64_t count) {
  alignas(64) struct {
    Doubles got, stored, baseline;
    Bytes got_bytes, stored_bytes;
  } buffers;
  const DType dtype = output_.got.dtype();
  const DType golden_dtype = output_.golden_dtype;
  const std::int64_t first_byte = (block.first + offset) * size_bytes(dtype);
  const std::int64_t golden_byte = offset * size_bytes(golden_dtype);
  rules::Sample sample{.first = block.first + offset,
                       .count = count,
                       .golden = block.values != nullptr ? block.values + offset : nullptr,
                       .bounds = block.bounds != nullptr ? block.bounds + offset : nullptr,
                       .got_bytes = output_.got.data() + first_byte,
                       .computed_nans = block.computed_nans || block.bytes == nullptr,
                       .uncancelled_magnitude = block.uncancelled_magnitude};
  if (block.bytes != nullptr) {
    sample.stored_bytes = block.bytes + golden_byte;
  } else if (has_named_rule_ || sample.bounds == nullptr) {
    write_elements(sample.golden, golden_dtype, buffers.stored_bytes.data(), count);
    sample.stored_bytes = buffers.stored_bytes.data();
  }
  if (block.defined_bits != nullptr) {
    sample.got_bytes = mask_undefined_bits(sample, block.defined_bits + golden_byte,
                                           count * size_bytes(dtype), buffers.got_bytes);
  }
  const bool by_value = is_real_float(dtype);
  if (by_value && (has_named_rule_ || sample.bounds != nullptr)) {
    sample.got = widen_elements(dtype, sample.got_bytes, count, buffers.got);
  }
  if (by_value && has_named_rule_) {
    sample.stored = widen_elements(golden_dtype, sample.stored_bytes, count, buffers.stored);
    if (sample.golden == nullptr) sample.golden = sample.stored;
    if (output_.baseline.present()) {
      sample.baseline =
          widen_elements(dtype, output_.baseline.data() + first_byte, count, buffers.baseline);
    }
  }
  for (const Entry& entry : entries_) {
    if (entry.comparator) entry.comparator->add(sample);
  }
}

Diagnosis TensorComparator::diagnose_spec() const {
  if (output_.shape_error) {
    return {.cause = Cause::wrong_shape, .output = output_.name, .message = *output_.shape_error};
  }
  return {.cause = Cause::wrong_dtype,
          .output = output_.name,
          .message = fmt::format("its dtype is {}, but must be {}; correct the kernel's last cast, "
                                 "or how the tensor was saved",
                                 to_string(output_.got.dtype()), to_string(output_.golden_dtype))};
}

void TensorComparator::report(Verdict& verdict, bool has_other_compared_output) const {
  OutputVerdict output{.name = output_.name, .spec = output_.got.spec()};
  const bool is_vacuous =
      output_.got.elements() > 0 && !has_compared_element_ && !has_other_compared_output;
  bool is_spec_rejected = false;
  for (const Entry& entry : entries_) {
    RuleVerdict rule{.rule = entry.rule,
                     .passed = false,
                     .mismatches = std::max<std::int64_t>(output_.got.elements(), 1)};
    if (entry.comparator) {
      rule = entry.comparator->verdict();
    } else {
      const std::string message = diagnose_spec().message;
      rule.note = message.substr(0, message.find(';'));
    }
    rule.required = std::ranges::count(options_->required, entry.rule) != 0;
    is_spec_rejected |= rule.required && !entry.comparator;
    if (is_vacuous && rule.passed) {
      rules::set_inconclusive(
          rule, output_.is_operator_output
                    ? "no element was compared, since all are undefined for these inputs; check "
                      "another output too"
                    : "no element was compared, since the golden is NaN throughout; use inputs "
                      "that give finite results");
    }
    output.rules.push_back(std::move(rule));
  }
  if (is_spec_rejected) verdict.diagnosis.push_back(diagnose_spec());
  warn_of_tolerated_mismatches(output, verdict.warnings);
  verdict.outputs.push_back(std::move(output));
  update_results(verdict);
}

}  // namespace npuref
