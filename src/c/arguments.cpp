#include "c/arguments.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>

#include "core/text.hpp"
#include "io/platform_choice.hpp"

namespace npuref::c {
namespace {

static_assert(NPUREF_MAX_RANK == limits::kRank);

template <class Number>
Number parse_option_number(std::string_view name, std::string_view value) {
  const auto number = parse_number<Number>(value);
  if (!number) {
    fail("option {} is '{}'; give a {}", name, value,
         std::is_integral_v<Number> ? "whole number" : "number");
  }
  return *number;
}

bool set_rule_option(RuleOptions& rules, std::string_view name, std::string_view value) {
  if (name == "rule") {
    rules.add(value);
    return true;
  }
  std::optional<double>* figure = name == "rtol"    ? &rules.rtol
                                  : name == "atol"  ? &rules.atol
                                  : name == "ratio" ? &rules.ratio
                                                    : nullptr;
  if (figure != nullptr) *figure = parse_option_number<double>(name, value);
  return figure != nullptr;
}

}  // namespace

std::span<const npuref_tensor> get_tensors(const npuref_tensor* first, std::size_t count) {
  if (count == 0) return {};
  return {require_non_null(first, "a list of tensors"), count};
}

std::string_view get_tensor_name(const npuref_tensor& tensor) {
  return require_non_null(tensor.name, "a tensor's name");
}

MutableTensorView make_view(const npuref_tensor& tensor) {
  if (tensor.rank < 0 || tensor.rank > NPUREF_MAX_RANK) {
    fail("a tensor has rank {}; give one from 0 to {}", tensor.rank, NPUREF_MAX_RANK);
  }
  return {tensor.data, parse_dtype(require_non_null(tensor.dtype, "a tensor's dtype")),
          Shape(std::span(tensor.shape).first(static_cast<std::size_t>(tensor.rank)))};
}

Options parse_options(const char* text, Call* call) {
  constexpr std::string_view kSeparators = " ,\t\r\n";
  Options options;
  io::PlatformChoice choice;
  std::set<std::string_view> seen_names;
  for (std::string_view rest = text == nullptr ? "" : text; !rest.empty();) {
    const std::string_view pair = rest.substr(0, rest.find_first_of(kSeparators));
    rest.remove_prefix(std::min(pair.size() + 1, rest.size()));
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      fail("option '{}' has no value; write NAME=VALUE with no spaces", pair);
    }
    const std::string_view name = pair.substr(0, equals);
    const std::string_view value = pair.substr(equals + 1);
    if (value.empty()) fail("option {} has an empty value; write NAME=VALUE with no spaces", name);
    if (name != "rule" && !seen_names.insert(name).second) {
      fail("option {} is given twice; give it once", name);
    }
    if (set_rule_option(options.check.rules, name, value)) continue;
    if (call == nullptr) {
      fail("there is no option '{}' here; use rule, rtol, atol or ratio", name);
    } else if (name == "seed") {
      options.seed = parse_option_number<std::uint64_t>(name, value);
    } else if (name == "dry_run") {
      if (value != "true" && value != "false" && value != "1" && value != "0")
        fail("option dry_run is '{}'; give true or false", value);
      options.is_dry_run = value == "true" || value == "1";
    } else if (name == "intermediates") {
      options.check.intermediates = parse_dtype(value);
    } else if (name == "soc") {
      choice.soc = value;
    } else if (name == "cores" || name == "ub_bytes") {
      (name == "cores" ? choice.cores : choice.ub_bytes) =
          parse_option_number<std::int64_t>(name, value);
    } else {
      call->set_attribute(name, std::string(value));
    }
  }
  if (call != nullptr) call->set_platform(choice.applied_to(call->platform()));
  return options;
}

ParsedCall::ParsedCall(const npuref_call* given)
    : call(require_non_null(require_non_null(given, "the call")->op, "the operator's name")),
      options(parse_options(given->options, &call)) {
  for (const npuref_tensor& input : get_tensors(given->inputs, given->input_count)) {
    if (call.input(get_tensor_name(input)).present()) {
      fail("input {} is listed twice; list each once", get_tensor_name(input));
    }
    call.set_input(get_tensor_name(input), TensorView(make_view(input)));
  }
}

}  // namespace npuref::c
