#pragma once

#include <cstddef>
#include <cstdint>

// Input past one of these limits is rejected with an `Error` before any work is done.
namespace npuref::limits {

inline constexpr std::size_t kRank = 16;
/// Of a tensor. With up to 8 bytes each, every size in bytes fits in 64 bits with room to add.
inline constexpr std::int64_t kElements = std::int64_t{1} << 59;
/// Of a cloud, and its voxels likewise, since their indices are i32.
inline constexpr std::int64_t kPoints = (std::int64_t{1} << 31) - 1;
inline constexpr std::int64_t kCores = 4096;
inline constexpr std::int64_t kUbBytes = std::int64_t{16} << 20;
inline constexpr std::int64_t kThreads = 1024;
/// The inputs, outputs or attributes that a call holds without allocating. More are allowed.
inline constexpr std::size_t kOperands = 8;
/// Built-in and registered operators together.
inline constexpr std::size_t kOperators = 4096;

/// A tiling record's file, a platform file or a manifest: its size and, as JSON, its keys, values
/// and brackets.
inline constexpr std::int64_t kDocumentBytes = std::int64_t{1} << 20;
inline constexpr int kDocumentItems = 10'000;

/// A case list: its size, its entries, one entry's text, and the brackets open at once in it.
inline constexpr std::int64_t kListBytes = std::int64_t{256} << 20;
inline constexpr std::int64_t kListCases = 200'000;
inline constexpr std::int64_t kListEntryBytes = std::int64_t{64} << 10;
inline constexpr int kListNesting = 16;

}  // namespace npuref::limits
