#include "oracle/diagnosis/mismatch_statistics.hpp"

#include <cmath>
#include <iterator>

#include "oracle/acceptance.hpp"
#include "oracle/diagnosis/error_map.hpp"

namespace npuref::diagnosis {
namespace {

/// One to one, and it spreads evenly spaced numbers evenly (Fibonacci hashing).
std::uint64_t hash_index(std::int64_t begin) {
  return static_cast<std::uint64_t>(begin) * 0x9E3779B97F4A7C15ULL;
}

/// Takes the elements of [begin, end) off the front of `mismatches`; the first is one of them.
MismatchRange take_range(std::span<const MismatchedElement>& mismatches, std::int64_t begin,
                         std::int64_t end) {
  const auto past = std::ranges::lower_bound(mismatches, end, {}, &MismatchedElement::index);
  const MismatchRange range{.begin = begin,
                            .end = end,
                            .first_mismatch_index = mismatches.front().index,
                            .last_mismatch_index = std::prev(past)->index,
                            .mismatch_count = past - mismatches.begin()};
  mismatches = mismatches.subspan(range.mismatch_count);
  return range;
}

void intersect_intervals(const MismatchedElement& each, Contents& contents) {
  constexpr IntervalIntersection kNone{.low = 1, .high = -1};
  const double error = each.got - each.expected;
  if (!std::isfinite(error)) {
    contents.expected = contents.offset = contents.factor = kNone;
    return;
  }
  contents.expected.intersect({each.expected, each.expected});
  contents.offset.intersect({error - each.tolerance, error + each.tolerance});
  const double factor = each.got / each.expected;
  const double slack = std::max(std::abs(factor), 1.0) * each.tolerance / std::abs(each.expected);
  contents.factor.intersect(
      std::isfinite(factor + slack) ? IntervalIntersection{factor - slack, factor + slack} : kNone);
}

/// Whether a number has no more digits than f16, which has more than bf16, give or take one
/// division in f32.
bool has_few_digits(double value) {
  int exponent = 0;
  const double digits = std::frexp(value, &exponent) * 0x1p11;
  return std::abs(digits - std::nearbyint(digits)) <= 0x1p-12;
}

}  // namespace

void MismatchRanges::add(const MismatchRange& part) {
  const std::uint64_t key = hash_index(part.begin);
  if (ranges_.size() == kMaxRangeCount && key > ranges_.rbegin()->first) return;
  const auto [entry, is_new] = ranges_.try_emplace(key, part);
  if (is_new) {
    if (ranges_.size() > kMaxRangeCount) ranges_.erase(std::prev(ranges_.end()));
    return;
  }
  MismatchRange& full_range = entry->second;
  full_range.first_mismatch_index =
      std::min(full_range.first_mismatch_index, part.first_mismatch_index);
  full_range.last_mismatch_index =
      std::max(full_range.last_mismatch_index, part.last_mismatch_index);
  full_range.mismatch_count += part.mismatch_count;
}

std::vector<MismatchRange> MismatchRanges::sample() const {
  std::vector<MismatchRange> ranges;
  ranges.reserve(ranges_.size());
  for (const auto& [key, range] : ranges_) ranges.push_back(range);
  std::ranges::sort(ranges, {}, &MismatchRange::begin);
  return ranges;
}

void Contents::merge(const Contents& other) {
  mismatch_count += other.mismatch_count;
  non_finite += other.non_finite;
  made_finite += other.made_finite;
  should_be_zero += other.should_be_zero;
  too_high += other.too_high;
  near += other.near;
  stale += other.stale;
  narrow += other.narrow;
  narrowed += other.narrowed;
  min_bits = std::min(min_bits, other.min_bits);
  max_bits = std::max(max_bits, other.max_bits);
  expected.intersect(other.expected);
  offset.intersect(other.offset);
  factor.intersect(other.factor);
}

std::int64_t get_row_length(const Shape& shape) {
  return shape.rank() > 0 ? std::max<std::int64_t>(shape[shape.rank() - 1], 1) : 1;
}

std::int64_t MismatchStatistics::count_affected_rows() const {
  const std::vector<MismatchRange> sample = row_ranges.sample();
  double sampled = 0;
  for (const MismatchRange& row : sample) sampled += static_cast<double>(row.mismatch_count);
  if (sampled == 0) return 0;
  const double affected_row_count =
      static_cast<double>(sample.size()) * static_cast<double>(contents.mismatch_count) / sampled;
  return std::min<std::int64_t>(std::llround(affected_row_count), rows);
}

MismatchCollector::MismatchCollector(const CheckedOutput& subject, const Locator& locator,
                                     std::int64_t longest_row)
    : locator_(&locator),
      longest_row_(longest_row),
      statistics_{.subject = &subject, .has_plan = static_cast<bool>(locator)} {
  const Shape& shape = subject.got.shape();
  statistics_.row_elements = get_row_length(shape);
  statistics_.rows = shape.elements() / statistics_.row_elements;
  statistics_.map = make_empty_map(statistics_.rows, statistics_.row_elements);
}

void MismatchCollector::add(const ReferenceBlock& block) {
  find_mismatches(*statistics_.subject, block, Rounding::nearest,
                  [&](std::span<const MismatchedElement> mismatches) {
                    const Contents contents = summarize_contents(mismatches);
                    const std::scoped_lock lock(mutex_);
                    statistics_.contents.merge(contents);
                    statistics_.first_mismatch_index =
                        std::min(statistics_.first_mismatch_index, mismatches.front().index);
                    add_rows(mismatches);
                    if (statistics_.has_plan) add_locations(mismatches);
                  });
}

Contents MismatchCollector::summarize_contents(
    std::span<const MismatchedElement> mismatches) const {
  const TensorView& got = statistics_.subject->got;
  const Acceptance acceptance(is_float(got.dtype()) ? got.dtype() : DType::f64);
  Contents contents{.mismatch_count = std::ssize(mismatches)};
  const auto count = [](std::int64_t& counter, bool holds) { counter += holds ? 1 : 0; };
  const bool is_wide = got.dtype() == DType::f32 || got.dtype() == DType::f64;
  const auto is_narrow = [&](double value) {
    return has_few_digits(value) || (statistics_.row_elements == 1 &&
                                     has_few_digits(value * static_cast<double>(longest_row_)));
  };
  for (const MismatchedElement& each : mismatches) {
    const std::uint64_t bits = get_element_bits(got, each.index);
    const std::int64_t above = each.index - statistics_.row_elements;
    const double step = 2 * acceptance.get_half_ulp(each.expected);
    count(contents.non_finite, !std::isfinite(each.got) && std::isfinite(each.expected));
    count(contents.made_finite, std::isfinite(each.got) && !std::isfinite(each.expected));
    count(contents.should_be_zero, each.expected == 0);
    count(contents.too_high, each.got > each.expected);
    count(contents.near,
          each.tolerance > 0 && std::abs(each.got - each.expected) <= each.tolerance + step);
    count(contents.stale, bits != 0 && above >= 0 && bits == get_element_bits(got, above));
    // One element that is not narrow settles the matter.
    if (is_wide && contents.narrow == &each - mismatches.data() && is_narrow(each.got)) {
      ++contents.narrow;
      count(contents.narrowed, each.got != 0 && !is_narrow(each.expected));
    }
    contents.min_bits = std::min(contents.min_bits, bits);
    contents.max_bits = std::max(contents.max_bits, bits);
    intersect_intervals(each, contents);
  }
  return contents;
}

void MismatchCollector::add_rows(std::span<const MismatchedElement> mismatches) {
  ErrorMap& map = statistics_.map;
  while (!mismatches.empty()) {
    const std::int64_t row = mismatches.front().index / statistics_.row_elements;
    const std::int64_t begin = row * statistics_.row_elements;
    auto in_row = mismatches;
    const MismatchRange range = take_range(mismatches, begin, begin + statistics_.row_elements);
    statistics_.row_ranges.add(range);
    for (in_row = in_row.first(range.mismatch_count); !in_row.empty();) {
      const std::int64_t cell = (in_row.front().index - begin) / map.cell_columns;
      map.wrong[row / map.cell_rows * map.cells_across() + cell] +=
          take_range(in_row, begin, begin + (cell + 1) * map.cell_columns).mismatch_count;
    }
  }
}

void MismatchCollector::add_locations(std::span<const MismatchedElement> mismatches) {
  while (!mismatches.empty()) {
    const std::int64_t index = mismatches.front().index;
    const ElementLocation location = (*locator_)(statistics_.subject->output, index);
    const bool in_burst = location.burst_begin <= index && index < location.burst_end;
    const std::int64_t row_begin = index - index % statistics_.row_elements;
    MismatchRange range =
        in_burst ? take_range(mismatches, location.burst_begin, location.burst_end)
                 : take_range(mismatches, row_begin, row_begin + statistics_.row_elements);
    statistics_.burst_ranges.add(range);
    if (location.core == ElementLocation::kShared) {
      statistics_.shared += range.mismatch_count;
      continue;
    }
    statistics_.cores.insert(location.core);
    range.begin = range.end = location.core_begin;
    statistics_.core_ranges.add(range);
  }
}

}  // namespace npuref::diagnosis
