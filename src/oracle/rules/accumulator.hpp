#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

// What rules gather from many threads at once. No result depends on the order of arrival.
namespace npuref::rules {

/// The sum of non-negative numbers, stored exactly as integers by exponent. For one thread.
class ExactSum {
 public:
  void add(double term);
  void merge(const ExactSum& other);
  [[nodiscard]] double get_value() const;

 private:
  __extension__ using Wide = unsigned __int128;
  static constexpr int kExponentsPerBin = 32;

  std::array<Wide, 2048 / kExponentsPerBin> bins_{};
  bool overflowed_ = false;
};

/// An `ExactSum` that several threads add to.
class Total {
 public:
  void add(double term) {
    const std::scoped_lock lock(mutex_);
    sum_.add(term);
  }
  [[nodiscard]] double value() const { return sum_.get_value(); }

 private:
  std::mutex mutex_;
  ExactSum sum_;
};

/// The largest of numbers that are not negative. It ignores NaN.
class Largest {
 public:
  void add(double candidate) {
    double seen = value_;
    while (candidate > seen && !value_.compare_exchange_weak(seen, candidate)) {
    }
  }
  [[nodiscard]] double value() const { return value_; }

 private:
  std::atomic<double> value_ = 0;
};

using Count = std::atomic<std::int64_t>;

struct BadElement {
  std::int64_t index = 0;
  double got = 0;
  double expected = 0;
  double allowed = 0;
  /// The error over what is allowed, or any other measure by which the worst is largest.
  double severity = 0;
  /// The stored elements, where both values have them.
  bool has_bits = false;
  std::uint64_t got_bits = 0;
  std::uint64_t expected_bits = 0;
};

/// Counts bad elements and keeps the worst few; of equals, the first. For one thread.
class BadElements {
 public:
  static constexpr std::size_t kKept = 8;

  void add(const BadElement& element) {
    ++count_;
    if (worst_.size() < kKept || element.severity >= worst_.back().severity) keep(element);
  }
  void merge(const BadElements& other);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] const std::vector<BadElement>& worst() const { return worst_; }

 private:
  void keep(const BadElement& element);

  std::int64_t count_ = 0;
  std::vector<BadElement> worst_;
};

}  // namespace npuref::rules
