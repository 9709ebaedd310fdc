#pragma once

// Mutation testing of derived cases: a plain kernel must pass all of them, and must fail one with
// any single fault injected.

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <npuref/cases/derive.hpp>
#include <npuref/cases/list.hpp>
#include <npuref/cases/test.hpp>

#include "simd/elements.hpp"
#include "support/catch.hpp"

namespace npuref::test {

/// A kernel with the named fault injected, or with none if the name is empty.
using MutableKernel = std::function<void(Trial& trial, std::string_view fault)>;

struct Mutation {
  std::string_view fault;
  /// Substrings of labels such as "f16.key17.short rows.". The fault is injected
  /// separately under each label that contains one. If empty, it is injected once, for all labels.
  std::vector<std::string_view> labels = {};
};

inline const std::vector<std::string_view> kEachKey = {"key"};

inline std::vector<double> read_values(const TensorView& tensor) {
  std::vector<double> values(tensor.present() ? tensor.elements() : 0);
  if (!values.empty())
    read_elements(tensor.dtype(), tensor.data(), values.data(), std::ssize(values));
  return values;
}

inline std::vector<float> read_floats(const TensorView& tensor) {
  const std::vector<double> values = read_values(tensor);
  return {values.begin(), values.end()};
}

template <class T>
void write_output(Trial& trial, std::string_view name, const std::vector<T>& values) {
  const std::vector<double> wide(values.begin(), values.end());
  const Tensor& output = trial.output(name);
  REQUIRE(output.elements() == std::ssize(wide));
  write_elements(wide.data(), output.dtype(), output.data(), output.elements());
}

inline CaseResult run_case(const Case& entry, const MutableKernel& kernel, std::string_view fault) {
  return test_cases({&entry, 1}, [&](Trial& trial) { kernel(trial, fault); },
                    {.coverage = false, .shrunk_failures = 0})
      .cases.front();
}

inline std::string format_label(const Case& entry) {
  std::string dtype = fmt::format("{}.", to_string(entry.problem.dtype));
  if (!entry.get_operator().has_part(Part::planner)) return dtype;
  const Plan planned = plan(describe(entry));
  return fmt::format("{}key{}.{}.", dtype, planned.tiling.tiling_key, planned.strategy);
}

inline void check_mutations(const std::vector<Case>& cases, const MutableKernel& kernel,
                            const std::vector<Mutation>& mutations) {
  std::map<std::string, std::vector<const Case*>> cases_by_label;
  std::vector<const Case*> all_cases;
  // The edge cases come last and detect the most, so trying them first keeps the test quick.
  for (const Case& entry : cases | std::views::reverse) {
    const CaseResult result = run_case(entry, kernel, "");
    CAPTURE(to_json_line(entry), result.reason);
    CHECK(result.outcome == Outcome::passed);
    cases_by_label[format_label(entry)].push_back(&entry);
    all_cases.push_back(&entry);
  }
  for (const auto& [fault, labels] : mutations) {
    const auto is_detected = [&](const Case* entry) {
      return run_case(*entry, kernel, fault).outcome == Outcome::failed;
    };
    CAPTURE(fault);
    bool was_injected = labels.empty();
    if (labels.empty()) CHECK(std::ranges::any_of(all_cases, is_detected));
    for (const auto& [label, label_cases] : cases_by_label) {
      if (std::ranges::none_of(labels, [&](auto part) { return label.contains(part); })) continue;
      CAPTURE(label);
      CHECK(std::ranges::any_of(label_cases, is_detected));
      was_injected = true;
    }
    CHECK(was_injected);
  }
}

}  // namespace npuref::test
