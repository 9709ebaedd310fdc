#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <npuref/cases/case.hpp>

// What TTK and ATK entries have in common, and its conversion to a valid case.
namespace npuref::io {

struct VendorTensor {
  std::string name;  ///< Empty if only its position is known.
  std::string dtype;
  std::optional<std::vector<std::int64_t>> extents;  ///< None for an absent tensor.
  std::optional<Distribution> values = {};
  bool includes_range_ends = false;  ///< Both ends of its range must appear in the data.
  bool has_null_range = false;       ///< ATK's "null", which is not documented.
};

struct VendorAttribute {
  std::string name;
  AttributeValue value;
  /// If set, the value is to be drawn from `value` up to this.
  std::optional<double> up_to = {};
};

struct VendorEntry {
  std::uint64_t seed = 0;
  std::string name = {};
  std::string op = {};
  std::vector<VendorTensor> inputs = {};
  std::vector<VendorTensor> outputs = {};
  std::vector<VendorAttribute> attributes = {};
  /// The SoCs that it is meant for; one with a leading '-' is excluded.
  std::vector<std::string> socs = {};
  std::vector<std::string> adaptations = {};
  std::optional<std::string> skip_reason = {};

  /// Marks the entry as skipped, and returns true, if its operator is one that npuref lacks.
  /// @throws Error if the operator's name is misspelt.
  bool skip_other_operator();

  /// A value in [low, high] that depends only on the seed and `counter`. Counters from 2^32 on are
  /// free for readers.
  [[nodiscard]] double draw_real(std::uint64_t counter, double low, double high) const;
};

/// @throws Error if the entry cannot be made valid.
[[nodiscard]] Case adapt_entry(const VendorEntry& entry);

}  // namespace npuref::io
