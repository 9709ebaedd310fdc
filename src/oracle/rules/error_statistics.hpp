#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "oracle/rules/accumulator.hpp"

namespace npuref::rules {

/// What the vendor divides an error by to make it relative.
[[nodiscard]] inline double relative_scale(double golden) { return std::abs(golden) + 1e-7; }

/// The vendor's three measures of error, over whichever finite elements a rule admits.
class ErrorStatistics {
 public:
  /// One sample's share.
  struct Part {
    std::int64_t count = 0;
    double relative = 0;
    double largest_relative = 0;
    double squares = 0;

    /// Returns the element's relative error.
    double add(double value, double golden) {
      const double error = std::abs(value - golden);
      const double ratio = error / relative_scale(golden);
      ++count;
      relative += ratio;
      largest_relative = std::max(largest_relative, ratio);
      squares += error * error;
      return ratio;
    }
  };

  void add(const Part& part) {
    count_ += part.count;
    relative_.add(part.relative);
    largest_relative_.add(part.largest_relative);
    squares_.add(part.squares);
  }

  [[nodiscard]] double mere() const { return mean(relative_); }
  [[nodiscard]] double mare() const { return largest_relative_.value(); }
  [[nodiscard]] double rmse() const { return std::sqrt(mean(squares_)); }

 private:
  [[nodiscard]] double mean(const Total& total) const {
    return count_ == 0 ? 0 : total.value() / static_cast<double>(count_);
  }

  Count count_ = 0;
  Total relative_;
  Largest largest_relative_;
  Total squares_;
};

}  // namespace npuref::rules
