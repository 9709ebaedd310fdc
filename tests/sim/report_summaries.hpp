#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <npuref/generate.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>

#include "sim/mutation_cases.hpp"

// One line for each report, with its structured fields and no prose. Only the public API is used,
// so that this header also compiles against a released npuref.
namespace npuref::test {

/// Omits the findings about tiling data and vendor kernels, which each operator's tests cover.
inline std::string summarize_findings(const sim::Report& report) {
  std::string text;
  for (const sim::Finding& finding : report.findings) {
    if (finding.kind == sim::FindingKind::bad_record) continue;
    if (finding.kind == sim::FindingKind::vendor_hazard) continue;
    text += fmt::format(" | {} {} core {} other {} tile {} '{}' [{}, {}) x{}",
                        to_string(severity_of(finding.kind)), to_string(finding.kind), finding.core,
                        finding.other_core, finding.tile, finding.tensor, finding.begin_byte,
                        finding.end_byte, finding.occurrences);
  }
  return text;
}

inline std::string summarize_report(const sim::Report& report) {
  const sim::Traffic& traffic = report.traffic;
  std::string text =
      fmt::format(" | {} cores, traffic {} {} {} {}", report.cores.size(), traffic.moved_bytes,
                  traffic.padding_bytes, traffic.reread_bytes, traffic.copies);
  for (const sim::CoreUsage& core : {report.cores.front(), report.cores.back()}) {
    text += fmt::format(", usage {} {} {} {}", core.ub_peak_bytes, core.read_bytes,
                        core.written_bytes, core.tiles);
  }
  return text + summarize_findings(report);
}

inline std::vector<Call> describe_pinned_calls() {
  using enum DType;
  std::vector<Call> calls;
  const auto add = [&](const char* op, const char* soc, Problem problem) {
    problem.platform = find_platform(soc);
    calls.push_back(describe(op, problem));
  };
  for (const char* op : {"deep_norm", "deep_norm_grad", "add_layer_norm", "add_layer_norm_grad"}) {
    add(op, "910b", {f16, {300, 133}});
    add(op, "310p", {f32, {19, 1001}});
    add(op, "910b", {f32, {3, 40001}});
  }
  add("add_layer_norm_grad", "950", {bf16, {200, 77}});
  add("add_layer_norm_grad", "910b", {f32, {100, 70}, {{"deterministic", true}}});
  for (const char* soc : {"910b", "310p", "950"}) {
    add("histogram", soc, {f32, {100003}});
    add("histc", soc, {i32, {5001}, {{"bins", std::int64_t{70001}}}});
  }
  for (const Shape& shape : {Shape{999, 1}, Shape{9, 7}, Shape{20001, 5}, Shape{1200, 65}}) {
    add("matrix_diag", "950", {f32, shape});
  }
  for (const char* op : {"dynamic_scatter", "dynamic_scatter_grad"}) {
    for (const char* reduce : {"mean", "max"}) {
      add(op, "910b",
          {f32, {700, 5}, {{"reduce", std::string(reduce)}, {"voxels", std::int64_t{150}}}});
    }
  }
  return calls;
}

/// The faulty kernels, then each built-in with the planner's tiling, with half the UB, and with
/// each field of the tiling data incremented.
inline std::vector<std::string> summarize_pinned_reports() {
  std::vector<std::string> lines;
  lines.reserve(std::size(mutations::kMutationCases));
  for (const mutations::MutationCase& mutation : mutations::kMutationCases) {
    lines.push_back(mutation.description +
                    summarize_report(launch_mutation(mutation, mutation.faulty_value)));
  }
  for (const Call& described : describe_pinned_calls()) {
    Call call = generate(described);
    const std::string label = fmt::format("{} {} {}", call.op().name, call.platform().name,
                                          to_string(call.input(0).spec()));
    const Plan planned = plan(call);
    Outputs outputs(call.op());
    lines.push_back(label + summarize_report(simulate(call, outputs)));
    const auto add_findings = [&](std::string_view mutation, const Tiling& tiling) {
      const std::string findings = summarize_findings(simulate(call, tiling, outputs));
      if (!findings.empty()) lines.push_back(fmt::format("  {}{}", mutation, findings));
    };
    for (const FieldInfo& field : planned.tiling.layout()) {
      if (field.type == DType::boolean) continue;
      Tiling tiling = planned.tiling;
      tiling.set(field.name, tiling.get(field.name) + 1);
      add_findings(field.name, tiling);
    }
    Platform platform = call.platform();
    platform.ub_bytes = std::max<std::int64_t>(planned.ub_peak_bytes / 2, 1024);
    call.set_platform(platform);
    add_findings("half the UB", planned.tiling);
  }
  return lines;
}

}  // namespace npuref::test
