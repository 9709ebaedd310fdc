#include "core/system_limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

namespace npuref {
namespace {
constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();
}  // namespace

std::int64_t get_address_space_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0) return kNoLimit;
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, kNoLimit));
}

std::int64_t read_cgroup_memory_limit(const std::string& membership_path,
                                      const std::string& mount_directory) {
  std::int64_t lowest_limit = kNoLimit;
  std::ifstream membership(membership_path);
  // Each line is "id:controllers:/path". Under cgroup v2 the controllers are empty.
  for (std::string id, controllers, path; std::getline(membership, id, ':') &&
                                          std::getline(membership, controllers, ':') &&
                                          std::getline(membership, path);) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && !("," + controllers + ",").contains(",memory,")) continue;
    for (path += '/'; path.contains('/');) {
      path.resize(path.rfind('/'));
      std::string file = mount_directory;
      if (!is_v2) file.append("/").append(controllers);
      file.append(path).append(is_v2 ? "/memory.max" : "/memory.limit_in_bytes");
      if (std::int64_t limit = 0; std::ifstream(file) >> limit) {
        lowest_limit = std::min(lowest_limit, limit);
      }
    }
  }
  return lowest_limit;
}

std::int64_t get_available_bytes() {
  static const std::int64_t page_bytes = sysconf(_SC_PAGESIZE);
  static const std::int64_t limit_bytes =
      std::min({sysconf(_SC_PHYS_PAGES) * page_bytes, get_address_space_limit(),
                read_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup")});
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  std::int64_t file_pages = 0;  // The system can reclaim these.
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages >> file_pages;
  return std::max<std::int64_t>(limit_bytes - (resident_pages - file_pages) * page_bytes, 0);
}

}  // namespace npuref
