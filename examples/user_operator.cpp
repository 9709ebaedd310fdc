// Defines a matrix product, and tests a correct and an incorrect kernel against it.
// docs/adding-an-operator.md explains each step.

#include <cstdint>
#include <iostream>
#include <vector>

#include <npuref/cases/derive.hpp>
#include <npuref/cases/test.hpp>
#include <npuref/reference.hpp>

namespace {

void compute_reference(const npuref::BoundCall& call, npuref::ReferenceOutputs& expected) {
  const std::vector<double> a = npuref::to_float64(call.input("a"));
  const std::vector<double> b = npuref::to_float64(call.input("b"));
  const std::int64_t m = call.get_size("M");
  const std::int64_t k = call.get_size("K");
  const std::int64_t n = call.get_size("N");
  npuref::ExpectedOutput& c = expected["c"];
  for (std::int64_t index = 0; index < m * n; ++index) {
    npuref::BoundedSum sum = expected.make_sum();
    for (std::int64_t i = 0; i < k; ++i) sum.add(a[index / n * k + i] * b[i * n + index % n]);
    c.set(index, sum);
  }
}

/// The code under test. It sums over K in steps, and has a bug if `step` is above 1: it drops the
/// tail.
npuref::Kernel make_kernel(std::int64_t step) {
  return [step](npuref::Trial& trial) {
    const auto a = trial.call().input("a").values<float>();
    const auto b = trial.call().input("b").values<float>();
    const auto c = trial.output("c").values<float>();
    const std::int64_t k = trial.call().input("b").shape()[0];
    const std::int64_t n = trial.call().input("b").shape()[1];
    for (std::int64_t index = 0; index < std::ssize(c); ++index) {
      c[index] = 0;
      for (std::int64_t i = 0; i < k / step * step; ++i) {
        c[index] += a[index / n * k + i] * b[i * n + index % n];
      }
    }
  };
}

}  // namespace

int main() try {
  const auto matmul = npuref::make_operator(
      {.name = "matmul",
       .inputs = {{.name = "a", .shape = "[M, K]"}, {.name = "b", .shape = "[K, N]"}},
       .outputs = {{.name = "c", .shape = "[M, N]"}},
       .dtypes = {npuref::DType::f32}},
      {.reference = compute_reference});
  const std::vector<npuref::Case> cases = npuref::derive_cases(*matmul, {.max_elements = 4096});

  const npuref::TestReport correct = npuref::test_cases(cases, make_kernel(1));
  const npuref::TestReport incorrect = npuref::test_cases(cases, make_kernel(8));
  std::cout << "The correct kernel:\n" << to_text(correct);
  std::cout << "\nThe kernel that drops the tail of K:\n" << to_text(incorrect);
  return correct.ok() && incorrect.failed > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
