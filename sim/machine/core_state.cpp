#include "sim/machine/core_state.hpp"

#include <algorithm>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/interruption.hpp"
#include "simd/memory_ops.hpp"

namespace npuref::sim {

void CoreState::run_phase(const Machine& machine, std::int64_t index,
                          const std::function<void(Core&)>& kernel) {
  machine_ = &machine;
  tensors_ = machine.tensors.data();
  tensor_count_ = machine.tensors.size();
  index_ = index;
  mode_ = machine.mode;
  ub_.configure(machine.ub_bytes, mode_ != ExecutionMode::dry_run);
  if (mode_ != ExecutionMode::direct) uses_.resize(tensor_count_);
  if (mode_ == ExecutionMode::dry_run) {
    detectors_.resize(tensor_count_);
    for (std::size_t id = 0; id < tensor_count_; ++id) {
      uses_[id].is_tracked = tensors_[id].role == TensorRole::output;
    }
  }
  budget_slice_bytes_ = 0;
  budget_reserve_bytes_ = machine.budget_bytes;
  idle_step_count_ = 0;
  is_at_barrier_ = false;
  try {
    Core core(*this);
    kernel(core);
  } catch (const Violation& violation) {
    findings_.add(violation.rule, get_site(), violation.finding);
    if (mode_ == ExecutionMode::direct) {
      exception_ = std::make_exception_ptr(
          Error(fmt::format("{}: {} {}", to_string(violation.finding.kind), to_string(get_site()),
                            violation.finding.message)));
    }
    is_stopped_ = true;
  } catch (...) {
    exception_ = std::current_exception();
    is_stopped_ = true;
  }
  if (machine.streams_writes) simd::finish_streaming();
  usage_.ub_peak_bytes = ub_.get_peak_bytes();
  ub_.release_storage();
  zero_pages_.release();
  for (std::int32_t id = 0; id < std::ssize(uses_); ++id) {
    // The launch would flush these too, but only after all cores have held their memory.
    if (!uses_[id].footprint[AccessKind::read].empty()) flush_writes({id});
    tensors_[id].shadow->merge_access_log(uses_[id].footprint);
  }
}

void CoreState::retire_phase(FindingLog& findings) {
  findings.merge(findings_);
  for (std::int32_t id = 0; id < std::ssize(sums_); ++id) fold_sums({id}, {0, tensors_[id].bytes});
  sums_.clear();
  for (std::size_t id = 0; id < uses_.size(); ++id) {
    tensors_[id].shadow->store_access_log(index_, std::move(uses_[id].footprint));
  }
  uses_ = std::vector<TensorUse>();
}

void CoreState::flush_writes(Global output) {
  if (output.id < std::ssize(detectors_) && detectors_[output.id]) detectors_[output.id]->flush();
}

void CoreState::report_duplicate_writes(FindingLog& findings) const {
  for (std::size_t id = 0; id < detectors_.size(); ++id) {
    if (!detectors_[id]) continue;
    const auto& duplicate = detectors_[id]->get_duplicate();
    if (!duplicate) continue;
    const auto& [bytes, tile_index] = *duplicate;
    const NamedByteRange range{machine_->tensors[id].name, bytes};
    findings.add("duplicate write", {index_, tile_index},
                 make_finding(FindingKind::duplicate_write, range,
                              fmt::format("overwrites {}, which it wrote and never read back; make "
                                          "its tiles disjoint",
                                          to_string(range))));
  }
}

void CoreState::refill_budget() {
  constexpr std::int64_t kSliceBytes = std::int64_t{16} << 20;
  poll_interruption();
  if (is_at_barrier_) {
    throw_violation(
        FindingKind::barrier_mismatch, {},
        "continues after the barrier that ends its phase; put the rest in the next phase");
  }
  const std::int64_t remaining_bytes = budget_reserve_bytes_ + budget_slice_bytes_;
  if (remaining_bytes < 0) {
    throw_violation(
        FindingKind::bad_copy, {},
        "seems to loop forever: it has spent its budget of {} bytes of work in one phase",
        machine_->budget_bytes);
  }
  budget_slice_bytes_ = std::min(remaining_bytes, kSliceBytes);
  budget_reserve_bytes_ = remaining_bytes - budget_slice_bytes_;
}

void CoreState::count_idle_step() {
  constexpr std::int64_t kMaxIdleStepCount = std::int64_t{1} << 16;
  consume_budget(kBlockBytes);
  if (++idle_step_count_ > kMaxIdleStepCount) {
    throw_violation(FindingKind::bad_copy, {},
                    "seems to loop forever: {} tiles and copies in a row have moved nothing",
                    kMaxIdleStepCount);
  }
}

void CoreState::start_tile() {
  count_idle_step();
  ++usage_.tiles;
}

void CoreState::arrive_at_barrier() {
  if (mode_ == ExecutionMode::direct) return;
  consume_budget(1);
  if (machine_->platform.family == SocFamily::ascend310p) {
    ub_.require_free("the software barrier", machine_->block_dim * kBlockBytes);
  }
  is_at_barrier_ = true;
  budget_slice_bytes_ = 0;
}

void CoreState::track_access(AccessKind kind, Global global, Region region) {
  if (kind == AccessKind::write_back) return;
  const GlobalTensor& tensor = tensors_[global.id];
  TensorUse& use = uses_[global.id];
  if (use.written && kind != AccessKind::read) use.written->insert(region);
  if (mode_ != ExecutionMode::dry_run || tensor.role != TensorRole::output) return;
  std::unique_ptr<DuplicateWriteDetector>& detector = detectors_[global.id];
  if (kind != AccessKind::write) {
    if (detector) detector->log_read(region);
    return;
  }
  if (!detector) {
    detector = std::make_unique<DuplicateWriteDetector>(tensor.bytes,
                                                        machine_->platform.has_padded_copy());
  }
  detector->log_write(region, usage_.tiles - 1);
  // For a tensor of many GiB, the budget would stop a loop whose counter wraps only after minutes.
  if (const std::int64_t bytes = detector->count_pending_bytes();
      bytes > kTwoTo32 + 2 * tensor.bytes) {
    throw_violation(
        FindingKind::bad_copy, {tensor.name},
        "seems to loop forever: it has written {} bytes to {}, which has {}, and read none back",
        bytes, tensor.name, tensor.bytes);
  }
}

void CoreState::record_instruction(const Instruction& instruction) {
  count_instruction(instruction.operands[0],
                    instruction.is_copy() ? instruction.operands[1].region.size() : 0);
  for (const MemoryAccess& operand : instruction.operands) {
    Region region = operand.get_data_region();
    if (operand.space == MemorySpace::gm) {
      const Global global{operand.object_id};
      const ByteRange last_row = region.get_row(region.row_count - 1);
      if (const std::int64_t end = tensors_[global.id].bytes;
          last_row.end > end) {  // An over-read.
        log_gm_access(operand.kind, global, {last_row.begin, end - last_row.begin});
        --region.row_count;
      }
      if (!region.empty()) log_gm_access(operand.kind, global, region);
    } else if (UbAllocation& buffer = ub_[{operand.object_id}];
               operand.kind == AccessKind::discard) {
      ub_.poison(buffer, region.get_extent());
    } else if (operand.kind != AccessKind::read && region.get_extent().end > buffer.defined_bytes) {
      region.for_each_range([&](ByteRange range) { ub_.mark_defined(buffer, range); });
    }
  }
}

void CoreState::fold_sums(Global global, ByteRange range) {
  if (sums_.empty() || !sums_[global.id]) return;
  const GlobalTensor& tensor = tensors_[global.id];
  sums_[global.id]->fold({range.begin, std::min(range.end, tensor.bytes)}, tensor.data);
}

void CoreState::update_gm(AccessKind kind, Global target, ByteRange range,
                          const std::byte* source) {
  const GlobalTensor& tensor = tensors_[target.id];
  if (kind == AccessKind::add && is_float(tensor.dtype)) {
    sums_.resize(tensor_count_);
    std::unique_ptr<PartialSums>& sums = sums_[target.id];
    if (!sums) sums = std::make_unique<PartialSums>(tensor.dtype, tensor.bytes);
    return sums->add(range, source);
  }
  fold_sums(target, range);
  update_atomically(kind, tensor.dtype, tensor.data + range.begin, source, range.size());
}

}  // namespace npuref::sim
