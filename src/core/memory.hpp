#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace npuref {

inline constexpr std::int64_t kCacheLineBytes = 64;

/// @throws Error if `bytes` exceeds the memory that is left to this process. `what` names the need.
void require_memory(std::int64_t bytes, std::string_view what);

struct FreeMemory {
  void* block = nullptr;  ///< The allocation, within which the memory was aligned.

  void operator()(std::byte* memory) const;
};
using Memory = std::unique_ptr<std::byte, FreeMemory>;

/// Uninitialised memory on a cache-line boundary; large blocks ask for huge pages.
/// @throws Error if there is too little.
[[nodiscard]] Memory allocate(std::int64_t bytes, std::string_view what);

/// Uninitialised working memory for the current scope, on a cache-line boundary.
///
/// Each thread keeps a few blocks for reuse, so repeated calls neither allocate nor fault pages in.
class Scratch {
 public:
  explicit Scratch(std::int64_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(block_.memory.get());
  }

  struct Block {
    Memory memory;
    std::int64_t bytes = 0;
  };

 private:
  Block block_;
};

}  // namespace npuref
