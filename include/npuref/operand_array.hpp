#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

#include <npuref/limits.hpp>

namespace npuref {

/// One value for each input, output or attribute of an operator. Up to `limits::kOperands` are
/// stored inline, and more on the heap.
///
/// An index past `size()` reads as `T{}`. Non-const access to it grows the array, which invalidates
/// references if the elements move to the heap.
template <class T>
class OperandArray {
 public:
  OperandArray() {}  // NOLINT(modernize-use-equals-default): the union has no default constructor
  explicit OperandArray(std::size_t size) { grow(size); }
  OperandArray(std::initializer_list<T> values) { assign(values.begin(), values.size()); }
  OperandArray(const OperandArray& other) { assign(other.data_, other.size_); }
  OperandArray(OperandArray&& other) noexcept { move_from(other); }
  OperandArray& operator=(OperandArray other) noexcept {
    clear();
    move_from(other);
    return *this;
  }
  ~OperandArray() { clear(); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }

  [[nodiscard]] const T& operator[](std::size_t index) const {
    return index < size_ ? data_[index] : get_empty_value();
  }
  [[nodiscard]] T& operator[](std::size_t index) {
    if (index >= size_) [[unlikely]] {
      grow(index + 1);
    }
    return data_[index];
  }
  /// The same: no index is out of range.
  [[nodiscard]] const T& at(std::size_t index) const { return (*this)[index]; }
  [[nodiscard]] T& at(std::size_t index) { return (*this)[index]; }

  friend bool operator==(const OperandArray& a, const OperandArray& b) {
    for (std::size_t index = 0; index < std::max(a.size_, b.size_); ++index) {
      if (!(a[index] == b[index])) return false;
    }
    return true;
  }

 private:
  [[gnu::cold]] static const T& get_empty_value() {
    static const T empty{};
    return empty;
  }

  /// A heap block holds exactly `size_` elements, so the size alone says where they are stored.
  void reserve(std::size_t size) {
    if (size <= limits::kOperands) return;
    T* block = std::allocator<T>().allocate(size);
    const std::size_t count = size_;
    std::uninitialized_move_n(data_, count, block);
    clear();
    data_ = block;
    size_ = count;
  }

  void grow(std::size_t size) {
    reserve(size);
    for (; size_ < size; ++size_) std::construct_at(data_ + size_);
  }

  void assign(const T* values, std::size_t count) {
    reserve(count);
    std::uninitialized_copy_n(values, count, data_);
    size_ = count;
  }

  void move_from(OperandArray& other) noexcept {
    if (other.data_ == other.inline_) {
      std::uninitialized_move_n(other.data_, other.size_, data_);
      size_ = other.size_;
    } else {
      data_ = std::exchange(other.data_, other.inline_);
      size_ = std::exchange(other.size_, 0);
    }
  }

  void clear() noexcept {
    std::destroy_n(data_, size_);
    if (data_ != inline_) std::allocator<T>().deallocate(data_, size_);
    data_ = inline_;
    size_ = 0;
  }

  union {
    T inline_[limits::kOperands];  // NOLINT(*-avoid-c-arrays): constructed one element at a time
  };
  T* data_ = inline_;
  std::size_t size_ = 0;
};

}  // namespace npuref
