#include "ops/histogram/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace npuref::ops::histogram {
namespace {

constexpr std::int64_t kMembaseWindowBins = 16320;
constexpr std::int64_t kSimtThreads = 512;

MembasePlan make_membase_plan(const Task& task, const Platform& platform) {
  const bool is_310p = platform.family == SocFamily::ascend310p;
  const std::int64_t tile = (is_310p ? 16000 : 16320) / (task.dtype == DType::i64 ? 2 : 1);
  const auto make_core_elements = [&](std::int64_t elements) {
    return CoreElements{elements, elements / tile, tile, elements % tile};
  };
  const std::int64_t even = task.elements / platform.cores;
  return {.dtype = task.dtype,
          .through_workspace = is_310p,
          .block_dim = even > 0 ? platform.cores : std::min<std::int64_t>(task.elements, 1),
          .bins = task.bins,
          .window_bins = kMembaseWindowBins,
          .former_core_count = 1,
          .former = make_core_elements(even + task.elements % platform.cores),
          .tail = make_core_elements(even)};
}

SimtPlan make_simt_plan(const Task& task, const Platform& platform) {
  SimtPlan plan{
      .bins = task.bins,
      .window_bins = std::max<std::int64_t>(platform.ub_bytes - sim::kSimtCacheBytes, 0) / 4,
      .counting = Partition::over_cores(task.elements, platform.cores),
      .clearing = Partition::over_cores(task.bins, platform.cores)};
  if (task.bins >= plan.window_bins) {
    plan.strategy = task.elements > task.bins / 100 ? Strategy::windowed : Strategy::direct;
  }
  plan.converts_counts =
      task.count_dtype == DType::f32 && task.deterministic && plan.strategy != Strategy::direct;
  plan.block_dim = std::max(plan.counting.chunk_count, plan.clearing.chunk_count);
  return plan;
}

Plan explain(const MembasePlan& plan, const Task& task, const Platform& platform) {
  Plan result{.tiling = encode_tiling(plan),
              .strategy = plan.bins <= plan.window_bins ? "resident" : "windowed",
              .unit = "elements",
              .cuts = {{"tile", plan.former.elements, plan.former.tile_elements},
                       {"window", plan.bins, plan.window_bins}}};
  result.tiling.tiling_key = get_membase_key(task.dtype);
  result.tiling.workspace_bytes = platform.system_workspace_bytes() + plan.user_workspace_bytes();
  const auto add_group = [&](std::int64_t cores, const CoreElements& core_elements) {
    if (cores > 0)
      result.split.push_back({cores, core_elements.elements, core_elements.tiles().chunk_count});
  };
  const std::int64_t longer_cores = plan.former.elements > plan.tail.elements ? 1 : 0;
  add_group(longer_cores, plan.former);
  add_group(plan.block_dim - longer_cores, plan.tail);
  if (task.elements == 0) {
    result.hazard = "x is empty, which gives a block dim of 0";
  } else if (task.bins >= kTwoTo31) {
    result.hazard = fmt::format("{} bins wrap the kernel's 32-bit bin index", task.bins);
  }
  add_buffers(result, plan.buffers(plan.former), platform.ub_bytes + plan.spare_ub_bytes());
  return result;
}

std::optional<std::string> find_simt_hazard(const SimtPlan& plan, const Platform& platform) {
  if (plan.window_bins == 0) {
    return fmt::format(
        "the data cache takes {} of the Unified Buffer's {} bytes, which leaves no "
        "capacity for a counter",
        sim::kSimtCacheBytes, platform.ub_bytes);
  }
  if (plan.converts_counts && plan.strategy == Strategy::windowed &&
      plan.clearing.size > plan.window_bins) {
    return fmt::format("a core clears its {} bins by one copy from a buffer of only {} counters",
                       plan.clearing.size, plan.window_bins);
  }
  const std::int64_t longest = std::max(plan.counting.size, plan.clearing.size);
  if (longest > kTwoTo31 - kSimtThreads) {
    return fmt::format("a core's range of {} wraps the kernel's 32-bit index", longest);
  }
  return std::nullopt;
}

Plan explain(const SimtPlan& plan, const Task& task, const Platform& platform) {
  constexpr std::array kNames = {"resident", "windowed", "direct"};
  const std::int64_t passes = plan.window_bins > 0 ? plan.windows().chunk_count : 0;
  Plan result{.tiling = encode_tiling(plan),
              .strategy = kNames.at(static_cast<std::size_t>(plan.strategy) - 1),
              .hazard = find_simt_hazard(plan, platform),
              .unit = "elements",
              .split = make_core_groups(plan.counting, [&](std::int64_t) { return passes; })};
  if (plan.strategy != Strategy::direct && passes > 0) {
    result.cuts = {{"window", plan.bins, plan.window_bins}};
  }
  result.tiling.tiling_key = get_simt_key(task, plan.strategy);
  result.tiling.workspace_bytes = platform.system_workspace_bytes();
  add_buffers(result, std::array{plan.counters()}, platform.ub_bytes);
  return result;
}

}  // namespace

std::array<UbBuffer, 6> MembasePlan::buffers(const CoreElements& of_core) const {
  const std::int64_t element_bytes = size_bytes(dtype);
  const std::int64_t counter_bytes = 4 * (window_bins + kCountersPerBlock);
  const std::int64_t extra = through_workspace ? 1 : 0;
  return {{{"x", of_core.tile_elements * element_bytes, 2},
           {"min", 32 * element_bytes},
           {"max", 32 * element_bytes},
           {"counters", counter_bytes},
           {"earlier counters", extra * counter_bytes},
           {"barrier flags", extra * kBlockBytes * block_dim}}};
}

UbBuffer SimtPlan::counters() const {
  if (strategy == Strategy::direct) return {"counters", 0};
  return {"counters", 4 * (strategy == Strategy::resident ? bins : window_bins)};
}

DevicePlan make_plan(const Task& task, const Platform& platform) {
  if (platform.family == SocFamily::ascend950) return make_simt_plan(task, platform);
  return make_membase_plan(task, platform);
}

std::int64_t get_membase_key(DType dtype) {
  using enum DType;
  constexpr std::array kOrder = {f32, i32, i8, u8, i16, i64, f16};
  return std::ranges::find(kOrder, dtype) - kOrder.begin();
}

std::int64_t get_simt_key(const Task& task, Strategy strategy) {
  const std::int64_t key =
      100 * static_cast<std::int64_t>(strategy) + get_membase_key(task.dtype) + 1;
  if (task.count_dtype != DType::f32) return key;
  return key + (task.deterministic ? 1010 : 10);
}

void require_device_counts(const Task& task, const Platform& platform) {
  if (task.dtype == DType::bf16) {
    fail<NoPlanError>(
        "x has dtype bf16, which the device's kernel does not support; convert it to f32, or use "
        "run, golden or check");
  }
  if (task.count_dtype == DType::f32 &&
      (platform.family != SocFamily::ascend950 || !is_float(task.dtype))) {
    fail<NoPlanError>(
        "out_dtype is f32 for {} data on {}, but only ascend950 counts in f32, and only f32 or f16 "
        "data; use out_dtype i32, or run, golden or check",
        to_string(task.dtype), platform.name);
  }
}

Plan explain_plan(const Task& task, const Platform& platform) {
  require_device_counts(task, platform);
  return std::visit([&](const auto& plan) { return explain(plan, task, platform); },
                    make_plan(task, platform));
}

}  // namespace npuref::ops::histogram
