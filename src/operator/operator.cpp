#include "operator/operator.hpp"

#include <array>
#include <utility>

#include "core/fail.hpp"
#include "operator/entry.hpp"
#include "operator/signature_rules.hpp"

namespace npuref {

struct Operator::ConstructorKey {};

Operator::Operator(const ConstructorKey& /*key*/, Signature signature, OperatorParts parts)
    : Signature(std::move(signature)), parts_(std::make_unique<OperatorParts>(std::move(parts))) {
  enter(*this, [&] {
    rules_ = std::make_unique<SignatureRules>(resolve_signature(*this));
    for (const TensorInfo& output : outputs) {
      if (output.shape.kind == ShapePattern::Kind::hook && !parts_->bind) {
        fail("the shape of {} is '?', but there is no bind function to set it; add one",
             output.name);
      }
    }
  });
  planner_only =
      !has_part(Part::reference) && !has_part(Part::cpu_kernel) && !has_part(Part::device_kernel);
}

Operator::~Operator() = default;

bool Operator::has_part(Part part) const {
  switch (part) {
    case Part::reference:
      return parts_->reference || parts_->streamed_reference;
    case Part::cpu_kernel:
      return static_cast<bool>(parts_->cpu_kernel);
    case Part::planner:
      return static_cast<bool>(parts_->planner);
    case Part::device_kernel:
      return static_cast<bool>(parts_->device_kernel);
    case Part::locator:
      return static_cast<bool>(parts_->locator);
  }
  std::unreachable();
}

void Operator::require_part(Part part) const {
  if (has_part(part)) return;
  // In the order of `Part`: each one's name, and what uses it.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kParts = {
      {{"reference", "golden, check"},
       {"CPU kernel", "run"},
       {"planner", "plan"},
       {"device kernel", "sim"},
       {"locator", ""}}};
  std::string supported;
  for (std::size_t index = 0; index + 1 < kParts.size(); ++index) {
    if (has_part(static_cast<Part>(index)))
      supported += fmt::format("use {}, or ", kParts[index].second);
  }
  const std::string message =
      fmt::format("{}: it has no {}; {}define an operator that has one", name,
                  kParts.at(std::to_underlying(part)).first, supported);
  if (part == Part::planner) throw NoPlanError(message);
  throw Error(message);
}

const TensorInfo& Operator::get_primary() const {
  return (rules_->is_primary_output ? outputs : inputs)[rules_->primary_index];
}

std::shared_ptr<const Operator> make_operator(Signature signature, OperatorParts parts) {
  return std::make_shared<Operator>(Operator::ConstructorKey{}, std::move(signature),
                                    std::move(parts));
}

const Operator& make_builtin_operator(Signature signature, OperatorParts parts) {
  return *new Operator({}, std::move(signature), std::move(parts));
}

Locator make_locator(const BoundCall& bound, const Tiling* tiling) {
  if (const auto& locator = bound.op().get_parts().locator) return locator(bound, tiling);
  return [](std::size_t /*output*/, std::int64_t index) {
    return ElementLocation{.burst_begin = index, .burst_end = index + 1};
  };
}

std::vector<RecordLayout> get_tiling_layouts(const BoundCall& bound, std::int64_t tiling_key) {
  const auto& get_layouts = bound.op().get_parts().tiling_layouts;
  return get_layouts ? get_layouts(bound, tiling_key) : std::vector{plan(bound).tiling.layout()};
}

}  // namespace npuref
