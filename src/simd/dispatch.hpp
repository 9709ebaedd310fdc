#pragma once

#include <hwy/targets.h>

namespace npuref::simd {

/// The target that kernels run on. It is npuref's own, so that capping it does not touch other
/// users of Highway in the process.
[[nodiscard]] const hwy::ChosenTarget& chosen_target();

}  // namespace npuref::simd

/// The variant of a `HWY_EXPORT`ed function for the chosen target. Kernel files export one function
/// that returns their table of pointers, and a call looks that up once.
#define NPUREF_DISPATCH(function)                                                    \
  (HWY_DISPATCH_TABLE(function)[sizeof(HWY_DISPATCH_TABLE(function)) > sizeof(void*) \
                                    ? ::npuref::simd::chosen_target().GetIndex()     \
                                    : 0])
