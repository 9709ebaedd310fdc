#pragma once

#include <cstdint>
#include <functional>

namespace npuref::test {

struct FloatModes {
  int rounding;  ///< `FE_UPWARD` or one of its kin.
  bool flush_subnormals;
};

/// Runs `work` in an arena whose threads, this one included, are all in those modes, and checks
/// that it leaves them so.
void with_float_modes(FloatModes modes, int threads, const std::function<void()>& work);

}  // namespace npuref::test
