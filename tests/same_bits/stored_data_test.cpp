// tests/stored_data/VERSION holds files that that release wrote. Never regenerate them.
#include <algorithm>

#include <npuref/npuref.hpp>

#include "same_bits/checksums.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace npuref::test {
namespace {

TEST_CASE("a golden directory of release 0.1.0 opens, and its goldens are today's") {
  const std::string op =
      GENERATE("add_layer_norm", "add_layer_norm_grad", "deep_norm", "deep_norm_grad",
               "dynamic_scatter", "dynamic_scatter_grad", "histc", "histogram", "matrix_diag");
  CAPTURE(op);
  const GoldenFolder stored(get_test_data_path("stored_data/0.1.0/" + op));
  const Outputs expected = golden(stored.call());
  std::vector<Tensor> stored_tensors;
  NamedTensors stored_outputs;
  for (const auto& [name, tensor] : named_tensors(expected)) {
    CAPTURE(name);
    const Tensor actual = stored.golden(name);
    REQUIRE(actual.spec() == tensor.spec());
    CHECK(std::equal(tensor.data(), tensor.data() + tensor.bytes(), actual.data()));
    stored_outputs.emplace(name, stored_tensors.emplace_back(actual));
  }
  CHECK(check(stored.call(), stored_outputs).passed);
}

TEST_CASE("a case list of release 0.1.0 gives that release's bytes") {
  const std::vector<PinnedCase> cases = pinned_cases("../stored_data/0.1.0/cases");
  CHECK(cases.size() == 54);
  expect_pinned_bits(cases);
}

}  // namespace
}  // namespace npuref::test
