#include <npuref/attributes.hpp>
#include <npuref/dtype.hpp>
#include <npuref/error.hpp>
#include <npuref/platform.hpp>
#include <npuref/shape.hpp>

#include "support/catch.hpp"

namespace npuref {

TEST_CASE("dtypes are read in every tool's spelling") {
  for (const char* text : {"f16", "float16", "fp16", "half", "DT_FLOAT16", "ACL_FLOAT16",
                           "torch.float16", "np.float16", "ge::DT_FLOAT16", " FP16 "}) {
    CAPTURE(text);
    CHECK(parse_dtype(text) == DType::f16);
  }
  for (const char* text : {"bfloat16", "bf16", "bfloat16_t", "DT_BF16", "ACL_BF16"}) {
    CHECK(parse_dtype(text) == DType::bf16);
  }
  for (const char* text : {"float32", "fp32", "float", "DT_FLOAT", "ACL_FLOAT"}) {
    CHECK(parse_dtype(text) == DType::f32);
  }
  for (const char* text : {"int32", "int32_t", "DT_INT32", "ACL_INT32"}) {
    CHECK(parse_dtype(text) == DType::i32);
  }
  CHECK_THROWS_AS(parse_dtype(""), TypeError);
  CHECK_THROWS_WITH(parse_dtype("f17"), ContainsSubstring("'f17' is not a dtype"));
}

TEST_CASE("shapes are read in every tool's spelling") {
  for (const char* text : {"4,63", "(4, 63)", "[4, 63]", "{4, 63}", "4x63", " [4,63,] "}) {
    CAPTURE(text);
    CHECK(parse_shape(text) == Shape{4, 63});
  }
  CHECK(parse_shape("(63,)") == Shape{63});
  CHECK(parse_shape("[]").rank() == 0);
  CHECK(parse_shape("scalar").elements() == 1);
  for (const char* text : {"", "4,,3", "4 63", "[4,63", "4.5", "-1,8", "99999999999999999999",
                           "4294967296,4294967296", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_shape(text), Error);
  }
}

TEST_CASE("attributes are converted without losing digits") {
  const auto as = [](AttributeKind kind, const AttributeValue& value) {
    return coerce({.name = "a", .kind = kind, .choices = {"sum"}}, value);
  };
  using enum AttributeKind;
  CHECK(as(flag, "True") == AttributeValue(true));
  CHECK(as(integer, "1e3") == AttributeValue(std::int64_t{1000}));
  CHECK(as(real, std::int64_t{2}) == AttributeValue(2.0));
  CHECK(as(number, "9007199254740993") == AttributeValue(std::int64_t{9007199254740993}));
  CHECK(as(dtype, "0") == AttributeValue("f32"));
  CHECK(as(dtype, "1") == AttributeValue("f16"));
  CHECK(as(dtype, std::int64_t{3}) == AttributeValue("i32"));
  CHECK(as(dtype, "27") == AttributeValue("bf16"));
  CHECK_THROWS_AS(as(flag, "2"), TypeError);
  CHECK_THROWS_AS(as(integer, 1.5), TypeError);
  CHECK_THROWS_AS(as(real, "0,3"), TypeError);
  CHECK_THROWS_WITH(as(choice, "SUM"), ContainsSubstring("use one of sum"));
}

TEST_CASE("SoCs are found by name") {
  CHECK(find_platform("Ascend910B3").cores == 40);
  CHECK(find_platform("910_93").family == SocFamily::ascend910b);
  CHECK(find_platform("ascend950").ub_bytes == 253952);
  CHECK_THROWS_WITH(find_platform("ascend911"), ContainsSubstring("ascend310p"));
}

}  // namespace npuref
