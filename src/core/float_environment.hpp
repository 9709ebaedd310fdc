#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace npuref {

/// Rounds to nearest, keeps subnormals and masks traps on this thread until the scope ends, so that
/// modes which the caller set cannot change a bit.
class DefaultFloatEnvironment {
 public:
#if defined(__x86_64__)
  // Writing the control register is slow and reading it is not, so it is written only if it
  // differs.
  DefaultFloatEnvironment() {
    if (differs()) _mm_setcsr(kDefaultControl);
  }
  ~DefaultFloatEnvironment() {
    if (differs()) _mm_setcsr(saved_);
  }
#else
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }
#endif
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr unsigned kDefaultControl = 0x1F80;
  static constexpr unsigned kStatusFlags = 0x3F;
  [[nodiscard]] bool differs() const { return (saved_ & ~kStatusFlags) != kDefaultControl; }
  unsigned saved_ = _mm_getcsr();
#else
  std::fenv_t saved_{};
#endif
};

}  // namespace npuref
