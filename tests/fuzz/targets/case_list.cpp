#include <algorithm>

#include <npuref/cases/list.hpp>
#include <npuref/run.hpp>

#include "fuzz/target.hpp"
#include "support/tensors.hpp"

namespace npuref::fuzz {
namespace {

constexpr std::int64_t kMaxElementsToDraw = 256;

constexpr auto kWrittenLists = std::to_array<std::string_view>({
    R"(# every key
{"op":"histc","dtype":"f32","shape":"9","attrs":{"min":-4,"max":"4","bins":3.0},"name":"a","seed":7,"soc":"910b3","values":{"x":{"normal":[0,2],"outliers":true,"specials":["nan"]}}}
{"op":"dynamic_scatter_grad","dtype":"f32","shape":[1,8],"attrs":{"voxels":2}}
{"op":"deep_norm","dtype":"f16","shape":[2,3],"soc":{"family":"310p3","cores":2,"ub_bytes":4096,"name":"b"},"input_dtypes":{"x":"f16"},"values":{"gx":{"uniform":[-1,1]}},"adapted":["c"],"skip":"d"})",
    R"csv(testcase_name,op_name,input_shapes,input_dtypes,input_data_ranges,input_formats,attributes,soc_series,is_enabled,manual_input_binaries
a,histogram_v2,"((9,), (1,), (1,))","('int8',)","((-300, 9, 0), (-4, 2), (None, 5.5))","('ND',)","{'bins': 4}","('Ascend950', '-Ascend310P')",True,"['x.bin']"
b,MatrixDiag,"[[2, 3]]",float16,"(-1e9, float('inf'))",,,,0,
)csv",
    "A title\r\nop_name;input_shapes;input_dtypes;attributes\r\n# a comment\r\n"
    "DeepNorm;((2,3),(2,3),(3,),(3,),None);bf16;\"{\"\"alpha\"\": 0.5,\r\n'epsilon': 1e-6}\"\r\n",
    R"([{"id":1,"aclnn_name":"aclnnHistc","inputs":[
{"name":"self","type":"tensor","dtype":"int32","shape":[5],"range_values":[-9,9]},
{"name":"bins","type":"attr","range_values":[1,8]},
{"name":"min","type":"scalar","range_values":3.5},{"name":"max","type":"scalar","range_values":[-2,-1]}]},
{"id":"b","aclnn_name":"MatrixDiag","inputs":[[],{"name":"x","type":"tensors","range_values":"null"}]}])",
});

/// A TTK table with the operands of a described call.
std::string table_of(const Call& call) {
  std::string shapes;
  std::string dtypes;
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    const TensorView& input = call.input(index);
    shapes.append(input.present() ? to_string(input.shape()) : "None").append(",");
    dtypes.append("'").append(numpy_name(input.dtype())).append("',");
  }
  return "op_name\tinput_shapes\tinput_dtypes\tinput_data_ranges\tattributes\n" +
         std::string(call.op().name) + "\t(" + shapes + ")\t(" + dtypes + ")\t(-1,1)\t{}\n";
}

std::vector<std::string> seeds() {
  std::vector<std::string> lists(kWrittenLists.begin(), kWrittenLists.end());
  for (const OperatorInfo* op : operators()) {
    if (op->planner_only) continue;
    const Call call = describe(op->name, {op->dtypes.front(), {4, 8}, usual_attributes(*op)});
    lists.push_back(to_json_line({.op = std::string(op->name), .problem = problem_of(call)}));
    lists.push_back(table_of(call));
  }
  return lists;
}

/// Outputs count too, since saved inputs come from a forward pass.
bool is_small(const Call& call) {
  const auto fits = [](const Shape& shape) {
    return shape.elements() <= kMaxElementsToDraw &&
           std::ranges::all_of(shape.extents(),
                               [](std::int64_t extent) { return extent <= kMaxElementsToDraw; });
  };
  for (std::size_t index = 0; index < call.op().inputs.size(); ++index) {
    if (!fits(call.input(index).shape())) return false;
  }
  return std::ranges::all_of(infer_outputs(call),
                             [&](const auto& spec) { return !spec || fits(spec->shape); });
}

void require_same_inputs(const Case& entry, const Case& reread) {
  const Call described = describe(entry.op, entry.problem);
  if (!is_small(described)) return;
  const Attributes attributes = problem_of(described).attributes;
  const auto found = attributes.find("voxels");
  const auto* voxels =
      found == attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
  // Such a backward problem is valid, with empty voxels, but no cloud can be drawn for it.
  if (voxels != nullptr && *voxels > entry.problem.shape[0]) return;
  const Call first = generate(described, entry.inputs);
  const Call second = generate(describe(reread.op, reread.problem), reread.inputs);
  for (std::size_t index = 0; index < first.op().inputs.size(); ++index) {
    require(test::same_bits(first.input(index), second.input(index)),
            "a case's line gives the same input bytes");
  }
}

void feed(std::string_view input) {
  for (const Case& entry : parse_case_list(input, "input")) {
    require(!entry.name.empty(), "every case has a name");
    if (entry.skip_reason || entry.error) continue;
    must_succeed([&] {
      const std::string line = to_json_line(entry);
      const Case reread = parse_case(line);
      require(to_json_line(reread) == line, "a case is read as it was written: " + line);
      require_same_inputs(entry, reread);
    });
  }
}

}  // namespace

Target case_list_target() { return {"case_list", &seeds, &feed}; }

}  // namespace npuref::fuzz
