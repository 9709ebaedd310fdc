#include "tiling/simulation.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fail.hpp"
#include "sim/sanitizer/findings.hpp"
#include "tiling/launch_values.hpp"

namespace npuref {
namespace {

bool is_missing(const Tiling& tiling, std::string_view field) {
  const LaunchValue* value = find_launch_value(field);
  return value != nullptr && tiling.*value->member == Tiling::kNotGiven;
}

std::string format_value(const Tiling& tiling, std::string_view field) {
  const LaunchValue* value = find_launch_value(field);
  return value != nullptr ? std::to_string(tiling.*value->member) : tiling.text(field);
}

}  // namespace

std::int64_t TilingDataValidator::get_value(std::string_view field) const {
  const LaunchValue* value = find_launch_value(field);
  return value != nullptr ? tiling_->*value->member : tiling_->get(field);
}

bool TilingDataValidator::expect_equal(std::string_view field, std::int64_t implied,
                                       std::string_view source) {
  if (is_missing(*tiling_, field) || get_value(field) == implied) return true;
  std::string implied_text = std::to_string(implied);
  if (tiling_->has_field(field) && tiling_->field(field).has_f32_bits) {
    implied_text = fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(implied)));
  }
  report_error(field, fmt::format("{} is {}, but should be {} given {}", field,
                                  format_value(*tiling_, field), implied_text, source));
  return false;
}

std::int64_t TilingDataValidator::get_bounded(std::string_view field, std::int64_t low,
                                              std::int64_t high) {
  const std::int64_t value = get_value(field);
  if (value >= low && value <= high) return value;
  reject_field(field, fmt::format("{} is {}, but must be from {} to {}", field,
                                  format_value(*tiling_, field), low, high));
  return std::max(low, std::min(value, high));
}

void TilingDataValidator::report_error(std::string_view field, std::string message) {
  // One incorrect field is one bug, however many relations it breaks.
  for (sim::Finding& finding : findings_) {
    if (finding.kind == sim::FindingKind::bad_record && finding.tensor == field) {
      ++finding.occurrences;
      return;
    }
  }
  sim::ByteRange bytes;
  if (tiling_->has_field(field)) {
    const FieldInfo& info = tiling_->field(field);
    bytes.begin = static_cast<std::int64_t>(info.offset_bytes);
    bytes.end = bytes.begin + size_bytes(info.type);
  }
  findings_.push_back(
      sim::make_finding(sim::FindingKind::bad_record, {field, bytes}, std::move(message)));
}

void TilingDataValidator::reject_field(std::string_view field, std::string message) {
  report_error(field, std::move(message));
  is_executable_ = false;
}

void TilingDataValidator::require_executable() const {
  if (is_executable_) return;
  fail("the tiling data is not executable: {}; correct it, or leave it out",
       std::ranges::find(findings_, sim::FindingKind::bad_record, &sim::Finding::kind)->message);
}

void Simulation::report_vendor_hazard(std::string_view tensor, std::string message) {
  findings_.push_back(
      sim::make_finding(sim::FindingKind::vendor_hazard, {tensor}, std::move(message)));
}

sim::Launch* Simulation::start_launch(std::int64_t implied_block_dim, sim::LaunchOptions options) {
  if (!is_executable()) return nullptr;
  if (is_dry_run_) options.mode = sim::ExecutionMode::dry_run;
  const std::int64_t block_dim =
      tiling().block_dim == Tiling::kNotGiven ? implied_block_dim : tiling().block_dim;
  if (block_dim < 1 || block_dim > platform_->cores) {
    reject_field("block_dim",
                 fmt::format("block_dim is {}, but must be from 1 to the {} cores of {}", block_dim,
                             platform_->cores, platform_->name));
    return nullptr;
  }
  return &launch_.emplace(*platform_, block_dim, options);
}

sim::Report Simulation::finish() {
  sim::Report report = launch_ ? launch_->finish() : sim::Report{};
  if (is_dry_run_) report.mode = sim::ExecutionMode::dry_run;
  report.findings.insert(report.findings.begin(), findings_.begin(), findings_.end());
  sim::sort_by_severity(report.findings);
  return report;
}

}  // namespace npuref
