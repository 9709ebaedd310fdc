#pragma once

#include <cstdint>

#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "support/catch.hpp"
#include "support/tensors.hpp"

namespace npuref::test {

/// Changes each field of the call's record in turn, slightly and wildly. The simulation must report
/// a fault, or else give what `run` gives.
inline void check_damaged_records(const Call& call) {
  const Outputs expected = run(call);
  const Tiling sound = plan(call).tiling;
  for (const FieldInfo& field : sound.layout()) {
    const std::int64_t was = sound.get(field.name);
    const bool is_wide = size_bytes(field.type) == 8;
    for (std::int64_t value : {was - 1, was + 1, std::int64_t{0xFFFFFFFF}, INT64_MIN}) {
      if (!is_wide) value &= field.type == DType::boolean ? 1 : 0xFFFFFFFF;
      CAPTURE(field.name, was, value);
      Tiling damaged = sound;
      damaged.set(field.name, value);
      Outputs outputs = guarded_outputs(call);
      CHECK((simulate(call, damaged, outputs).has_fault() || same_bits(outputs, expected)));
    }
  }
}

}  // namespace npuref::test
