// Built as the vendor's unit tests are: C++17, with the old string ABI.

#include <string>
#include <vector>

#include <npuref/testing/gtest.hpp>

using npuref::testing::matches;
using npuref::testing::succeeds;

TEST(DeepNorm, PassesARightOutputAndExplainsAWrongOne) {
  std::vector<float> x(400);
  std::vector<float> gx(400);
  std::vector<float> y(400);
  std::vector<float> beta(100);
  std::vector<float> gamma(100);
  const std::vector<npuref_tensor> inputs = {{"x", x.data(), "f32", 2, {4, 100}},
                                             {"gx", gx.data(), "f32", 2, {4, 100}},
                                             {"beta", beta.data(), "f32", 1, {100}},
                                             {"gamma", gamma.data(), "f32", 1, {100}}};
  const npuref_tensor output = {"y", y.data(), "f32", 2, {4, 100}};
  const npuref_call call = {"deep_norm", inputs.data(), inputs.size(), "alpha=0.3 seed=1"};
  ASSERT_TRUE(succeeds(npuref_generate(&call)));
  ASSERT_TRUE(succeeds(npuref_run(&call, &output, 1)));
  EXPECT_TRUE(matches(call, {output}));

  y[396] = y[397] = y[398] = y[399] = 0;
  const ::testing::AssertionResult result = matches(call, {output});
  EXPECT_FALSE(result);
  EXPECT_NE(std::string(result.message()).find("tail"), std::string::npos) << result.message();
}
