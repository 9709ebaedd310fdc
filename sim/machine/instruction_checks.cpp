// The checks that `CoreState::execute_instruction` applies to all but short instructions.

#include <algorithm>

#include "sim/machine/copy_rules.hpp"
#include "sim/machine/core_state.hpp"

namespace npuref::sim {
namespace {

[[noreturn]] void throw_out_of_bounds(const GlobalTensor& tensor, ByteRange bytes,
                                      AccessKind kind) {
  const NamedByteRange range{tensor.name, bytes};
  // The message is the rule, so reads and writes are folded separately.
  if (kind == AccessKind::read) {
    throw_violation(FindingKind::out_of_bounds, range, "reads {}, which has {} bytes",
                    to_string(range), tensor.bytes);
  }
  throw_violation(FindingKind::out_of_bounds, range, "writes {}, which has {} bytes",
                  to_string(range), tensor.bytes);
}

}  // namespace

void CoreState::check_instruction(const Instruction& instruction) {
  pipe_ = instruction.pipe;
  source_location_ = instruction.source_location;
  // All bounds come first, so that an overrun is not also reported for the poison that it reads.
  for (const MemoryAccess& operand : instruction.operands) {
    if (operand.space == MemorySpace::ub) check_ub_bounds(operand);
  }
  for (const MemoryAccess& operand : instruction.operands) {
    if (operand.space == MemorySpace::gm) check_gm_bounds(operand, pipe_ == Pipe::mte2);
  }
  for (const MemoryAccess& operand : instruction.operands) {
    if (operand.space == MemorySpace::ub) check_ub_values(operand);
  }
  for (const MemoryAccess& operand : instruction.operands) {
    if (operand.space == MemorySpace::gm) check_gm_values(operand, instruction);
  }
  record_instruction(instruction);
}

void CoreState::check_ub_bounds(const MemoryAccess& operand) {
  const UbAllocation& buffer = ub_[{operand.object_id}];
  const NamedByteRange range{buffer.name, operand.region.get_extent()};
  if (buffer.accepts(range.bytes)) return;
  if (range.bytes.begin % kBlockBytes != 0) {
    throw_violation(FindingKind::misaligned, range,
                    "uses {}, but an operand in UB must start on a multiple of {} bytes",
                    to_string(range), kBlockBytes);
  }
  throw_violation(FindingKind::out_of_bounds, range, "uses {}, but that buffer has {} bytes",
                  to_string(range), buffer.bytes);
}

void CoreState::check_gm_bounds(const MemoryAccess& operand, bool may_over_read) {
  if (operand.kind == AccessKind::write_back) return;  // Its store is another operand.
  const GlobalTensor& tensor = get_tensor({operand.object_id});
  const Region& region = operand.region;
  const NamedByteRange extent{tensor.name, region.get_extent()};
  if (!tensor.contains(extent.bytes)) {
    if (!may_over_read || region.offset_bytes < 0) {
      throw_out_of_bounds(tensor, extent.bytes, operand.kind);
    }
    const ByteRange last_row = region.get_row(region.row_count - 1);
    const NamedByteRange excess{tensor.name, {tensor.bytes, last_row.end}};
    if (last_row.begin >= tensor.bytes || excess.bytes.size() >= kBlockBytes) {
      throw_out_of_bounds(tensor, last_row, operand.kind);
    }
    constexpr std::string_view kRule = "over-read";
    if (findings_.count_repeat(kRule, get_site(), tensor.name)) return;
    findings_.add(kRule, get_site(),
                  make_finding(FindingKind::over_read, excess,
                               fmt::format("reads {}, {} past its end; that is safe only if the "
                                           "allocation is padded to a block",
                                           to_string(excess), excess.bytes.size())));
  }
  if (operand.kind == AccessKind::read) return;
  if (tensor.role == TensorRole::input) {
    throw_violation(FindingKind::bad_copy, extent, "writes {}, which is an input",
                    to_string(extent));
  }
  if (operand.kind != AccessKind::write) {
    require_atomic(operand.kind, tensor, region, machine_->platform);
  }
}

void CoreState::check_ub_values(const MemoryAccess& operand) {
  if (operand.kind != AccessKind::read && operand.kind != AccessKind::partial_write) return;
  UbAllocation& buffer = ub_[{operand.object_id}];
  const Region region = operand.get_data_region();
  if (region.get_extent().end <= buffer.defined_bytes) return;
  for (std::int64_t row_index = 0; row_index < region.row_count; ++row_index) {
    const NamedByteRange undefined{buffer.name,
                                   ub_.materialize_poison(buffer, region.get_row(row_index))};
    if (undefined.bytes.empty() || operand.kind != AccessKind::read) continue;
    ub_.mark_defined(buffer, region.get_row(row_index));  // These bytes are reported only once.
    constexpr std::string_view kRule = "poisoned UB";
    if (findings_.count_repeat(kRule, get_site(), buffer.name)) continue;
    findings_.add(kRule, get_site(),
                  make_finding(FindingKind::uninitialized_read, undefined,
                               fmt::format("reads {} in UB, which hold no defined value",
                                           to_string(undefined))));
  }
}

void CoreState::check_gm_values(const MemoryAccess& operand, const Instruction& instruction) {
  if (operand.kind == AccessKind::write || operand.kind == AccessKind::write_back) return;
  const Global global{operand.object_id};
  const GlobalTensor& tensor = tensors_[global.id];
  if (operand.kind == AccessKind::read && !sums_.empty()) {
    // A core observes its own additions.
    operand.get_data_region().for_each_range([&](ByteRange range) { fold_sums(global, range); });
  }
  if (mode_ == ExecutionMode::direct || tensor.shadow->get_defined_bytes().full()) return;
  if (mode_ == ExecutionMode::dry_run) {
    // A dry run cannot tell whether the kernel uses the excess of a read that was rounded up.
    const Region region = operand.get_data_region();
    if (instruction.placement.may_round_up) {
      const Region last_block_omitted{region.offset_bytes,
                                      operand.region.row_bytes - kBlockBytes + 1, region.row_count,
                                      region.pitch_bytes};
      if (find_undefined(global, last_block_omitted).empty()) return;
    }
    const ByteRange undefined = find_undefined(global, region);
    return report_undefined({tensor.name, {undefined.begin, std::min(undefined.end, tensor.bytes)}},
                            operand.kind);
  }
  if (instruction.pipe == Pipe::mte2) return;  // `propagate_poison` checks its source.
  operand.region.for_each_range([&](ByteRange range) {
    report_undefined({tensor.name, find_undefined(global, {range.begin, range.size()})},
                     operand.kind);
  });
}

void CoreState::propagate_poison(const Instruction& instruction) {
  const Global global{instruction.operands[0].object_id};
  const GlobalTensor& tensor = tensors_[global.id];
  const Region& gm = instruction.operands[0].region;
  const Region& ub = instruction.operands[1].region;
  const BurstPlacement& placement = instruction.placement;
  UbAllocation& buffer = ub_[{instruction.operands[1].object_id}];
  const bool is_defined =
      mode_ == ExecutionMode::direct || tensor.shadow->get_defined_bytes().full();
  // Only the last burst can extend past the tensor.
  const bool only_last = is_defined && !placement.poisons_padding;
  for (std::int64_t row_index = only_last ? gm.row_count - 1 : 0; row_index < gm.row_count;
       ++row_index) {
    const ByteRange burst = gm.get_row(row_index);
    const ByteRange inside{burst.begin, std::min(burst.end, tensor.bytes)};
    const ByteRange row = ub.get_row(row_index);
    const std::int64_t shift = row.begin + placement.left_pad_bytes - burst.begin;
    if (placement.poisons_padding) ub_.poison(buffer, {row.begin, burst.begin + shift});
    if (placement.poisons_padding || inside.end < burst.end) {
      ub_.poison(buffer, {inside.end + shift, row.end});
    }
    const ByteRange undefined =
        is_defined ? ByteRange{} : find_undefined(global, {inside.begin, inside.size()});
    if (undefined.empty()) continue;
    const ByteRange rest{undefined.begin + shift, burst.end + shift};
    ub_.poison(buffer, rest);
    // Rounding a read up to a block is harmless until the excess is used.
    if (placement.may_round_up && rest.size() < kBlockBytes && undefined.end == inside.end)
      continue;
    report_undefined({tensor.name, undefined}, AccessKind::read);
    ub_.mark_defined(buffer, rest);  // These bytes are reported only once.
  }
}

ByteRange CoreState::find_undefined(Global global, const Region& region) {
  const TensorShadow& shadow = *tensors_[global.id].shadow;
  const ByteSet& defined = shadow.get_defined_bytes();
  if (defined.find_first_run(region, false).empty()) return {};
  TensorUse& use = uses_[global.id];
  if (!use.written) {
    use.written = std::make_unique<ByteSet>(shadow.get_layout());
    use.written->insert(use.footprint[AccessKind::write]);
    use.is_tracked = true;
  }
  if (use.written->find_first_run(region, false).empty()) return {};
  for (std::int64_t row_index = 0; row_index < region.row_count; ++row_index) {
    for (ByteRange rest = region.get_row(row_index); !rest.empty();) {
      const ByteRange gap = defined.find_first_run({rest.begin, rest.size()}, false);
      if (gap.empty()) break;
      const ByteRange run = use.written->find_first_run({gap.begin, gap.size()}, false);
      if (!run.empty()) return run;
      rest.begin = gap.end;
    }
  }
  return {};
}

void CoreState::report_undefined(const NamedByteRange& undefined, AccessKind kind) {
  constexpr std::string_view kRule = "undefined GM";
  if (undefined.bytes.empty() || findings_.count_repeat(kRule, get_site(), undefined.name)) return;
  findings_.add(kRule, get_site(),
                make_finding(FindingKind::uninitialized_read, undefined,
                             fmt::format("{} {}, which neither it nor an earlier phase has written",
                                         kind == AccessKind::read ? "reads" : "atomically updates",
                                         to_string(undefined))));
}

}  // namespace npuref::sim
