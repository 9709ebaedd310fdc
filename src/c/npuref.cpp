#include <npuref/npuref.h>

#include <algorithm>
#include <exception>
#include <string>

#include <npuref/generate.hpp>
#include <npuref/io/reports.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>
#include <npuref/tiling/read.hpp>

#include "c/arguments.hpp"
#include "operator/validation.hpp"

using namespace npuref;
using namespace npuref::c;

namespace {

thread_local std::string report;

/// No exception crosses into C. `body` returns the status, and may set the report.
template <class Body>
npuref_status catch_errors(const Body& body) noexcept {
  try {
    report.clear();
    return body();
  } catch (const std::exception& error) {
    report = error.what();
    return NPUREF_BAD_INPUT;
  }
}

NamedTensors index_by_name(const npuref_tensor* tensors, std::size_t count) {
  NamedTensors named;
  for (const npuref_tensor& tensor : get_tensors(tensors, count)) {
    if (!named.emplace(get_tensor_name(tensor), make_view(tensor)).second) {
      fail("output {} is listed twice; list each once", get_tensor_name(tensor));
    }
  }
  return named;
}

template <class Compute>
npuref_status write_outputs(const npuref_call* call, const npuref_tensor* tensors,
                            std::size_t count, const Compute& compute) {
  return catch_errors([&] {
    const ParsedCall parsed(call);
    Outputs outputs(parsed.call.op());
    if (index_by_name(tensors, count).empty())
      fail("no output is listed; list those to be written");
    for (const npuref_tensor& tensor : get_tensors(tensors, count)) {
      outputs.set(get_tensor_name(tensor), make_view(tensor));
    }
    compute(parsed.call, outputs);
    return NPUREF_OK;
  });
}

npuref_status report_verdict(const Verdict& verdict) {
  report = to_text(verdict);
  if (verdict.inconclusive) return NPUREF_INCONCLUSIVE;
  return verdict.passed ? NPUREF_OK : NPUREF_FAILED;
}

Tiling read_c_tiling(const Call& call, const npuref_tiling& given) {
  if (given.size > sizeof given.bytes) {
    fail("the tiling's size is {}, but it holds {} bytes at most; set it to the record's size",
         given.size, sizeof given.bytes);
  }
  Tiling tiling = parse_tiling(call, {reinterpret_cast<const char*>(given.bytes), given.size},
                               {given.tiling_key, given.block_dim});
  tiling.workspace_bytes = given.workspace_bytes;
  return tiling;
}

}  // namespace

npuref_status npuref_generate(const npuref_call* call) {
  return catch_errors([&] {
    const ParsedCall parsed(call);
    const auto inputs = get_tensors(call->inputs, call->input_count);
    Call described = parsed.call;
    for (const npuref_tensor& input : inputs) {
      require_addressable(get_tensor_name(input), make_view(input));
      described.set_input(get_tensor_name(input), placeholder(make_view(input).spec()));
    }
    const Call generated = generate(described, {.seed = parsed.options.seed});
    for (const npuref_tensor& input : inputs) {
      const TensorView& source = generated.input(get_tensor_name(input));
      std::copy_n(source.data(), source.bytes(), make_view(input).data());
    }
    return NPUREF_OK;
  });
}

npuref_status npuref_describe_output(const npuref_call* call, npuref_tensor* output) {
  return catch_errors([&] {
    const ParsedCall parsed(call);
    const std::string_view name = get_tensor_name(*require_non_null(output, "the output"));
    const auto spec = infer_outputs(parsed.call).at(parsed.call.op().output_index(name));
    if (!spec) fail("this call does not produce {}; ask for another output", name);
    output->dtype = to_string(spec->dtype).data();  // A string literal, so it ends in a zero.
    output->rank = static_cast<int>(spec->shape.rank());
    std::ranges::copy(spec->shape.extents(), output->shape);
    return NPUREF_OK;
  });
}

npuref_status npuref_run(const npuref_call* call, const npuref_tensor* outputs, size_t count) {
  return write_outputs(call, outputs, count,
                       [](const Call& parsed, Outputs& to) { run(parsed, to); });
}

npuref_status npuref_golden(const npuref_call* call, const npuref_tensor* outputs, size_t count) {
  return write_outputs(call, outputs, count,
                       [](const Call& parsed, Outputs& to) { golden(parsed, to); });
}

npuref_status npuref_check(const npuref_call* call, const npuref_tensor* got, size_t count) {
  return catch_errors([&] {
    const ParsedCall parsed(call);
    return report_verdict(check(parsed.call, index_by_name(got, count), parsed.options.check));
  });
}

npuref_status npuref_compare(const npuref_tensor* got, const npuref_tensor* golden,
                             const char* options) {
  return catch_errors([&] {
    return report_verdict(compare(make_view(*require_non_null(got, "got")),
                                  make_view(*require_non_null(golden, "golden")),
                                  {.rules = parse_options(options, nullptr).check.rules}));
  });
}

npuref_status npuref_plan(const npuref_call* call, npuref_tiling* tiling) {
  return catch_errors([&] {
    const ParsedCall parsed(call);
    const Plan planned = plan(parsed.call);
    report = to_text(parsed.call, planned);
    if (tiling != nullptr) {
      const Tiling& record = planned.tiling;
      const std::size_t size = std::min(record.bytes().size(), sizeof tiling->bytes);
      *tiling = {record.tiling_key, record.block_dim, record.workspace_bytes, size, {}};
      std::copy_n(record.bytes().data(), size, reinterpret_cast<std::byte*>(tiling->bytes));
    }
    return planned.hazard ? NPUREF_FAILED : NPUREF_OK;
  });
}

npuref_status npuref_sim(const npuref_call* call, const npuref_tiling* tiling) {
  return catch_errors([&] {
    const ParsedCall parsed(call);
    const Call& parsed_call = parsed.call;
    Outputs outputs(parsed_call.op());
    const auto launch = [&](const auto&... given) {
      return parsed.options.is_dry_run ? dry_run(parsed_call, given...)
                                       : simulate(parsed_call, given..., outputs);
    };
    const sim::Report found =
        tiling == nullptr ? launch() : launch(read_c_tiling(parsed_call, *tiling));
    report = to_text(found);
    return found.has_fault() ? NPUREF_FAILED : NPUREF_OK;
  });
}

const char* npuref_report(void) { return report.c_str(); }
