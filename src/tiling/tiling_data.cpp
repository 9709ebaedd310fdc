#include <npuref/tiling/record.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"

namespace npuref {
namespace {

static_assert(std::endian::native == std::endian::little,
              "tiling data and files are little-endian");

constexpr std::size_t kWordBytes = 8;

std::size_t get_field_bytes(const FieldInfo& field) {
  return static_cast<std::size_t>(size_bytes(field.type));
}

void store_field(const FieldInfo& field, std::int64_t value, std::span<std::byte> record) {
  const bool fits = get_field_bytes(field) == kWordBytes ||
                    (value >= 0 && value < (field.type == DType::boolean ? 2 : kTwoTo32));
  if (!fits) {
    fail("field {} has type {}, which cannot hold {}; give a value in its range", field.name,
         to_string(field.type), value);
  }
  std::memcpy(record.data() + field.offset_bytes, &value, get_field_bytes(field));
}

}  // namespace

std::size_t packed_bytes(RecordLayout layout) {
  return layout.empty() ? 0 : layout.back().offset_bytes + get_field_bytes(layout.back());
}

Tiling::Tiling(RecordLayout layout, std::span<const std::byte> bytes)
    : layout_(layout), bytes_((packed_bytes(layout) + kWordBytes - 1) / kWordBytes * kWordBytes) {
  if (bytes.empty()) return;
  if (bytes.size() < packed_bytes(layout)) {
    fail("the record has {} bytes, but its fields take {}; supply the whole record", bytes.size(),
         packed_bytes(layout));
  }
  for (const FieldInfo& field : layout) {
    std::memcpy(&bytes_[field.offset_bytes], &bytes[field.offset_bytes], get_field_bytes(field));
  }
}

bool Tiling::has_field(std::string_view name) const {
  return std::ranges::count(layout_, name, &FieldInfo::name) != 0;
}

const FieldInfo& Tiling::field(std::string_view name) const {
  const auto found = std::ranges::find(layout_, name, &FieldInfo::name);
  if (found == layout_.end()) {
    fail("the record has no field '{}'; its fields are {}", name,
         listed(layout_, std::mem_fn(&FieldInfo::name)));
  }
  return *found;
}

std::int64_t Tiling::get(std::string_view name) const {
  const FieldInfo& info = field(name);
  std::int64_t value = 0;
  std::memcpy(&value, &bytes_[info.offset_bytes], get_field_bytes(info));
  return value;
}

void Tiling::set(std::string_view name, std::int64_t value) {
  store_field(field(name), value, bytes_);
}

std::string Tiling::text(std::string_view name) const {
  const std::int64_t value = get(name);
  if (field(name).has_f32_bits) {
    return fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(value)));
  }
  return field(name).type == DType::u64 ? std::to_string(static_cast<std::uint64_t>(value))
                                        : std::to_string(value);
}

std::string Tiling::hex() const {
  std::string text;
  for (const std::byte byte : bytes_) text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  return text;
}

std::string Tiling::words() const {
  std::string text;
  for (std::size_t offset = 0; offset < bytes_.size(); offset += kWordBytes) {
    std::int64_t word = 0;
    std::memcpy(&word, &bytes_[offset], kWordBytes);
    text += std::to_string(word) + ' ';
  }
  return text;
}

void Tiling::copy_fields(RecordLayout layout, std::span<std::byte> record) const {
  for (const FieldInfo& target : layout) store_field(target, get(target.name), record);
}

}  // namespace npuref
