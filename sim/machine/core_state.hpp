#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include <npuref/sim/core.hpp>
#include <npuref/sim/report.hpp>

#include "core/memory.hpp"
#include "sim/machine/atomics.hpp"
#include "sim/machine/instruction.hpp"
#include "sim/machine/machine.hpp"
#include "sim/machine/unified_buffer.hpp"
#include "sim/machine/zero_pages.hpp"
#include "sim/sanitizer/duplicate_writes.hpp"
#include "sim/sanitizer/tensor_shadow.hpp"

namespace npuref::sim {

/// One core, for a whole launch. Its only path to memory is `execute_instruction`.
class alignas(kCacheLineBytes) CoreState {
 public:
  /// Runs `kernel` for one phase. Cores may call this concurrently.
  void run_phase(const Machine& machine, std::int64_t index,
                 const std::function<void(Core&)>& kernel);
  /// Moves the phase's float sums, access logs and findings into the launch. Cores must call this
  /// in index order.
  void retire_phase(FindingLog& findings);

  /// Checks this core's writes to `output` for duplicates, and then treats them as read.
  void flush_writes(Global output);
  /// Reports the duplicates that `flush_writes` has found.
  void report_duplicate_writes(FindingLog& findings) const;

  /// Checks the operands for bounds, alignment and undefined bytes, updates the shadow memory and
  /// access logs, and calls `body`, which may access those operands only. A direct launch keeps no
  /// GM shadow or log, and a dry run omits `body`. Returns true if it took the first branch, after
  /// which no destination holds an undefined byte.
  /// @throws Violation, before `body` runs, if the instruction cannot be executed.
  template <class Body, std::same_as<MemoryAccess>... Others>
  [[gnu::always_inline]] bool execute_instruction(Operation operation, const Body& body,
                                                  MemoryAccess first, Others... others) {
    // A scatter executes millions of short copies, which need nothing but their bookkeeping. The
    // operands are a pack, since in an array they would leave the registers.
    const bool is_short = !operation.placement.poisons_padding &&
                          (is_short_access(first) && ... && is_short_access(others));
    if (is_short) [[likely]] {
      count_instruction(first, operation.is_copy() ? (0 + ... + others.region.size()) : 0);
      if (first.space == MemorySpace::gm) {
        log_gm_access(first.kind, {first.object_id}, first.get_data_region());
      }
      (extend_defined_prefix(first), ..., extend_defined_prefix(others));
    } else {
      check_instruction({operation, std::array{first, others...}});
    }
    if (mode_ == ExecutionMode::dry_run) return true;
    body();
    if (!is_short && operation.pipe == Pipe::mte2) {
      propagate_poison({operation, std::array{first, others...}});
    }
    return is_short;
  }
  /// For the body of an instruction that writes GM.
  [[gnu::always_inline]] inline void write_gm(AccessKind kind, Global target, ByteRange range,
                                              const std::byte* source);

  [[nodiscard]] const Machine& get_machine() const { return *machine_; }
  [[nodiscard]] ExecutionMode get_mode() const { return mode_; }
  [[nodiscard]] ZeroPages& get_zero_pages() { return zero_pages_; }
  [[nodiscard]] UnifiedBuffer& get_ub() { return ub_; }
  [[nodiscard]] const GlobalTensor& get_tensor(Global global) const {
    if (static_cast<std::size_t>(global.id) >= tensor_count_) {
      throw_violation(FindingKind::out_of_bounds, {},
                      "uses a tensor that this launch does not have");
    }
    return tensors_[global.id];
  }
  [[nodiscard]] AccessSite get_site() const {
    return {index_, usage_.tiles - 1, pipe_, source_location_};
  }

  /// Charges work to the budget that detects endless loops.
  void consume_budget(std::int64_t bytes) {
    budget_slice_bytes_ -= bytes;
    if (budget_slice_bytes_ < 0) refill_budget();
  }
  /// Charges a step that moves nothing.
  void count_idle_step();
  void start_tile();
  void arrive_at_barrier();

  [[nodiscard]] const CoreUsage& get_usage() const { return usage_; }
  /// Its `reread_bytes` include first reads.
  [[nodiscard]] const Traffic& get_traffic() const { return traffic_; }
  [[nodiscard]] bool is_at_barrier() const { return is_at_barrier_; }
  [[nodiscard]] bool is_stopped() const { return is_stopped_; }
  /// What the kernel threw, unless that was a `Violation`.
  [[nodiscard]] const std::exception_ptr& get_exception() const { return exception_; }

 private:
  /// This core's accesses to one tensor in the current phase.
  struct TensorUse {
    Footprint footprint;
    std::unique_ptr<ByteSet> written;  ///< Built from `footprint` when a read first needs it.
    bool is_tracked = false;           ///< Whether `track_access` has anything to update.
  };

