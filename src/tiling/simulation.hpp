#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/sim/launch.hpp>
#include <npuref/tiling/record.hpp>

#include "tiling/tile_core.hpp"

namespace npuref {

/// Collects the errors of tiling data while an operator decodes it into a plan.
///
/// A field is named as in the tiling data; "tiling_key", "block_dim" and "workspace_bytes" are the
/// values beside it. Every error becomes a `bad_record` finding.
class TilingDataValidator {
 public:
  /// `tiling` has a key. Its block dim and workspace size may be `Tiling::kNotGiven`.
  explicit TilingDataValidator(const Tiling& tiling) : tiling_(&tiling) {}

  [[nodiscard]] const Tiling& tiling() const { return *tiling_; }
  [[nodiscard]] std::int64_t get_value(std::string_view field) const;

  /// The field should be `implied` by `source`, such as "the inputs" or "num_core and
  /// num_first_dim". A value that was not given passes. Returns whether it holds.
  bool expect_equal(std::string_view field, std::int64_t implied, std::string_view source);

  /// The field's value, which must lie in [low, high] for the tile loop to run. Otherwise the
  /// tiling data is not executable, and the result is clamped so that arithmetic on it stays safe.
  std::int64_t get_bounded(std::string_view field, std::int64_t low, std::int64_t high);

  /// Any other error. `reject_field` also marks the tiling data as not executable.
  void report_error(std::string_view field, std::string message);
  void reject_field(std::string_view field, std::string message);

  [[nodiscard]] bool is_executable() const { return is_executable_; }
  [[nodiscard]] bool has_error() const { return !findings_.empty(); }
  /// @throws Error with the first error unless the tiling data is executable.
  void require_executable() const;

 protected:
  std::vector<sim::Finding> findings_;

 private:
  const Tiling* tiling_;
  bool is_executable_ = true;
};

/// One operator call on the simulated NPU.
class Simulation : public TilingDataValidator {
 public:
  Simulation(const Tiling& tiling, const Platform& platform, bool is_dry_run)
      : TilingDataValidator(tiling), platform_(&platform), is_dry_run_(is_dry_run) {}

  /// If so, no tensor has data.
  [[nodiscard]] bool is_dry_run() const { return is_dry_run_; }

  /// Warns that the vendor's own kernel would misbehave on these inputs, though npuref's does not.
  void report_vendor_hazard(std::string_view tensor, std::string message);

  /// Starts the launch, with the tiling's block dim or, if none was given, `implied_block_dim`.
  /// Returns null if the tiling data is not executable or the block dim is out of range.
  [[nodiscard]] sim::Launch* start_launch(std::int64_t implied_block_dim,
                                          sim::LaunchOptions options = {});

  /// The launch's report, together with the findings about the tiling data.
  [[nodiscard]] sim::Report finish();

 private:
  const Platform* platform_;
  bool is_dry_run_;
  std::optional<sim::Launch> launch_;
};

}  // namespace npuref
