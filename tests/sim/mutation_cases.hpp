#pragma once

#include <array>
#include <functional>
#include <limits>
#include <tuple>

#include "sim/launch_fixture.hpp"

namespace npuref::test::mutations {

using sim::Copy;
using sim::Core;
using Number = std::int64_t;

inline constexpr Number kMaxInt64 = std::numeric_limits<Number>::max();
inline constexpr std::array<std::byte, 4> kWord{};

/// A kernel that is correct or faulty, depending on one parameter.
struct MutationCase {
  const char* description;
  const char* kinds;
  Number correct_value;
  Number faulty_value;
  void (*kernel)(LaunchFixture&, Core&, Number);
  const char* soc = "ascend910b";
};

inline void allocate(LaunchFixture&, Core& core, Number bytes) { core.allocate("tile", bytes); }
inline void read_at(LaunchFixture& fixture, Core& core, Number offset) {
  core.copy_in(allocate_filled(core), fixture.x, make_plain_copy(offset, 32));
}
inline void read_padded(LaunchFixture& fixture, Core& core, Number bytes) {
  core.copy_in(allocate_filled(core), fixture.x, make_padded_copy(0, bytes));
}
inline void write_at_0_or_offset(LaunchFixture& fixture, Core& core, Number offset) {
  core.copy_out(fixture.y, allocate_filled(core),
                make_plain_copy(core.index() == 0 ? 0 : offset, 32));
}
inline void read_bursts(LaunchFixture& fixture, Core& core, Number bursts) {
  core.copy_in(allocate_filled(core), fixture.x, {.bursts = bursts});
}
inline void read_with_gap(LaunchFixture& fixture, Core& core, Number gap) {
  core.copy_in(allocate_filled(core), fixture.x, {.burst_bytes = 32, .gm_gap_bytes = gap});
}

inline const std::vector<MutationCase> kMutationCases = {
    {"one byte more than the UB", "ub_overflow", 196352, 196353, allocate},
    {"a size that would overflow", "ub_overflow", 0, kMaxInt64, allocate},
    {"each half of a double buffer is rounded up", "ub_overflow", 98176, 98177,
     [](LaunchFixture&, Core& core, Number bytes) { core.allocate_double("queue", bytes); }},
    {"a 65th buffer", "ub_overflow", 64, 65,
     [](LaunchFixture&, Core& core, Number count) {
       while (count-- > 0) core.allocate("tile", 32);
     }},
    {"no free UB for a select's scratch", "ub_overflow", 188160, 188161,
     [](LaunchFixture&, Core& core, Number bytes) {
       core.allocate("tile", bytes);
       core.select_by_mask();
     }},
    {"no free UB for the software barrier", "ub_overflow", 262080, 262081,
     [](LaunchFixture&, Core& core, Number bytes) {
       core.allocate("tile", bytes);
       core.barrier();
     },
     "ascend310p"},
    {"a copy to the middle of a block", "misaligned", 32, 16,
     [](LaunchFixture& fixture, Core& core, Number offset) {
       core.copy_in(allocate_filled(core), fixture.x,
                    {.ub_offset_bytes = offset, .burst_bytes = 32});
     }},
    {"a vector operand in the middle of a block", "misaligned", 8, 4,
     [](LaunchFixture&, Core& core, Number first) {
       std::ignore = core.read<float>(allocate_filled(core), 8, first);
     }},
    {"a plain copy from the middle of an element", "misaligned", 4, 2, read_at},
    {"an atomic add to the middle of an element", "misaligned", 4, 2,
     [](LaunchFixture& fixture, Core& core, Number offset) {
       core.add_out(fixture.y, allocate_filled(core), make_padded_copy(offset, 4));
     }},
    {"a read of part of a block past the end", "over_read", 224, 228, read_at},
    {"a read that starts at the end", "out_of_bounds", 224, 256, read_at},
    {"a read before the start", "out_of_bounds", 0, -4, read_at},
    {"a read at an offset that would overflow", "out_of_bounds", 0, kMaxInt64 - 3, read_at},
    {"a write past the end", "out_of_bounds", 224, 228, write_at_0_or_offset},
    {"a copy larger than its buffer", "out_of_bounds", 256, 260, read_padded},
    {"an operand count that would overflow", "out_of_bounds", 64, kMaxInt64,
     [](LaunchFixture&, Core& core, Number count) {
       std::ignore = core.write<float>(allocate_filled(core), count);
     }},
    {"a freed buffer", "out_of_bounds", 0, 1,
     [](LaunchFixture&, Core& core, Number freed) {
       const sim::Buffer old = allocate_filled(core);
       if (freed != 0) core.release_buffers();
       allocate_filled(core);
       std::ignore = core.read<float>(old, 1);
     }},
    {"a plain copy drops its tail", "uninitialized_read", 64, 60,
     [](LaunchFixture& fixture, Core& core, Number bytes) {
       const sim::Buffer tile = core.allocate("tile", 64);
       core.copy_in(tile, fixture.x, make_plain_copy(0, bytes));
       std::ignore = core.read<float>(tile, 15);
     }},
    {"side padding without a value", "uninitialized_read", 1, 0,
     [](LaunchFixture& fixture, Core& core, Number has_value) {
       Copy copy = make_padded_copy(0, 8);
       copy.right_pad_bytes = 4;
       if (has_value != 0) copy.pad_bits = 0;
       const sim::Buffer tile = allocate_filled(core);
       core.copy_in(tile, fixture.x, copy);
       std::ignore = core.read<float>(tile, 3);
     }},
    {"workspace that was never written", "uninitialized_read", 32, 64,
     [](LaunchFixture& fixture, Core& core, Number bytes) {
       const sim::Buffer tile = allocate_filled(core);
       core.copy_out(fixture.workspace, tile, make_plain_copy(128 * core.index(), 32));
       core.copy_in(tile, fixture.workspace, make_plain_copy(128 * core.index(), bytes));
     }},
    {"an atomic add to memory that nobody cleared", "uninitialized_read", 1, 0,
     [](LaunchFixture& fixture, Core& core, Number cleared) {
       core.add_out(cleared != 0 ? fixture.y : fixture.workspace, allocate_filled(core),
                    make_plain_copy(0, 32));
     }},
    {"two cores write one element", "race", 32, 28, write_at_0_or_offset},
    {"one core reads what another writes", "race", 32, 28,
     [](LaunchFixture& fixture, Core& core, Number offset) {
       if (core.index() == 0)
         return core.copy_in(allocate_filled(core), fixture.y, make_plain_copy(0, 32));
       core.copy_out(fixture.y, allocate_filled(core), make_plain_copy(offset, 32));
     }},
    {"one core clears what another adds to", "race", 32, 0,
     [](LaunchFixture& fixture, Core& core, Number offset) {
       if (core.index() == 0)
         return core.copy_out(fixture.y, allocate_filled(core), make_plain_copy(0, 32));
       core.add_out(fixture.y, allocate_filled(core), make_plain_copy(offset, 32));
     }},
    {"strided bursts interleave", "race", 32, 36,
     [](LaunchFixture& fixture, Core& core, Number bytes) {
       Copy copy = make_padded_copy(32 * core.index(), bytes);
       copy.bursts = 3;
       copy.gm_gap_bytes = 64 - bytes;
       core.copy_out(fixture.y, allocate_filled(core), copy);
     }},
    {"scalar stores share a line", "race", 64, 60,
     [](LaunchFixture& fixture, Core& core, Number pitch) {
       core.write_scalar(fixture.y, pitch * core.index(), kWord);
     }},
    {"an idle core skips the barrier", "barrier_mismatch", 2, 1,
     [](LaunchFixture&, Core& core, Number attending) {
       if (core.index() < attending) core.barrier();
     }},
    {"two barriers in one phase", "barrier_mismatch", 1, 2,
     [](LaunchFixture&, Core& core, Number count) {
       while (count-- > 0) core.barrier();
     }},
    {"too many bursts", "bad_copy", 4095, 4096, read_bursts},
    {"a negative count of bursts", "bad_copy", 0, -1, read_bursts},
    {"a plain gap of part of a block", "bad_copy", 32, 4, read_with_gap},
    {"a plain gap that is too long", "bad_copy", Number{65535} * 32, Number{65536} * 32,
     read_with_gap},
    {"a padded burst of part of an element", "bad_copy", 8, 6, read_padded},
    {"a padded burst that is too long", "bad_copy", 8, 2097152, read_padded},
    {"310P has no padded copy", "bad_copy", 0, 1,
     [](LaunchFixture& fixture, Core& core, Number pads) {
       core.copy_in(allocate_filled(core), fixture.x,
                    pads != 0 ? make_padded_copy(0, 32) : make_plain_copy(0, 32));
     },
     "ascend310p"},
    {"310P has no atomic max", "bad_copy", 0, 1,
     [](LaunchFixture& fixture, Core& core, Number max) {
       std::invoke(max != 0 ? &Core::max_out : &Core::add_out, core, fixture.y,
                   allocate_filled(core), make_plain_copy(0, 32));
     },
     "ascend310p"},
    {"910B has no SIMT", "bad_copy", 0, 1,
     [](LaunchFixture& fixture, Core& core, Number simt) {
       std::invoke(simt != 0 ? &Core::write_global : &Core::write_scalar, core, fixture.y,
                   64 * core.index(), kWord);
     }},
    {"a write to an input", "bad_copy", 0, 1,
     [](LaunchFixture& fixture, Core& core, Number input) {
       core.copy_out(input != 0 ? fixture.x : fixture.y, allocate_filled(core),
                     make_plain_copy(32 * core.index(), 32));
     }},
    {"a loop that moves nothing", "bad_copy", 32, 0,
     [](LaunchFixture& fixture, Core& core, Number step) {
       const sim::Buffer tile = allocate_filled(core);
       for (Number offset = 0; offset < 256; offset += step)
         core.copy_in(tile, fixture.x, make_plain_copy(offset, step));
     }},
    {"a loop that never advances", "bad_copy", 32, 0,
     [](LaunchFixture& fixture, Core& core, Number step) {
       const sim::Buffer tile = allocate_filled(core);
       for (Number offset = 0; offset < 256; offset += step)
         core.copy_in(tile, fixture.x, make_plain_copy(offset, 32));
     }},
};

inline sim::Report launch_mutation(const MutationCase& mutation, Number value,
                                   const sim::LaunchOptions& options = {}) {
  LaunchFixture fixture(mutation.soc, 2, options);
  fixture.launch.phase([&](Core& core) { mutation.kernel(fixture, core, value); });
  return fixture.launch.finish();
}

}  // namespace npuref::test::mutations
