#include "sim/sanitizer/tensor_shadow.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace npuref::sim {

TensorShadow::TensorShadow(ByteSetLayout layout, TensorRole role, bool is_defined)
    : layout_(layout), role_(role), defined_(layout), read_(layout), stored_(layout) {
  if (is_defined) defined_.insert(Region{0, layout.size_bytes});
}

void TensorShadow::merge_access_log(Footprint& footprint) {
  using enum AccessKind;
  read_.insert(footprint[read]);
  if (role_ == TensorRole::input) return;
  for (const AccessKind kind : kGmAccessKinds) {
    AccessLog& log = footprint[kind];
    if (log.empty()) continue;
    if (kind != read && kind != write_back) stored_.insert(log);
    if (kind == write) written_bytes_ += log.count_bytes();
    kind_mask_ |= 1U << std::to_underlying(kind);
    log.shrink_to_fit();
  }
}

void TensorShadow::store_access_log(std::int64_t core_index, Footprint&& footprint) {
  const auto is_unused = [&](AccessKind kind) { return footprint[kind].empty(); };
  if (role_ == TensorRole::input || std::ranges::all_of(kGmAccessKinds, is_unused)) return;
  constexpr std::size_t kTypicalCoreCount = 48;
  logs_.reserve(kTypicalCoreCount);
  logs_.emplace_back(core_index, std::move(footprint));
}

bool TensorShadow::was_read() const {
  using enum AccessKind;
  return std::ranges::any_of(std::array{read, add, max}, [&](AccessKind kind) {
    return (kind_mask_ & (1U << std::to_underlying(kind))) != 0;
  });
}

void TensorShadow::finish_phase(std::string_view name, FindingLog& findings) {
  // Accesses of a single kind race only if they write a byte twice.
  const bool has_several_kinds = std::popcount(kind_mask_.exchange(0)) > 1;
  if (written_bytes_.exchange(0) > stored_.count() || has_several_kinds) {
    report_races(name, layout_, std::span(logs_).subspan(first_log_index_), findings);
  }
  if (!defined_.full()) stored_.insert_into(defined_);
  stored_.clear();
  // Logs of earlier phases serve only to name the write that precedes an unwritten byte.
  if (role_ != TensorRole::output || defined_.full()) logs_.clear();
  first_log_index_ = logs_.size();
}

void TensorShadow::report_unwritten(std::string_view name, FindingLog& findings) const {
  if (role_ != TensorRole::output || defined_.full()) return;
  const NamedByteRange gap{name, defined_.find_first_run({0, layout_.size_bytes}, false)};
  const AccessSite site = find_first_access(logs_, AccessKind::write, gap.bytes.begin - 1);
  Finding finding = make_finding(
      FindingKind::unwritten_output, gap,
      fmt::format("{} {}; {} of its {} bytes are never written",
                  site.core_index == Finding::kNone ? "no core writes" : "stops short of",
                  to_string(gap), layout_.size_bytes - defined_.count(), layout_.size_bytes));
  finding.occurrences = defined_.count_gaps();
  findings.add("unwritten", site, std::move(finding));
}

}  // namespace npuref::sim
