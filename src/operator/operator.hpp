#pragma once

#include <memory>

#include <npuref/operator.hpp>
#include <npuref/tiling/plan.hpp>

// An operator's parts, for a call that an entry point has bound (operator/entry.hpp). Each function
// throws an error that names its part if that is missing.
namespace npuref {

/// Creates an operator that is never destroyed, so that calls need not count references to it.
#if __has_cpp_attribute(gnu::no_dangling)
[[gnu::no_dangling]]
#endif
[[nodiscard]] const Operator& make_builtin_operator(Signature signature, OperatorParts parts);

void run(const BoundCall& bound, Outputs& outputs);
[[nodiscard]] Plan plan(const BoundCall& bound);

/// The reference borrows `bound`. A built-in operator's shares no logic with its CPU kernel beyond
/// validation, conversions and summation.
[[nodiscard]] std::unique_ptr<Reference> make_reference(const BoundCall& bound);

/// Without a locator part, each element belongs to no particular core and is a burst of its own.
/// @throws Error if `tiling`, which may be null, is not executable.
[[nodiscard]] Locator make_locator(const BoundCall& bound, const Tiling* tiling);

/// The layouts that a user's tiling data with this key may have, the planner's first.
[[nodiscard]] std::vector<RecordLayout> get_tiling_layouts(const BoundCall& bound,
                                                           std::int64_t tiling_key);

}  // namespace npuref
