// Injects tiling faults into an otherwise correct kernel. The derived cases must detect each.

#include <algorithm>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include <npuref/cases/derive.hpp>
#include <npuref/cases/test.hpp>

#include "support/catch.hpp"

namespace npuref {
namespace {

/// How a plan distributes the work, and the first input, which every operator reads in that order.
class TileLayout {
 public:
  TileLayout(const Call& call, const Plan& plan) : call_(call), plan_(plan) {
    for (const CoreGroup& group : plan.split) {
      if (group.units == 0) continue;
      busy_core_count_ += group.cores;
      unit_count_ += group.cores * group.units;
      last_ = group;
    }
  }

  [[nodiscard]] bool has_several_cores() const { return busy_core_count_ > 1; }
  [[nodiscard]] bool has_idle_cores() const { return busy_core_count_ < call_.platform().cores; }
  [[nodiscard]] bool has_short_last_core() const { return last_.units < get_first_group().units; }
  [[nodiscard]] bool has_several_tiles() const { return get_first_group().tiles > 1; }
  [[nodiscard]] std::int64_t get_row_bytes() const {
    const TensorView& x = call_.input(0);
    return x.shape().rank() == 0 ? x.bytes() : x.shape().last(1).elements() * size_bytes(x.dtype());
  }
  [[nodiscard]] std::int64_t get_first_core_bytes() const {
    return count_bytes(get_first_group().units);
  }
  [[nodiscard]] std::int64_t get_last_core_bytes() const { return count_bytes(last_.units); }

 private:
  [[nodiscard]] const CoreGroup& get_first_group() const { return plan_.split.front(); }
  [[nodiscard]] std::int64_t count_bytes(std::int64_t units) const {
    const TensorView& x = call_.input(0);
    return std::max<std::int64_t>(x.elements() * units / unit_count_, 1) * size_bytes(x.dtype());
  }

  const Call& call_;
  const Plan& plan_;
  std::int64_t busy_core_count_ = 0;
  std::int64_t unit_count_ = 0;
  CoreGroup last_;
};

using Bytes = std::span<std::byte>;

/// What a buffer that was never loaded holds here.
void clear_bytes(Bytes bytes) { std::ranges::fill(bytes, std::byte{0}); }

struct TilingFault {
  std::string name;
  std::function<bool(const TileLayout&)> is_triggered;
  /// Makes the first input what the kernel would in effect have read.
  std::function<void(const TileLayout&, Bytes x)> corrupt_input;
};

std::vector<TilingFault> list_tiling_faults() {
  return {
      {"a row's partial last block is not loaded",
       [](const TileLayout& t) {
         return t.get_row_bytes() > kBlockBytes && t.get_row_bytes() % kBlockBytes != 0;
       },
       [](const TileLayout& t, Bytes x) { clear_bytes(x.last(t.get_row_bytes() % kBlockBytes)); }},
      {"a row shorter than a block makes a copy of no blocks",
       [](const TileLayout& t) { return t.get_row_bytes() < kBlockBytes; },
       [](const TileLayout& t, Bytes x) { clear_bytes(x.last(t.get_row_bytes())); }},
      {"a full last block is taken for an empty tail",
       [](const TileLayout& t) { return t.get_row_bytes() % kBlockBytes == 0; },
       [](const TileLayout&, Bytes x) { clear_bytes(x.last(kBlockBytes)); }},
      {"the core count is rounded down, so a short last core never starts",
       std::mem_fn(&TileLayout::has_short_last_core),
       [](const TileLayout& t, Bytes x) { clear_bytes(x.last(t.get_last_core_bytes())); }},
      {"with idle cores, the last range goes to the device's last core, which is not launched",
       std::mem_fn(&TileLayout::has_idle_cores),
       [](const TileLayout& t, Bytes x) { clear_bytes(x.last(t.get_last_core_bytes())); }},
      {"the last core forgets its offset and reads the first core's range",
       std::mem_fn(&TileLayout::has_several_cores),
       [](const TileLayout& t, Bytes x) {
         std::memmove(x.last(t.get_last_core_bytes()).data(), x.data(), t.get_last_core_bytes());
       }},
      {"a core's last tile is used before it has all arrived",
       std::mem_fn(&TileLayout::has_several_tiles),
       [](const TileLayout& t, Bytes x) {
         clear_bytes(x.first(t.get_first_core_bytes())
                         .last(std::min(t.get_first_core_bytes(), kBlockBytes)));
       }},
  };
}

bool is_triggered(const TilingFault& fault, const Call& call, const Plan& plan) {
  return call.input(0).elements() != 0 && !plan.split.empty() &&
         fault.is_triggered(TileLayout(call, plan));
}

Kernel make_faulty_kernel(const TilingFault& fault) {
  return [fault](Trial& trial) {
    Call call = trial.call();
    if (const auto& plan = trial.plan(); plan && is_triggered(fault, call, *plan)) {
      const Tensor x = Tensor::copy_of(call.input(0));
      fault.corrupt_input(TileLayout(call, *plan), Bytes(x.data(), x.bytes()));
      call.set_input(0, x);
    }
    Outputs outputs = trial.outputs();
    run(call, outputs);
  };
}

/// Stops at the first failure, and leaves out the cases that the fault cannot affect, to be quick.
bool is_detected(const TilingFault& fault, std::span<const Case> cases) {
  return std::ranges::any_of(cases, [&](const Case& entry) {
    const Call call = describe(entry);
    if (!is_triggered(fault, call, plan(call))) return false;
    const TestReport report = test_cases({&entry, 1}, make_faulty_kernel(fault),
                                         {.coverage = false, .shrunk_failures = 0});
    const std::optional<Failure>& failure = report.cases.front().failure;
    return failure && failure->kind == FailureKind::mismatch;
  });
}

TEST_CASE("each operator's derived cases detect every injected tiling fault") {
  const TilingFault no_fault = {"none", [](const TileLayout&) { return true; },
                                [](const TileLayout&, Bytes) {}};
  for (const OperatorInfo* op : operators()) {
    if (op->planner_only) continue;
    const std::vector<Case> cases = derive_cases(op->name, {.dtypes = {op->dtypes.front()}});
    CAPTURE(op->name);
    CHECK_FALSE(is_detected(no_fault, std::span(cases).first(3)));
    for (const TilingFault& fault : list_tiling_faults()) {
      CAPTURE(fault.name);
      CHECK(is_detected(fault, cases));
    }
  }
}

}  // namespace
}  // namespace npuref
