#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <npuref/dtype.hpp>

namespace npuref {

struct FieldInfo {
  std::string_view name;
  DType type;  ///< u32, u64, i64, f32 or boolean.
  std::size_t offset_bytes;
  std::string_view meaning;                ///< Its unit first, as in "rows per tile".
  bool has_f32_bits = type == DType::f32;  ///< The vendor also stores floats in u32 fields.
};

/// The fields of a tiling record, in order.
using RecordLayout = std::span<const FieldInfo>;

/// A tiling record of any operator, with the values that travel beside it.
class Tiling {
 public:
  /// A user's record may come without its key, block dim or workspace size.
  static constexpr std::int64_t kNotGiven = -1;

  std::int64_t tiling_key = kNotGiven;
  std::int64_t block_dim = kNotGiven;
  std::int64_t workspace_bytes = kNotGiven;

  Tiling() = default;
  /// Takes each field from its offset in `bytes`; without bytes every field is zero.
  explicit Tiling(RecordLayout layout, std::span<const std::byte> bytes = {});

  /// From an operator's typed record, such as `DeepNormRecord`.
  template <class Record>
  [[nodiscard]] static Tiling of(const Record& record) {
    return Tiling(Record::layout(), std::as_bytes(std::span(&record, 1)));
  }

  /// The typed record. Fields are matched by name. @throws Error if one is missing or too wide.
  template <class Record>
  [[nodiscard]] Record as() const {
    Record record{};
    copy_fields(Record::layout(), std::as_writable_bytes(std::span(&record, 1)));
    return record;
  }

  [[nodiscard]] RecordLayout layout() const { return layout_; }
  [[nodiscard]] bool has_field(std::string_view name) const;
  /// @throws Error if there is no such field.
  [[nodiscard]] const FieldInfo& field(std::string_view name) const;

  /// A field's value; for an f32 field, its bits.
  [[nodiscard]] std::int64_t get(std::string_view name) const;
  /// @throws Error if the field's type cannot hold the value.
  void set(std::string_view name, std::int64_t value);
  /// A field's value as a person reads it.
  [[nodiscard]] std::string text(std::string_view name) const;

  /// The vendor's serialisation: little-endian fields, zero padding, a multiple of 8 bytes.
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::string hex() const;
  /// The form that the vendor's tests compare: signed 64-bit words, each followed by a space.
  [[nodiscard]] std::string words() const;

 private:
  void copy_fields(RecordLayout layout, std::span<std::byte> record) const;

  RecordLayout layout_;
  std::vector<std::byte> bytes_;
};

/// Where a record's last field ends: its size before padding.
[[nodiscard]] std::size_t packed_bytes(RecordLayout layout);

}  // namespace npuref
