#include "oracle/rules/accumulator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

namespace npuref::rules {

void ExactSum::add(double term) {
  if (term == 0) return;
  const auto bits = std::bit_cast<std::uint64_t>(term);
  // The term is significand * 2^(exponent - 1074).
  const std::uint64_t exponent = std::max<std::uint64_t>(bits >> 52U, 1) - 1;
  const std::uint64_t significand = bits - (exponent << 52U);
  if (std::isfinite(term)) {
    bins_.at(exponent / kExponentsPerBin) += Wide{significand} << (exponent % kExponentsPerBin);
  } else {
    overflowed_ = true;
  }
}

void ExactSum::merge(const ExactSum& other) {
  std::ranges::transform(bins_, other.bins_, bins_.begin(), std::plus());
  overflowed_ |= other.overflowed_;
}

double ExactSum::get_value() const {
  if (overflowed_) return std::numeric_limits<double>::infinity();
  double sum = 0;
  int exponent = -1074;
  for (const Wide bin : bins_) {
    if (bin != 0) sum += std::ldexp(static_cast<double>(bin), exponent);
    exponent += kExponentsPerBin;
  }
  return sum;
}

void BadElements::keep(const BadElement& element) {
  const auto rank = [](const BadElement& each) { return std::pair(-each.severity, each.index); };
  worst_.insert(std::ranges::upper_bound(worst_, rank(element), {}, rank), element);
  if (worst_.size() > kKept) worst_.pop_back();
}

void BadElements::merge(const BadElements& other) {
  count_ += other.count_;
  for (const BadElement& element : other.worst_) keep(element);
}

}  // namespace npuref::rules
