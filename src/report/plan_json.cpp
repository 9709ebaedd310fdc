#include <bit>

#include <npuref/io/reports.hpp>

#include "io/json.hpp"

namespace npuref {
namespace {

using io::Json;

Json make_fields_json(const Tiling& tiling) {
  Json fields = Json::object();
  for (const FieldInfo& field : tiling.layout()) {
    const std::int64_t value = tiling.get(field.name);
    Json& entry = fields[std::string(field.name)];
    if (field.type == DType::f32) {
      entry = std::bit_cast<float>(static_cast<std::uint32_t>(value));
    } else if (field.type == DType::u64) {
      entry = static_cast<std::uint64_t>(value);
    } else {
      entry = value;
    }
  }
  return fields;
}

Json to_json_or_null(std::int64_t value) {
  return value == sim::Finding::kNone ? Json() : Json(value);
}

}  // namespace

std::string to_json(const Call& call, const Plan& plan) {
  const Tiling& tiling = plan.tiling;
  Json json = {{"op", call.op().name},
               {"soc", call.platform().name},
               {"strategy", plan.strategy},
               {"vendor_tiling", plan.is_vendor_tiling}};
  if (plan.hazard) json["hazard"] = *plan.hazard;
  if (tiling.tiling_key != Tiling::kNotGiven) {
    json["tiling_key"] = tiling.tiling_key;
    json["block_dim"] = tiling.block_dim;
    json["workspace_bytes"] = tiling.workspace_bytes;
  }
  for (const auto& [name, value] : plan.figures) json[std::string(name)] = value;
  json["fields"] = make_fields_json(tiling);
  json["hex"] = tiling.hex();
  json["words"] = tiling.words();
  json["ub_peak_bytes"] = plan.ub_peak_bytes;
  json["unit"] = plan.unit;
  json["split"] = Json::array();
  for (const CoreGroup& group : plan.split) {
    json["split"].push_back(
        {{"cores", group.cores}, {"units", group.units}, {"tiles", group.tiles}});
  }
  return io::dump(json);
}

std::string to_json(const sim::Report& report) {
  Json findings = Json::array();
  for (const sim::Finding& finding : report.findings) {
    findings.push_back({{"kind", to_string(finding.kind)},
                        {"severity", to_string(severity_of(finding.kind))},
                        {"core", to_json_or_null(finding.core)},
                        {"other_core", to_json_or_null(finding.other_core)},
                        {"tile", to_json_or_null(finding.tile)},
                        {"tensor", finding.tensor},
                        {"begin_byte", finding.begin_byte},
                        {"end_byte", finding.end_byte},
                        {"occurrences", finding.occurrences},
                        {"message", finding.message}});
  }
  Json cores = Json::array();
  for (const sim::CoreUsage& core : report.cores) {
    cores.push_back({{"ub_peak_bytes", core.ub_peak_bytes},
                     {"read_bytes", core.read_bytes},
                     {"written_bytes", core.written_bytes},
                     {"tiles", core.tiles}});
  }
  Json differences = Json::array();
  for (const sim::FieldDifference& each : report.differences) {
    differences.push_back(
        {{"field", each.field}, {"given", each.given}, {"planned", each.planned}});
  }
  return io::dump({{"findings", findings},
                   {"cores", cores},
                   {"load_imbalance", report.load_imbalance()},
                   {"padding_share", report.traffic.padding_share()},
                   {"reread_share", report.traffic.reread_share()},
                   {"differences", differences}});
}

}  // namespace npuref
