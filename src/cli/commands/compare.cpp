#include <npuref/oracle/compare.hpp>

#include <algorithm>

#include "cli/dtype_options.hpp"
#include "cli/tensor_files.hpp"
#include "cli/verdicts.hpp"
#include "core/optional.hpp"
#include "io/files/npy.hpp"

namespace npuref::cli {
namespace {

/// Reads the operands of `compare`, by the names got, golden and baseline.
class OperandReader {
 public:
  explicit OperandReader(const Arguments& arguments)
      : dtypes_(parse_dtypes(arguments, [&](const std::string& name) {
          if (name != "got" && name != "golden" &&
              (name != "baseline" || !arguments.has("--baseline"))) {
            fail("--dtype names '{}'; use got, golden or, with --baseline, baseline", name);
          }
          return name;
        })) {
    if (const auto shape = arguments.text("--shape")) shape_ = parse_shape(*shape);
  }

  /// A raw file takes what the options leave open from the other file, or else is flat.
  Tensor read(std::string_view name, const TensorFile& file, const TensorFile& other) {
    const std::optional<DType> dtype = dtypes_.find_or_primary(name);
    const Tensor model = other.is_raw() ? Tensor() : other.get_tensor({}, dtype);
    Tensor tensor;
    if (!file.is_raw()) {
      tensor = file.get_tensor({}, dtype);
      file.require_dtype(tensor, name, dtypes_.find(name));
      // Untyped bytes are of the other file's type.
      if (!dtype && model.present() && tensor.dtype() == DType::f8e4m3) {
        tensor = io::as_declared(tensor, model.dtype());
      }
    } else if (!dtype && !model.present()) {
      tensor = file.get_tensor({}, {});
    } else if (shape_ || model.present()) {
      tensor = file.get_tensor(
          TensorSpec{dtype.value_or(model.dtype()), shape_.value_or(model.shape())}, {});
    } else {
      tensor = file.get_flat_tensor(require_value(dtype));
      if (tensor.elements() == 0) {
        fail("the {} file is empty; if an empty tensor is expected, give its --shape", name);
      }
    }
    specs_.push_back(tensor.spec());
    return tensor;
  }

  /// `--dtype T` and `--shape` may repeat what a `.npy` file says, but must describe some operand.
  void require_options_used() const {
    const auto format_spec = [](const TensorSpec& spec) { return to_string(spec); };
    if (dtypes_.primary && !std::ranges::contains(specs_, *dtypes_.primary, &TensorSpec::dtype)) {
      fail("--dtype is {}, but the files hold {}; omit it, or convert them",
           to_string(*dtypes_.primary), listed(specs_, format_spec));
    }
    if (shape_ && !std::ranges::contains(specs_, *shape_, &TensorSpec::shape)) {
      fail("--shape is {}, but the files hold {}; omit it, or reshape them", to_string(*shape_),
           listed(specs_, format_spec));
    }
  }

 private:
  DeclaredDTypes dtypes_;
  std::optional<Shape> shape_;
  std::vector<TensorSpec> specs_;
};

Status run_compare(const Arguments& arguments, Console& console) {
  const auto report_path = get_report_path(arguments);
  OperandReader reader(arguments);
  const TensorFile actual_file(arguments.get("GOT"));
  const TensorFile golden_file(arguments.get("GOLDEN"));
  const Tensor actual = reader.read("got", actual_file, golden_file);
  const Tensor expected = reader.read("golden", golden_file, actual_file);
  const auto baseline_file = arguments.text("--baseline").transform([](std::string path) {
    return TensorFile(std::move(path));
  });
  const Tensor baseline =
      baseline_file ? reader.read("baseline", *baseline_file, actual_file) : Tensor();
  reader.require_options_used();
  return print_verdict(
      compare(actual, expected, {rules_of(arguments), baseline, console.progress("compare")}),
      report_path, console);
}

}  // namespace

Command compare_command() {
  using enum Option::Count;
  return {
      "compare", "Compare any tensor with your own golden",
      "npuref compare output.bin golden.bin --dtype f16 --shape 256,1025 --rule mixed",
      joined(
          {{{"GOT", "FILE", "The kernel's output, as .npy or raw .bin", required},
            {"GOLDEN", "FILE", "The expected result, which may have a higher precision", required},
            {"--dtype", "T|NAME=T", "Of raw files; NAME is got, golden or baseline", repeated},
            {"--shape", "256,1025", "Of raw files"}},
           rule_options(),
           {{"--baseline", "FILE", "For l0 to l2: another implementation's result"},
            kReportOption}}),
      &run_compare};
}

}  // namespace npuref::cli
