#pragma once

#include <utility>

#include <npuref/call.hpp>
#include <npuref/tiling/plan_types.hpp>

namespace npuref {

/// Plans a call for its platform. Only types and shapes are read, so a described call will do.
/// @throws NoPlanError where the vendor's planner refuses a valid problem; Error on bad input.
[[nodiscard]] Plan plan(const Call& call);

template <class Record>
struct TypedPlan : Plan {
  Record record;
};

/// Plans with a typed result: `plan<DeepNormRecord>({.dtype = DType::f16, .shape = {512, 1024}})`.
/// @throws Error if this problem's strategy uses another of the operator's records.
template <class Record>
[[nodiscard]] TypedPlan<Record> plan(const Problem& problem) {
  Plan untyped = plan(describe(Record::kOperator, problem));
  const auto record = untyped.tiling.as<Record>();
  return {std::move(untyped), record};
}

}  // namespace npuref
