#include <npuref/cases/list.hpp>
#include <npuref/cases/test.hpp>

#include "io/json.hpp"

namespace npuref {
namespace {

using io::Json;

Json format_failure_json(const Failure& failure) {
  Json json = {
      {"kind", to_string(failure.kind)}, {"message", failure.message}, {"log", failure.log}};
  if (failure.verdict) json["check"] = Json::parse(to_json(*failure.verdict));
  return json;
}

Json format_case_json(const CaseResult& result) {
  const Case& entry = result.entry;
  const auto extents = entry.problem.shape.extents();
  Json json = {{"number", result.position + 1},
               {"name", entry.name},
               {"op", entry.op},
               {"dtype", to_string(entry.problem.dtype)},
               {"shape", std::vector(extents.begin(), extents.end())},
               {"status", to_string(result.outcome)}};
  if (result.outcome != Outcome::passed) json["reason"] = result.reason;
  if (result.tiling_key) json["tiling_key"] = *result.tiling_key;
  if (!entry.adaptations.empty()) json["adapted"] = entry.adaptations;
  if (!result.no_plan_reason.empty()) json["no_plan"] = result.no_plan_reason;
  if (!result.warnings.empty()) json["warnings"] = result.warnings;
  if (result.failure || result.outcome == Outcome::inconclusive) {
    json["case"] = Json::parse(to_json_line(entry));
  }
  if (result.failure) json["failure"] = format_failure_json(*result.failure);
  if (result.verdict) json["check"] = Json::parse(to_json(*result.verdict));
  if (const std::optional<Shrunk>& shrunk = result.shrunk) {
    json["shrunk"] = {{"case", Json::parse(to_json_line(shrunk->entry))},
                      {"failure", format_failure_json(shrunk->failure)},
                      {"trials", shrunk->trials},
                      {"reproduced", shrunk->reproduced}};
  }
  if (!result.kept_folder.empty()) json["files"] = result.kept_folder;
  if (!result.rerun.empty()) json["rerun"] = result.rerun;
  return json;
}

Json format_coverage_json(const Coverage& covered) {
  return {{"op", covered.op},
          {"soc", covered.platform.name},
          {"platform_count", covered.platform_count},
          {"reached_keys", covered.reached_keys},
          {"missed_keys", covered.missed_keys},
          {"reached_boundaries", covered.reached_boundaries},
          {"missed_boundaries", covered.missed_boundaries}};
}

}  // namespace

std::string to_json(const TestReport& report) {
  const char* verdict = report.is_inconclusive() ? "inconclusive" : "fail";
  Json json = {{"pass", report.ok()},
               {"verdict", report.ok() ? "pass" : verdict},
               {"passed", report.passed},
               {"failed", report.failed},
               {"inconclusive", report.inconclusive},
               {"skipped", report.skipped},
               {"errors", report.errors},
               {"seconds", report.seconds},
               {"coverage", Json::array()},
               {"cases", Json::array()}};
  if (!report.error.empty()) json["error"] = report.error;
  for (const Coverage& covered : report.coverage) {
    json["coverage"].push_back(format_coverage_json(covered));
  }
  for (const CaseResult& result : report.cases) json["cases"].push_back(format_case_json(result));
  return io::dump(json);
}

}  // namespace npuref
