#pragma once

#include <cstdint>
#include <string>

// The limits that the operating system sets on this process. INT64_MAX means no limit.
namespace npuref {

/// `ulimit -v`, in bytes.
[[nodiscard]] std::int64_t get_address_space_limit();

/// The lowest memory limit, in bytes, on the path from this process's cgroup to the root, under
/// cgroup v1 or v2. `membership_path` is a file in the format of /proc/self/cgroup.
[[nodiscard]] std::int64_t read_cgroup_memory_limit(const std::string& membership_path,
                                                    const std::string& mount_directory);

/// The bytes that this process can still allocate and write.
[[nodiscard]] std::int64_t get_available_bytes();

}  // namespace npuref
