#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace npuref {

/// The ways to check an output, as `docs/rules.md` defines them. Integers must be exact, except
/// under `quant` or with figures that the caller specifies.
enum class Rule : std::uint8_t {
  bound,      ///< Every element within its own error bound. The default.
  close,      ///< atol + rtol |golden|, with a share of the elements forgiven.
  mere_mare,  ///< The mean and the maximum relative error.
  mixed,      ///< The vendor's mixed tolerance.
  l0,         ///< The vendor's levels: errors relative to those of a baseline.
  l1,
  l2,
  torch,    ///< The defaults of `torch.testing.assert_close`.
  bitwise,  ///< Every bit of the golden.
  binary,   ///< As `bitwise`, but any NaN matches any NaN and integer types may differ.
  quant,    ///< For i8 and u8: every element within 1.
};

[[nodiscard]] std::span<const Rule> all_rules();
[[nodiscard]] std::string_view to_string(Rule rule);

/// Reads npuref's names and the vendor's, in any case. @throws Error for any other text.
[[nodiscard]] Rule parse_rule(std::string_view text);

struct RuleOptions {
  /// An output must pass each of these. None means `bound`; or, if a figure below is given, `close`
  /// with no element forgiven unless `ratio` says so.
  std::vector<Rule> required = {};
  /// Also reports every other rule's verdict, which does not affect the result.
  bool show_all = false;

  /// These replace the figures of `close`, `mixed` and `torch`.
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  /// The share of the elements that `close`, `mixed` and `quant` forgive.
  std::optional<double> ratio = {};

  /// Requires a rule by name; "all" sets `show_all`. @throws Error for an unknown name.
  RuleOptions& add(std::string_view name);
};

}  // namespace npuref
