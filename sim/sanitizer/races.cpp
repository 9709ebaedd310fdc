#include "sim/sanitizer/races.hpp"

#include <array>
#include <utility>

#include "core/interruption.hpp"

namespace npuref::sim {
namespace {

using enum AccessKind;

bool are_conflicting(AccessKind a, AccessKind b) {
  if (a == write_back || b == write_back) return a != read && b != read;
  return a != b || a == write;
}

/// It is symmetric in `a` and `b`, so that a race folds whichever core comes first.
std::string_view get_race_rule(AccessKind a, AccessKind b) {
  if (a == write_back || b == write_back) return "scalar stores reach GM as whole 64-byte lines";
  if (a == read || b == read) return "no barrier lies between the write and the read";
  if (a == b) return "either value may be left";
  return "no barrier lies between the two kinds of update";
}

std::string_view get_verb(AccessKind kind) {
  constexpr std::array kVerbs = {"reads", "writes", "adds to", "takes the maximum into",
                                 "writes back"};
  return kVerbs[std::to_underlying(kind)];
}

}  // namespace

AccessSite find_first_access(std::span<const CoreAccessLog> logs, AccessKind kind,
                             std::int64_t offset) {
  AccessSite site;
  for (const CoreAccessLog& log : logs) {
    log.footprint[kind].for_each_sequence([&](const AccessSequence& sequence) {
      sequence.for_each_access([&](const Region& region, std::int64_t tile_index) {
        const std::int64_t shift = offset - region.offset_bytes;
        if (site.core_index == Finding::kNone && shift >= 0 && offset < region.get_extent().end &&
            (region.is_contiguous() || shift % region.pitch_bytes < region.row_bytes)) {
          site = {log.core_index, tile_index};
        }
      });
    });
    if (site.core_index != Finding::kNone) break;
  }
  return site;
}

void report_races(std::string_view tensor, ByteSetLayout layout,
                  std::span<const CoreAccessLog> logs, FindingLog& findings) {
  std::array<ByteSet, kGmAccessKinds.size()> earlier_sets;
  for (ByteSet& set : earlier_sets) set = ByteSet(layout);
  const auto compare = [&](const CoreAccessLog& log, AccessKind kind, AccessKind earlier_kind) {
    const ByteSet& earlier = earlier_sets[std::to_underlying(earlier_kind)];
    if (earlier.count() == 0 || !are_conflicting(kind, earlier_kind)) return;
    const std::string_view rule = get_race_rule(kind, earlier_kind);
    const auto check_region = [&](const Region& region, std::int64_t tile_index) {
      const NamedByteRange overlap{tensor, earlier.find_first_run(region, true)};
      const AccessSite site{log.core_index, tile_index};
      if (overlap.bytes.empty() || findings.count_repeat(rule, site, tensor)) return;
      const AccessSite other = find_first_access(logs, earlier_kind, overlap.bytes.begin);
      Finding race = make_finding(
          FindingKind::race, overlap,
          fmt::format("{} {}, which {} {} in the same phase; {}", get_verb(kind),
                      to_string(overlap), to_string(other), get_verb(earlier_kind), rule));
      race.other_core = other.core_index;
      findings.add(rule, site, std::move(race));
    };
    log.footprint[kind].for_each_sequence([&](const AccessSequence& sequence) {
      const std::optional<Region> merged = sequence.count > 1 ? sequence.merge() : std::nullopt;
      if (merged && earlier.find_first_run(*merged, true).empty()) return;
      sequence.for_each_access([&](const Region& region, std::int64_t tile_index) {
        // A dry run counts an occurrence for each copy, and a simulation for each burst.
        if (layout.is_symbolic) return check_region(region, tile_index);
        region.for_each_range(
            [&](ByteRange row) { check_region({row.begin, row.size()}, tile_index); });
      });
    });
  };
  for (const CoreAccessLog& log : logs) {
    poll_interruption();
    // A core cannot race with itself, so all its accesses are checked before any is inserted.
    for (const AccessKind kind : kGmAccessKinds) {
      for (const AccessKind earlier_kind : kGmAccessKinds) compare(log, kind, earlier_kind);
    }
    for (const AccessKind kind : kGmAccessKinds) {
      earlier_sets[std::to_underlying(kind)].insert(log.footprint[kind]);
    }
  }
}

}  // namespace npuref::sim
