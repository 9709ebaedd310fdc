#include <cmath>
#include <string>

#include <nlohmann/json.hpp>

#include <npuref/oracle/verdict.hpp>

namespace npuref {
namespace {

using Json = nlohmann::ordered_json;

Json make_number_json(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

Json make_worst_json(const std::vector<Mismatch>& worst) {
  Json list = Json::array();
  for (const Mismatch& each : worst) {
    list.push_back({{"index", each.index},
                    {"coordinates", each.coordinates},
                    {"got", make_number_json(each.got)},
                    {"expected", make_number_json(each.expected)},
                    {"allowed", make_number_json(each.allowed)},
                    {"got_text", each.got_text},
                    {"expected_text", each.expected_text}});
  }
  return list;
}

Json make_rule_json(const RuleVerdict& rule) {
  Json figures = Json::object();
  Json limits = Json::object();
  for (const Figure& figure : rule.figures) {
    figures[std::string(figure.name)] = make_number_json(figure.value);
    if (figure.limit) limits[std::string(figure.name)] = make_number_json(*figure.limit);
  }
  return {{"pass", rule.passed},
          {"verdict", get_result_name(rule)},
          {"required", rule.required},
          {"mismatches", rule.mismatches},
          {"figures", figures},
          {"limits", limits},
          {"fails_correct_result", rule.fails_correct_result},
          {"note", rule.note}};
}

Json make_output_json(const OutputVerdict& output) {
  Json rules = Json::object();
  for (const RuleVerdict& rule : output.rules) {
    rules[std::string(to_string(rule.rule))] = make_rule_json(rule);
  }
  const auto extents = output.spec.shape.extents();
  return {{"pass", output.passed},
          {"verdict", get_result_name(output)},
          {"mismatches", output.mismatches},
          {"dtype", to_string(output.spec.dtype)},
          {"shape", std::vector(extents.begin(), extents.end())},
          {"rules", rules},
          {"worst", make_worst_json(output.worst)}};
}

}  // namespace

std::string to_json(const Verdict& verdict) {
  Json json = {{"pass", verdict.passed}, {"verdict", get_result_name(verdict)}};
  if (verdict.inconclusive) json["reason"] = get_inconclusive_reason(verdict);
  if (!verdict.op.empty()) json["op"] = verdict.op;
  json["outputs"] = Json::object();
  for (const OutputVerdict& output : verdict.outputs) {
    json["outputs"][output.name] = make_output_json(output);
  }
  json["unchecked"] = verdict.unchecked;
  json["warnings"] = verdict.warnings;
  json["diagnosis"] = Json::array();
  for (const Diagnosis& each : verdict.diagnosis) {
    json["diagnosis"].push_back({{"cause", to_string(each.cause)},
                                 {"output", each.output},
                                 {"cores", each.cores},
                                 {"message", each.message}});
  }
  return json.dump();
}

}  // namespace npuref
