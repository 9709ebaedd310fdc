#pragma once

#include <cstdint>

// Lets the compiler vectorize a plain loop for the chosen instruction set. Eigen expressions need
// it too, since Eigen's own vectors are fixed when it is compiled.
namespace npuref::simd {

/// Of the chosen instruction set's vectors; 0 for the scalar fallback.
[[nodiscard]] int vector_bits();

namespace detail {

template <class Expression>
[[gnu::always_inline]] inline void assign_each(double* target, std::int64_t count,
                                               const Expression& given) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): stores cannot alias a copy
  const Expression expression = given;
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (std::int64_t at = 0; at < count; ++at) target[at] = expression.coeff(at);
}

#if defined(__x86_64__)
template <class Body>
[[gnu::flatten, gnu::target("avx512f,avx512dq")]] void call_avx512(const Body& body) {
  body();
}

template <class Body>
[[gnu::flatten, gnu::target("avx2")]] void call_avx2(const Body& body) {
  body();
}
#endif

}  // namespace detail

/// Calls `body`, which is compiled once for each instruction set.
template <class Body>
void vectorize(const Body& body) {
#if defined(__x86_64__)
  const int bits = vector_bits();
  if (bits == 512) return detail::call_avx512(body);
  if (bits == 256) return detail::call_avx2(body);
#endif
  body();
}

/// target[i] = expression.coeff(i), which may read target[i] but no other element of it.
template <class Expression>
[[gnu::always_inline]] inline void assign(double* target, std::int64_t count,
                                          const Expression& expression) {
  // For a row of a few elements the calls would cost more than the work.
  if (count > 4)
    return vectorize([=, &expression] { detail::assign_each(target, count, expression); });
  for (std::int64_t at = 0; at < count; ++at) target[at] = expression.coeff(at);
}

}  // namespace npuref::simd