  /// Whether `operand` is a single row that cannot cause a finding or a gap in the UB.
  [[gnu::always_inline]] bool is_short_access(const MemoryAccess& operand) {
    if (operand.region.row_count != 1) return false;
    const ByteRange range = operand.region.get_row(0);
    if (operand.space == MemorySpace::gm) {
      const GlobalTensor& tensor = get_tensor({operand.object_id});
      return tensor.contains(range) &&
             operand.kind ==
                 (tensor.role == TensorRole::input ? AccessKind::read : AccessKind::write);
    }
    const UbAllocation& buffer = ub_[{operand.object_id}];
    if (!buffer.accepts(range) || operand.kind == AccessKind::discard) return false;
    return range.end - operand.padding_bytes <= buffer.defined_bytes ||
           (operand.kind != AccessKind::read && buffer.is_prefix_only &&
            range.begin <= buffer.defined_bytes);
  }

  /// Updates the UB for a short access.
  [[gnu::always_inline]] void extend_defined_prefix(const MemoryAccess& operand) {
    if (operand.space == MemorySpace::gm || operand.kind == AccessKind::read) return;
    UbAllocation& buffer = ub_[{operand.object_id}];
    const std::int64_t end = operand.get_data_region().get_row(0).end;
    if (end <= buffer.defined_bytes) return;
    if (operand.kind == AccessKind::partial_write) {
      std::memset(buffer.data + buffer.defined_bytes, kPoison, end - buffer.defined_bytes);
    }
    buffer.defined_bytes = end;
  }

  /// `ub_bytes` is the size of a copy's operand in UB, and otherwise 0.
  [[gnu::always_inline]] void count_instruction(const MemoryAccess& first, std::int64_t ub_bytes) {
    if (first.space == MemorySpace::ub) return consume_budget(kBlockBytes);
    const std::int64_t data_bytes = first.get_data_region().size();
    const std::int64_t moved_bytes = std::max(ub_bytes, data_bytes);
    consume_budget(std::max(data_bytes, kBlockBytes));
    idle_step_count_ = 0;
    ++traffic_.copies;
    traffic_.moved_bytes += moved_bytes;
    traffic_.padding_bytes += moved_bytes - data_bytes;
    (first.kind == AccessKind::read ? usage_.read_bytes : usage_.written_bytes) +=
        first.region.size();
  }

  [[gnu::always_inline]] void log_gm_access(AccessKind kind, Global global, const Region& region) {
    if (mode_ == ExecutionMode::direct) return;
    TensorUse& use = uses_[global.id];
    // An input cannot race, so its reads need no tile index, and merge across tiles.
    const bool is_input = kind == AccessKind::read && tensors_[global.id].role == TensorRole::input;
    if (!is_input && use.is_tracked) track_access(kind, global, region);
    if (kind == AccessKind::read) traffic_.reread_bytes += region.size();
    use.footprint[kind].append(region, is_input ? 0 : usage_.tiles - 1);
  }

  [[gnu::cold]] void refill_budget();
  void track_access(AccessKind kind, Global global, Region region);
  /// Updates the counters, the access logs and the UB's shadow, for valid operands of any form.
  void record_instruction(const Instruction& instruction);
  /// Adds this core's pending float sums within `range` to the tensor.
  void fold_sums(Global global, ByteRange range);
  void update_gm(AccessKind kind, Global target, ByteRange range, const std::byte* source);

  // The checks, in instruction_checks.cpp.
  /// Checks and records `instruction`.
  void check_instruction(const Instruction& instruction);
  void check_ub_bounds(const MemoryAccess& operand);
  void check_gm_bounds(const MemoryAccess& operand, bool may_over_read);
  void check_ub_values(const MemoryAccess& operand);
  void check_gm_values(const MemoryAccess& operand, const Instruction& instruction);
  void propagate_poison(const Instruction& instruction);
  /// The first run in `region` that neither an earlier phase nor this core has written.
  [[nodiscard]] ByteRange find_undefined(Global global, const Region& region);
  void report_undefined(const NamedByteRange& undefined, AccessKind kind);

  const Machine* machine_ = nullptr;
  const GlobalTensor* tensors_ = nullptr;
  std::size_t tensor_count_ = 0;
  std::int64_t index_ = 0;
  ExecutionMode mode_ = ExecutionMode::simulate;
  CoreUsage usage_;
  Traffic traffic_;
  UnifiedBuffer ub_;
  /// By tensor id, for the outputs that this core has written in a dry run.
  std::vector<std::unique_ptr<DuplicateWriteDetector>> detectors_;

  // These concern the current phase.
  std::vector<TensorUse> uses_;                     ///< By tensor id.
  std::vector<std::unique_ptr<PartialSums>> sums_;  ///< By tensor id; empty until a float add.
  FindingLog findings_;
  ZeroPages zero_pages_;
  /// The budget is consumed in slices, between which the core polls for an interruption.
  std::int64_t budget_slice_bytes_ = 0;
  std::int64_t budget_reserve_bytes_ = 0;
  std::int64_t idle_step_count_ = 0;
  SourceLocation source_location_ = nullptr;  ///< Of the last checked instruction, as is `pipe_`.
  Pipe pipe_ = Pipe::scalar;
  bool is_at_barrier_ = false;
  bool is_stopped_ = false;
  std::exception_ptr exception_;
};

}  // namespace npuref::sim
