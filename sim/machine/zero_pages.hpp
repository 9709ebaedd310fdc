#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace npuref::sim {

/// Read-only zeros that occupy address space but no memory: what a dry run reads from GM.
class ZeroPages {
 public:
  ZeroPages() = default;
  ~ZeroPages() { release(); }
  ZeroPages(const ZeroPages&) = delete;
  ZeroPages& operator=(const ZeroPages&) = delete;

  /// At least `bytes` zeros, valid until `release`. @throws Error if the address space is
  /// exhausted.
  [[nodiscard]] const std::byte* map_zeros(std::int64_t bytes);
  void release();

 private:
  std::vector<std::span<std::byte>> mappings_;  ///< In ascending size.
};

}  // namespace npuref::sim
