#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace npuref::test {

struct TilingKeys {
  std::string op;
  std::string soc;
  std::set<std::int64_t> keys;
};

/// Every key that each planner can give, written by hand so that no search vouches for itself.
inline std::vector<TilingKeys> tiling_keys() {
  using Keys = std::set<std::int64_t>;
  const Keys membase = {0, 1, 2, 3, 4, 5, 6};
  const Keys simt = {101, 102, 103, 104, 105, 106,  107,  201,  202,  203,  204,
                     205, 206, 207, 301, 302, 303,  304,  305,  306,  307,  111,
                     117, 211, 217, 311, 317, 1111, 1117, 1211, 1217, 1311, 1317};
  const Keys gradient = {10, 11, 20, 21, 30, 31, 40, 41, 50, 51, 60, 61};
  return {
      {"histogram", "910b", membase},
      {"histogram", "310p", membase},
      {"histogram", "950", simt},
      {"histc", "910b", membase},
      {"histc", "310p", membase},
      {"histc", "950", simt},
      {"deep_norm", "910b", {0, 1, 2, 4, 5, 6, 12, 13, 14, 16, 17, 18}},
      {"deep_norm", "310p", {1, 2, 5, 6, 13, 14, 17, 18}},
      {"add_layer_norm_grad", "910b", gradient},
      {"add_layer_norm_grad", "310p", {10, 11, 20, 21, 40, 41, 50, 51}},
      {"add_layer_norm_grad", "950", gradient},
      {"add_layer_norm", "910b", {0, 1}},
      {"add_layer_norm", "310p", {0, 1}},
      {"add_layer_norm", "950", {0, 1}},
      {"deep_norm_grad", "910b", {0, 1}},
      {"deep_norm_grad", "310p", {0, 1}},
      {"deep_norm_grad", "950", {0, 1}},
      {"matrix_diag", "950", {100, 101, 102, 103, 104}},
      {"matrix_diag", "950dt_950x", {100, 101, 102, 103, 104}},
      {"dynamic_scatter_grad", "910b", {100, 101, 102}},
      {"dynamic_scatter", "910b", {100, 101, 102}},
  };
}

}  // namespace npuref::test
