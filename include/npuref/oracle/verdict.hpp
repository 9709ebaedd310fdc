#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/oracle/cause.hpp>
#include <npuref/oracle/rules.hpp>
#include <npuref/tensor.hpp>

namespace npuref {

/// A likely cause of a failure, with its evidence in `message`.
struct Diagnosis {
  Cause cause = Cause::unknown;
  std::string output;
  std::vector<std::int64_t> cores = {};  ///< Those that own the bad elements, if any do.
  std::string message = {};
};

/// An element that breaks a rule.
struct Mismatch {
  std::int64_t index = 0;  ///< Flat.
  std::vector<std::int64_t> coordinates = {};
  double got = 0;
  double expected = 0;
  /// The error that the rule allows here; under `bound`, before rounding to the output type.
  double allowed = 0;
  /// The values for people, with what a double hides: a 64-bit integer's digits, a NaN's bits.
  std::string got_text = {};
  std::string expected_text = {};
};

/// Something that a rule measured, or a tolerance that it used.
struct Figure {
  std::string_view name;
  double value = 0;
  std::optional<double> limit = {};
};

struct RuleVerdict {
  Rule rule = Rule::bound;
  bool passed = true;
  /// Otherwise it is only shown.
  bool required = true;
  /// Elements that break the rule's test for one element; some rules forgive a few.
  std::int64_t mismatches = 0;
  std::vector<Figure> figures = {};
  std::vector<Mismatch> worst = {};  ///< The few that are furthest out, worst first.
  /// The rule failed, and so would npuref's own correct f32 result on this data.
  bool fails_correct_result = false;
  std::string note = {};
  /// No element breaks the rule, but the data cannot distinguish a correct output from an incorrect
  /// one. `passed` is then false, and `note` gives the reason.
  bool inconclusive = false;
};

/// Where an output breaks the default rule, on a grid of bounded size. The output is seen as rows
/// along its last axis.
struct ErrorMap {
  /// A row at which a tile begins. `core` is -1 for rows that no one core owns.
  struct Tile {
    std::int64_t row = 0;
    std::int64_t core = 0;
    std::int64_t tile = 0;
  };

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t cell_rows = 1;
  std::int64_t cell_columns = 1;
  std::vector<std::int64_t> wrong = {};   ///< The count in each cell, row by row.
  std::vector<Tile> tiles = {};           ///< At most one for each row of cells.
  std::vector<std::int64_t> chunks = {};  ///< The columns at which the plan cuts a row.

  [[nodiscard]] std::int64_t cells_across() const {
    return (columns + cell_columns - 1) / cell_columns;
  }
};

struct OutputVerdict {
  std::string name;
  TensorSpec spec = {};
  bool passed = true;
  /// These two repeat those of the first required rule that has the output's result.
  std::int64_t mismatches = 0;
  std::vector<Mismatch> worst = {};
  std::vector<RuleVerdict> rules = {};  ///< The required ones first.
  ErrorMap map = {};                    ///< Empty unless a diagnosis found wrong elements.
  /// No required rule failed, and at least one is inconclusive. `passed` is then false.
  bool inconclusive = false;

  /// @throws Error if the rule was not applied.
  [[nodiscard]] const RuleVerdict& rule(Rule requested) const;
};

/// What `check` or `compare` found. It depends on the data alone, never on the thread count.
struct Verdict {
  std::string op;  ///< Empty for `compare`.
  bool passed = true;
  std::vector<OutputVerdict> outputs = {};
  std::vector<std::string> unchecked = {};  ///< Outputs of the call that were not given.
  std::vector<std::string> warnings = {};
  std::vector<Diagnosis> diagnosis = {};  ///< Likeliest first; empty unless an output failed.
  /// No output failed, and at least one is inconclusive. `passed` is then false.
  bool inconclusive = false;

  /// @throws Error if that output was not checked.
  [[nodiscard]] const OutputVerdict& output(std::string_view name) const;
};

/// "pass", "fail" or "inconclusive", for a `Verdict`, an `OutputVerdict` or a `RuleVerdict`.
template <class AnyVerdict>
[[nodiscard]] constexpr std::string_view get_result_name(const AnyVerdict& verdict) {
  if (verdict.passed) return "pass";
  return verdict.inconclusive ? "inconclusive" : "fail";
}

/// Why outputs are inconclusive, and which data would decide. Empty if none is.
[[nodiscard]] std::string get_inconclusive_reason(const Verdict& verdict);

/// The report for people: lines that each end in a newline.
[[nodiscard]] std::string to_text(const Verdict& verdict);

/// One JSON object. NaN and the infinities are the strings "nan", "inf" and "-inf".
[[nodiscard]] std::string to_json(const Verdict& verdict);

}  // namespace npuref
