#include <npuref/sim/report.hpp>

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace npuref::sim {
namespace {

double compute_ratio(std::int64_t part, std::int64_t total) {
  return total == 0 ? 0 : static_cast<double>(part) / static_cast<double>(total);
}

/// Adjacent cores with equal usage share a line.
std::string format_core_table(const std::vector<CoreUsage>& cores) {
  const auto format_line = [](const auto&... cells) {
    return fmt::format("{:<10}{:>10}{:>15}{:>15}{:>15}\n", cells...);
  };
  std::string text = format_line("cores", "tiles", "bytes read", "bytes written", "UB peak");
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    const CoreUsage& usage = cores[first];
    while (last + 1 < cores.size() && cores[last + 1] == usage) ++last;
    text += format_line(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last),
                        usage.tiles, usage.read_bytes, usage.written_bytes, usage.ub_peak_bytes);
  }
  return text;
}

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_fault(const Finding& finding) { return severity_of(finding.kind) == Severity::fault; }

}  // namespace

std::string_view to_string(FindingKind kind) {
  return detail::kFindingKinds.at(static_cast<std::size_t>(kind)).name;
}

std::string_view to_string(ExecutionMode mode) {
  return std::array{"simulate", "direct", "dry_run"}.at(static_cast<std::size_t>(mode));
}

std::string_view to_string(Severity severity) {
  return severity == Severity::fault ? "fault" : "warning";
}

double Traffic::padding_share() const { return compute_ratio(padding_bytes, moved_bytes); }
double Traffic::reread_share() const { return compute_ratio(reread_bytes, moved_bytes); }

bool Report::has_fault() const { return std::ranges::any_of(findings, is_fault); }

bool Report::has(FindingKind kind) const {
  return std::ranges::count(findings, kind, &Finding::kind) != 0;
}

double Report::load_imbalance() const {
  std::int64_t max_bytes = 0;
  std::int64_t total = 0;
  for (const CoreUsage& core : cores) {
    max_bytes = std::max(max_bytes, core.read_bytes + core.written_bytes);
    total += core.read_bytes + core.written_bytes;
  }
  return total == 0 ? 1 : compute_ratio(max_bytes * std::ssize(cores), total);
}

std::string to_text(const Report& report) {
  std::string text;
  if (!report.cores.empty()) {
    text += format_core_table(report.cores);
    text += fmt::format(
        "load imbalance: the busiest core moves {:.2f} times the mean\n"
        "{} bytes moved: {:.1f} % padding, {:.1f} % read before\n",
        report.load_imbalance(), report.traffic.moved_bytes, 100 * report.traffic.padding_share(),
        100 * report.traffic.reread_share());
  }
  for (const FieldDifference& difference : report.differences) {
    text += fmt::format("differs: {} is {}; the planner gives {}\n", difference.field,
                        difference.given, difference.planned);
  }
  for (const Finding& finding : report.findings) {
    text +=
        fmt::format("{} {}: {}{}\n", to_string(severity_of(finding.kind)), to_string(finding.kind),
                    finding.message,
                    finding.occurrences > 1 ? fmt::format(" ({} times)", finding.occurrences) : "");
  }
  const std::int64_t fault_count = std::ranges::count_if(report.findings, is_fault);
  return text + fmt::format("{}, {}\n", format_count(fault_count, "fault"),
                            format_count(std::ssize(report.findings) - fault_count, "warning"));
}

}  // namespace npuref::sim
