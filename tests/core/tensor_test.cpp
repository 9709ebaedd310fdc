#include <array>
#include <complex>
#include <numeric>
#include <stdfloat>
#include <vector>

#include <unsupported/Eigen/CXX11/Tensor>

#include <npuref/error.hpp>
#include <npuref/half.hpp>
#include <npuref/tensor.hpp>

#include "support/catch.hpp"

namespace npuref {

TEST_CASE("a view borrows a pointer, vector, array or span") {
  std::vector<float> values(6);
  const std::array<half, 2> halves{};
  std::vector<std::complex<float>> pairs(3);
  CHECK(TensorView(values).spec() == TensorSpec{DType::f32, {6}});
  CHECK(TensorView(values, {2, 3}).shape() == Shape{2, 3});
  CHECK(TensorView(halves).dtype() == DType::f16);
  CHECK(TensorView(pairs).dtype() == DType::c64);
  CHECK(MutableTensorView(std::span(values)).values<float>().data() == values.data());
  CHECK(MutableTensorView(values.data(), {3, 2}).bytes() == 24);
  CHECK_FALSE(TensorView().present());
  CHECK_THROWS_WITH(TensorView(values, {2, 4}), ContainsSubstring("holds 6 elements"));
  CHECK_THROWS_AS(TensorView(values).values<double>(), TypeError);
}

TEST_CASE("a view borrows row-major Eigen objects") {
  Eigen::Array<bfloat16, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows(2, 3);
  const Eigen::VectorXf vector(5);
  Eigen::Tensor<float, 3, Eigen::RowMajor> cube(2, 3, 4);
  CHECK(MutableTensorView(rows).spec() == TensorSpec{DType::bf16, {2, 3}});
  CHECK(TensorView(rows).values<bfloat16>().data() == rows.data());
  CHECK(TensorView(vector).shape() == Shape{5});
  CHECK(TensorView(cube).shape() == Shape{2, 3, 4});
  CHECK(TensorView(cube, {6, 4}).shape() == Shape{6, 4});
}

TEST_CASE("an input view copies a column-major or strided Eigen object") {
  Eigen::ArrayXXf columns(131, 70);
  std::iota(columns.data(), columns.data() + columns.size(), 0.0F);
  const Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows = columns;
  const auto check_values = [](const TensorView& view, const auto& expected) {
    REQUIRE(view.elements() == expected.size());
    const Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> dense = expected;
    CHECK(std::ranges::equal(view.values<float>(), std::span(dense.data(), dense.size())));
  };
  CHECK(TensorView(columns).shape() == Shape{131, 70});
  check_values(columns, columns);
  check_values({columns, {columns.size()}}, columns);
  check_values(rows.leftCols(4), rows.leftCols(4));
  check_values(rows.col(3), rows.col(3));
  check_values(columns.block(2, 3, 9, 5), columns.block(2, 3, 9, 5));
  CHECK(TensorView(rows.transpose().transpose()).values<float>().data() == rows.data());

  Eigen::Tensor<std::int16_t, 3> cube(2, 3, 4);
  std::iota(cube.data(), cube.data() + cube.size(), std::int16_t{0});
  const TensorView view = cube;
  for (int index = 0; index < 24; ++index) {
    CHECK(view.values<std::int16_t>()[index] == cube(index / 12, index / 4 % 3, index % 4));
  }
  CHECK_THROWS_WITH(MutableTensorView{columns}, ContainsSubstring("Eigen::RowMajor"));
}

TEST_CASE("16-bit floats of the language have their dtypes, and other types do not compile") {
  const std::vector<_Float16> halves(4);
  const std::vector<__bf16> brain_floats(4);
  CHECK(TensorView(halves).spec() == TensorSpec{DType::f16, {4}});
  CHECK(TensorView(brain_floats).spec() == TensorSpec{DType::bf16, {4}});
#ifdef __STDCPP_FLOAT16_T__
  STATIC_REQUIRE(dtype_of<std::float16_t>() == DType::f16);
  STATIC_REQUIRE(dtype_of<std::bfloat16_t>() == DType::bf16);
  STATIC_REQUIRE(dtype_of<std::float32_t>() == DType::f32);
  STATIC_REQUIRE(dtype_of<std::float64_t>() == DType::f64);
  STATIC_REQUIRE_FALSE(Element<std::float128_t>);
#endif
  STATIC_REQUIRE_FALSE(std::is_constructible_v<TensorView, std::vector<long double>&>);
  STATIC_REQUIRE_FALSE(std::is_constructible_v<TensorView, Eigen::ArrayXcd&>);
  STATIC_REQUIRE_FALSE(std::is_constructible_v<TensorView, std::vector<int*>&>);
}

TEST_CASE("a tensor too large for memory is refused, and copies share memory") {
  CHECK_THROWS_WITH(Tensor(DType::f32, {std::int64_t{1} << 50}), ContainsSubstring("may use only"));
  const Tensor tensor(DType::i32, {3});
  CHECK(TensorView(tensor).data() == tensor.data());
  CHECK(Tensor::copy_of(tensor).data() != tensor.data());
}

}  // namespace npuref
