#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <npuref/dtype.hpp>
#include <npuref/shape.hpp>

namespace npuref {

struct TensorSpec {
  DType dtype = DType::f32;
  Shape shape;

  [[nodiscard]] std::int64_t bytes() const { return shape.elements() * size_bytes(dtype); }
  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

/// For example "f16 [4, 63]".
[[nodiscard]] std::string to_string(const TensorSpec& spec);

namespace detail {

/// The logical shape of a container, and the distance in elements between neighbours on each axis.
struct StridedLayout {
  Shape shape;
  std::array<std::int64_t, limits::kRank> strides{};
};

void require_dtype(DType actual, DType requested);
void require_element_count(std::size_t count, const Shape& shape);
void require_dense_row_major(const StridedLayout& layout);
/// A dense, row-major copy of `data`, or null if `layout` is already dense and row-major.
[[nodiscard]] std::shared_ptr<void> copy_if_strided(const void* data, DType dtype,
                                                    const StridedLayout& layout);

template <class T>
concept EigenDense = requires(T& array) {
  T::IsRowMajor;
  array.outerStride();
  array.data();
};

template <class T>
concept EigenTensor = requires(T& tensor) {
  T::Layout;
  tensor.dimensions();
  tensor.data();
};

template <class T>
concept Container = (EigenDense<T> || EigenTensor<T> || std::ranges::contiguous_range<T>) &&
                    Element<std::remove_pointer_t<decltype(std::data(std::declval<T&>()))>>;

template <Container T>
StridedLayout get_layout(const T& container) {
  if constexpr (EigenDense<const T>) {
    if constexpr (T::IsVectorAtCompileTime) {
      return {{container.size()}, {container.innerStride()}};
    } else {
      return {{container.rows(), container.cols()}, {container.rowStride(), container.colStride()}};
    }
  } else if constexpr (EigenTensor<const T>) {
    const auto rank = static_cast<std::size_t>(container.rank());
    StridedLayout layout;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      layout.shape = layout.shape.appended(container.dimension(axis));
    }
    constexpr bool kIsRowMajor = static_cast<int>(T::Layout) == 1;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      layout.strides[axis] =
          (kIsRowMajor ? layout.shape.last(rank - 1 - axis) : layout.shape.first(axis)).elements();
    }
    return layout;
  } else {
    return {{static_cast<std::int64_t>(std::size(container))}, {1}};
  }
}

}  // namespace detail

/// A dense, row-major tensor in memory that the caller owns and keeps alive.
///
/// It is made from a pointer and a shape, from a vector, array or span (with a shape, or as rank
/// 1), or from an Eigen array, matrix, block or tensor. A read-only view of a column-major or
/// strided Eigen object owns a copy, made at construction. Nothing else is copied.
template <class Byte>
class BasicTensorView {
  template <class T>
  using Qualified = std::conditional_t<std::is_const_v<Byte>, const T, T>;

 public:
  /// No tensor: an absent optional input, or an output that npuref should allocate.
  BasicTensorView() = default;

  BasicTensorView(Qualified<void>* data, DType dtype, const Shape& shape)
      : data_(static_cast<Byte*>(data)), spec_{dtype, shape}, present_(true) {}

  template <class T>
    requires Element<std::remove_const_t<T>> && std::is_convertible_v<T*, Qualified<void>*>
  BasicTensorView(T* data, const Shape& shape)
      : BasicTensorView(data, dtype_of<std::remove_const_t<T>>(), shape) {}

  template <class T>
    requires detail::Container<std::remove_reference_t<T>>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes views
  BasicTensorView(T&& container) {
    const detail::StridedLayout layout = detail::get_layout(container);
    *this = BasicTensorView(std::data(container), layout.shape);
    if constexpr (std::is_const_v<Byte>) {
      copy_ = detail::copy_if_strided(data_, dtype(), layout);
      if (copy_) data_ = static_cast<Byte*>(copy_.get());
    } else {
      detail::require_dense_row_major(layout);
    }
  }

  /// @throws Error unless the container holds exactly the shape's elements.
  template <class T>
    requires detail::Container<std::remove_reference_t<T>> &&
             std::is_class_v<std::remove_reference_t<T>>
  BasicTensorView(T&& container, const Shape& shape)
      : BasicTensorView(BasicTensorView(container).reshape(shape)) {}

  template <class Other>
    requires(std::is_const_v<Byte> && !std::is_const_v<Other>)
  BasicTensorView(const BasicTensorView<Other>& other)
      : data_(other.data()), spec_(other.spec()), present_(other.present()) {}

  [[nodiscard]] bool present() const { return present_; }
  [[nodiscard]] Byte* data() const { return data_; }
  [[nodiscard]] const TensorSpec& spec() const { return spec_; }
  [[nodiscard]] DType dtype() const { return spec_.dtype; }
  [[nodiscard]] const Shape& shape() const { return spec_.shape; }
  [[nodiscard]] std::int64_t elements() const { return spec_.shape.elements(); }
  [[nodiscard]] std::int64_t bytes() const { return spec_.bytes(); }

  /// The same elements under another shape. @throws Error unless the element counts are equal.
  [[nodiscard]] BasicTensorView reshape(const Shape& shape) const {
    detail::require_element_count(static_cast<std::size_t>(elements()), shape);
    BasicTensorView view = *this;
    view.spec_.shape = shape;
    return view;
  }

  /// The elements, flattened. @throws TypeError unless `T` is the tensor's type.
  template <Element T>
  [[nodiscard]] std::span<Qualified<T>> values() const {
    detail::require_dtype(dtype(), dtype_of<T>());
    return {reinterpret_cast<Qualified<T>*>(data_), static_cast<std::size_t>(elements())};
  }

 private:
  Byte* data_ = nullptr;
  TensorSpec spec_;
  bool present_ = false;
  struct NoCopy {};
  [[no_unique_address]] std::conditional_t<std::is_const_v<Byte>, std::shared_ptr<void>, NoCopy>
      copy_;
};

using TensorView = BasicTensorView<const std::byte>;
using MutableTensorView = BasicTensorView<std::byte>;

/// A view that also keeps its memory alive. Copies share that memory.
class Tensor : public MutableTensorView {
 public:
  Tensor() = default;
  /// Allocates 64-byte-aligned, uninitialised memory. @throws Error if there is too little.
  Tensor(DType dtype, const Shape& shape);
  explicit Tensor(const TensorSpec& spec) : Tensor(spec.dtype, spec.shape) {}
  /// Adopts memory, such as a mapped file, that `owner` releases.
  Tensor(const MutableTensorView& view, std::shared_ptr<void> owner)
      : MutableTensorView(view), owner_(std::move(owner)) {}

  [[nodiscard]] static Tensor copy_of(const TensorView& source);
  [[nodiscard]] const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  std::shared_ptr<void> owner_;
};

}  // namespace npuref
