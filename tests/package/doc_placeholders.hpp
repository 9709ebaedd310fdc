// The names that the manual's C++ blocks leave to the reader, for scripts/test-docs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

#include <npuref/npuref.hpp>

// GoogleTest and Catch2 both define these.
#define GTEST_DONT_DEFINE_FAIL 1
#define GTEST_DONT_DEFINE_SUCCEED 1
#include <npuref/testing/catch2.hpp>
#include <npuref/testing/gtest.hpp>

// In a namespace, since <cmath> declares a global `gamma`.
namespace manual {

namespace sim = npuref::sim;

extern float x[400], gx[400], x1[400], x2[400], y[400], my_y[400], dy[400], got[400], golden[400];
extern float beta[100], gamma[100], mean[4], rstd[4], feats[4], gradient[4];
extern std::int32_t coors[12];
extern const npuref::Call call;
inline constexpr std::int64_t kCores = 4, kTile = 64, kShare = 100;

void my_kernel(const auto&... arguments);
void run_my_kernel(const auto&... arguments);

}  // namespace manual
