#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include <npuref/run.hpp>

namespace npuref::bench {

using Work = std::function<void()>;

inline double seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// A call with outputs that have been computed and checked.
struct Operands {
  /// @throws Error if they fail the check.
  explicit Operands(Call given);

  Call call;
  Outputs outputs;
  std::vector<TensorView> read;
  std::vector<MutableTensorView> written;
  std::int64_t bytes = 0;
};

}  // namespace npuref::bench
