#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "sim/sanitizer/byte_set.hpp"
#include "sim/sanitizer/races.hpp"
#include "sim/sanitizer/shared_byte_set.hpp"
#include "sim/sanitizer/tensor_role.hpp"

namespace npuref::sim {

/// The shadow memory of a tensor in GM: which bytes are defined, and who accessed them.
///
/// Cores log their accesses privately, and merge the logs when they finish a phase. That usually
/// proves that there is no race; only otherwise are the logs replayed, on one thread.
class TensorShadow {
 public:
  TensorShadow(ByteSetLayout layout, TensorRole role, bool is_defined);

  [[nodiscard]] ByteSetLayout get_layout() const { return layout_; }
  /// The bytes that had a value when this phase began.
  [[nodiscard]] const ByteSet& get_defined_bytes() const { return defined_; }
  [[nodiscard]] std::int64_t count_distinct_read_bytes() const { return read_.count(); }

  /// Cores may call this concurrently, in any order.
  void merge_access_log(Footprint& footprint);
  /// Stores the log, to name the sites of races and gaps. Cores must call this in index order.
  void store_access_log(std::int64_t core_index, Footprint&& footprint);
  /// Whether a core has read or atomically updated this output or workspace in the current phase.
  [[nodiscard]] bool was_read() const;
  void finish_phase(std::string_view name, FindingLog& findings);
  void report_unwritten(std::string_view name, FindingLog& findings) const;

 private:
  ByteSetLayout layout_;
  TensorRole role_;
  ByteSet defined_;
  SharedByteSet read_;
  std::vector<CoreAccessLog> logs_;

  // These concern the current phase.
  SharedByteSet stored_;
  std::atomic<std::int64_t> written_bytes_ = 0;  ///< A byte counts once for each log entry.
  std::atomic<unsigned> kind_mask_ = 0;          ///< A bit for each `AccessKind` that occurred.
  std::size_t first_log_index_ = 0;
};

}  // namespace npuref::sim
