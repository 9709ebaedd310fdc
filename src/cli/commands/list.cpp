#include <npuref/io/reports.hpp>

#include "cli/command.hpp"
#include "io/json.hpp"

namespace npuref::cli {
namespace {

using io::Json;

Json serialize_tensors(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    list.push_back(
        {{"name", tensor.name}, {"optional", tensor.optional}, {"summary", tensor.summary}});
  }
  return list;
}

Json serialize_operator(const OperatorInfo& op) {
  Json json = {{"name", op.name},
               {"summary", op.summary},
               {"inputs", serialize_tensors(op.inputs)},
               {"outputs", serialize_tensors(op.outputs)},
               {"attributes", Json::array()}};
  for (const AttributeInfo& attribute : op.attributes) {
    json["attributes"].push_back({{"name", attribute.name},
                                  {"default", io::to_json(attribute.default_value)},
                                  {"choices", attribute.choices},
                                  {"summary", attribute.summary}});
  }
  for (const DType dtype : op.dtypes) json["dtypes"].push_back(to_string(dtype));
  for (const SocFamily family : op.families) json["socs"].push_back(to_string(family));
  return json;
}

Status run_list(const Arguments& arguments, Console& console) {
  const auto name = arguments.text("OP");
  std::vector<const OperatorInfo*> shown(operators().begin(), operators().end());
  if (name) shown = {&find_operator(*name)};
  Json json;
  std::string text;
  for (const OperatorInfo* op : shown) {
    json["operators"].push_back(serialize_operator(*op));
    text += to_text(*op) + (name ? "" : "\n");
  }
  if (!name) text += "SoCs:\n";
  for (const Platform& soc : known_platforms()) {
    json["socs"].push_back(io::to_json(soc));
    if (name) continue;
    text += fmt::format("  {:<18} {:>2} cores, {} bytes of Unified Buffer\n", soc.name, soc.cores,
                        soc.ub_bytes);
  }
  console.print(console.json() ? io::dump(json) : text);
  return Status::ok;
}

}  // namespace

Command list_command() {
  return {"list",
          "Show the operators with their tensors and attributes, and the SoCs",
          "npuref list deep_norm",
          {{"OP", "OP", "Only this operator"}},
          &run_list};
}

}  // namespace npuref::cli
