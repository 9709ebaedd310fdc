#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <npuref/call.hpp>

namespace npuref {

/// How one tensor's values are drawn.
struct Distribution {
  enum class Kind : std::uint8_t { uniform, normal };

  Kind kind = Kind::uniform;
  /// Uniform: a closed range, clamped to the dtype and rounded to it. Equal ends give a constant,
  /// which may be NaN or an infinity. The two parts of a c64 are drawn apart.
  double low = -5;
  double high = 5;
  double mean = 0;  ///< Normal.
  double deviation = 1;
  /// One element in a thousand, and at least one, is multiplied by 1000.
  bool outliers = false;
  /// Values that must appear, such as NaN or an infinity.
  std::vector<double> specials = {};
  /// A structure for the data. Any input takes "sorted", "integers" and "large_row_ends", which
  /// transform the drawn values, and "bit_patterns", which replaces them. An operator may define
  /// others for an input, such as "bin_edges". docs/derived-cases.md lists them all.
  std::string pattern = {};
};

using Distributions = std::map<std::string, Distribution, std::less<>>;

/// The blends of distributions that the vendor's accuracy standards prescribe for a list of cases.
enum class InputMix : std::uint8_t {
  /// Half uniform in [-5, 5]; half normal, with mean in [-5, 5] and deviation in [0.1, 2].
  single_benchmark,
  /// Half uniform in [-5, 5]; half normal, with mean in [-100, 100] and deviation in [1, 25].
  l0,
  /// 30 % uniform in [-5, 5], 10 % in [-0.001, 0.001], 40 % L0's normal, 20 % that with outliers.
  l1_l2,
};

/// One case's distribution. Any ten consecutive seeds have exactly the mix's shares.
[[nodiscard]] Distribution standard_distribution(InputMix mix, std::uint64_t seed);

struct GenerateOptions {
  std::uint64_t seed = 0;
  /// By input name. A tensor named here is drawn as told, even one that is otherwise derived.
  Distributions distributions = {};
};

/// Gives a described call its data. Inputs are consistent where they must be: saved statistics
/// come from a forward pass, and offsets, permutations and masks are valid.
///
/// The bytes depend on the call and the options only. The returned call owns them.
[[nodiscard]] Call generate(const Call& described, const GenerateOptions& options = {});

/// A problem with data that exposes one class of bug. An operator builds its edge cases from a
/// small base problem, and `derive_cases` includes those that its options allow.
struct EdgeCase {
  /// How often the list includes an edge case of this name.
  enum class Scope : std::uint8_t {
    tiling_key,  ///< For each dtype in each key and strategy. It must stay in the base problem's.
    dtype,       ///< For each dtype.
    list,        ///< Once. It may exceed `kUsualCaseElements`.
  };

  /// Edge cases with equal names are alternatives, in order of preference.
  std::string name;
  Scope scope = Scope::tiling_key;
  Problem problem;
  Distributions distributions = {};
  /// If set, the first extent of the shape may be reduced to this value to fit `max_elements`.
  std::optional<std::int64_t> min_first_extent = {};
};

}  // namespace npuref
