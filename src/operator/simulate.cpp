#include <npuref/simulate.hpp>

#include <optional>

#include <npuref/tiling/plan.hpp>

#include "core/fail.hpp"
#include "core/interruption.hpp"
#include "core/optional.hpp"
#include "operator/entry.hpp"
#include "operator/operator.hpp"
#include "operator/validation.hpp"
#include "sim/sanitizer/findings.hpp"
#include "tiling/launch_values.hpp"

namespace npuref {
namespace {

std::vector<sim::FieldDifference> find_differences(const Tiling& given, const Tiling& planned) {
  std::vector<sim::FieldDifference> found;
  for (const auto& [name, member] : kLaunchValues) {
    if (given.*member != Tiling::kNotGiven && given.*member != planned.*member) {
      found.push_back(
          {std::string(name), std::to_string(given.*member), std::to_string(planned.*member)});
    }
  }
  for (const FieldInfo& field : given.layout()) {
    if (planned.has_field(field.name) && given.get(field.name) != planned.get(field.name)) {
      found.push_back({std::string(field.name), given.text(field.name), planned.text(field.name)});
    }
  }
  return found;
}

/// Tiling data that the planner knows cannot work is a fault, even if the kernel reports none.
void add_hazard(const std::string& hazard, sim::Report& report) {
  // An operator also warns of a hazard in its kernel, since a user's tiling data may have it.
  std::erase_if(report.findings, [&](const sim::Finding& finding) {
    return finding.kind == sim::FindingKind::vendor_hazard && finding.message == hazard;
  });
  if (!report.has_fault()) {
    report.findings.push_back(sim::make_finding(sim::FindingKind::bad_record, {}, hazard));
  }
  report.findings.push_back(sim::make_finding(
      sim::FindingKind::vendor_hazard, {},
      fmt::format("the vendor's planner accepts this problem, though {}", hazard)));
  sim::sort_by_severity(report.findings);
}

/// `specified` is the caller's tiling, or null for the planner's.
sim::Report run_device_kernel(const BoundCall& bound, const Tiling* specified, Outputs& outputs) {
  std::optional<Plan> planned;
  if (specified == nullptr || bound.op().has_part(Part::planner)) {
    require_planner(bound.call());
    try {
      planned = plan(bound);
    } catch (const NoPlanError&) {
      // The user's planner may accept a problem that the vendor's rejects.
      if (specified == nullptr || specified->tiling_key == Tiling::kNotGiven) throw;
    }
  }
  Tiling tiling = specified != nullptr ? *specified : require_value(planned).tiling;
  // A built-in operator, which has no reference count, derives all but the key from the tiling
  // data.
  const bool is_builtin = bound.op().share().use_count() == 0;
  for (const auto& [name, member] : kLaunchValues) {
    if (planned && tiling.*member == Tiling::kNotGiven &&
        (member == &Tiling::tiling_key || !is_builtin)) {
      tiling.*member = planned->tiling.*member;
    }
  }
  bound.is_dry_run ? outputs.bind(bound.call(), bound.outputs)
                   : outputs.bind_for_kernel(bound.call(), bound.outputs);
  sim::Report report = bound.op().get_parts().device_kernel(bound, tiling, outputs);
  if (!planned) return report;
  report.differences = find_differences(tiling, planned->tiling);
  if (planned->hazard && report.differences.empty()) add_hazard(*planned->hazard, report);
  return report;
}

sim::Report run_dry(const Call& call, const Tiling* tiling) {
  return enter(call.op(), [&] {
    call.op().require_part(Part::device_kernel);
    if (!call.op().get_parts().supports_dry_run) {
      fail(
          "a dry run cannot check this kernel, since its addresses depend on the data or it does "
          "not declare supports_dry_run; simulate it with data");
    }
    BoundCall bound(call);
    bound.is_dry_run = true;
    Outputs outputs(call.op(), [](std::size_t /*index*/, const TensorSpec& spec) {
      return Tensor({nullptr, spec.dtype, spec.shape}, nullptr);
    });
    return run_device_kernel(bound, tiling, outputs);
  });
}

}  // namespace

Plan plan(const BoundCall& bound) {
  poll_interruption();  // Deriving cases plans many thousands of calls outside any parallel loop.
  require_planner(bound.call());
  return bound.op().get_parts().planner(bound);
}

Plan plan(const Call& call) {
  return enter(call, Part::planner, [](const BoundCall& bound) { return plan(bound); });
}

sim::Report simulate(const Call& call, Outputs& outputs) {
  return enter(call, Part::device_kernel,
               [&](const BoundCall& bound) { return run_device_kernel(bound, nullptr, outputs); });
}

sim::Report simulate(const Call& call, const Tiling& tiling, Outputs& outputs) {
  return enter(call, Part::device_kernel,
               [&](const BoundCall& bound) { return run_device_kernel(bound, &tiling, outputs); });
}

sim::Report dry_run(const Call& call) { return run_dry(call, nullptr); }
sim::Report dry_run(const Call& call, const Tiling& tiling) { return run_dry(call, &tiling); }

}  // namespace npuref
