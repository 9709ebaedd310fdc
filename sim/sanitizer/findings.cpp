#include "sim/sanitizer/findings.hpp"

#include <algorithm>
#include <utility>

namespace npuref::sim {

std::string to_string(const AccessSite& site) {
  return site.tile_index == Finding::kNone
             ? fmt::format("core {}", site.core_index)
             : fmt::format("core {} (tile {})", site.core_index, site.tile_index);
}

std::string to_string(const NamedByteRange& range) {
  return fmt::format("bytes [{}, {}) of {}", range.bytes.begin, range.bytes.end, range.name);
}

Finding make_finding(FindingKind kind, const NamedByteRange& range, std::string message) {
  return {.kind = kind,
          .tensor = std::string(range.name),
          .begin_byte = range.bytes.begin,
          .end_byte = range.bytes.end,
          .message = std::move(message)};
}

bool FindingLog::count_repeat(std::string_view rule, const AccessSite& site,
                              std::string_view tensor, std::int64_t count) {
  for (Entry& entry : entries_) {
    if (entry.rule == rule && entry.finding.tensor == tensor &&
        entry.source_location == site.source_location) {
      entry.finding.occurrences += count;
      return true;
    }
  }
  return false;
}

void FindingLog::add(std::string_view rule, const AccessSite& site, Finding finding) {
  if (count_repeat(rule, site, finding.tensor, finding.occurrences)) return;
  if (site.core_index != Finding::kNone) {
    finding.core = site.core_index;
    finding.tile = site.tile_index;
    finding.message = fmt::format("{} {}", to_string(site), finding.message);
  }
  entries_.emplace_back(std::move(finding), rule, site.source_location);
}

void FindingLog::merge(FindingLog& other) {
  for (Entry& entry : other.entries_) {
    add(entry.rule, {.source_location = entry.source_location}, std::move(entry.finding));
  }
  other.entries_.clear();
}

std::vector<Finding> FindingLog::get_sorted_findings() const {
  std::vector<Finding> findings(entries_.size());
  std::ranges::transform(entries_, findings.begin(), &Entry::finding);
  sort_by_severity(findings);
  return findings;
}

void sort_by_severity(std::vector<Finding>& findings) {
  std::ranges::stable_partition(findings, [](const Finding& finding) {
    return severity_of(finding.kind) == Severity::fault;
  });
}

}  // namespace npuref::sim
