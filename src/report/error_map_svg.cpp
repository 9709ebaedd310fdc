#include "report/error_map_svg.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"

namespace npuref {
namespace {

// In the drawing's own pixels.
constexpr double kLeft = 84;
constexpr double kTop = 22;
constexpr double kWidth = 800;
constexpr double kRight = 76;
constexpr double kMaxHeight = 624;
constexpr double kMaxRowHeight = 24;
constexpr double kLabelHeight = 12;
constexpr double kMinMark = 3;  ///< So that one wrong element among millions shows.
constexpr double kMinTileHeight = 5;

constexpr std::array kOpacities = {0.55, 0.75, 1.0};

double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

class Drawing {
 public:
  explicit Drawing(const ErrorMap& map)
      : map_(&map), height_(std::min(kMaxHeight, kMaxRowHeight * static_cast<double>(map.rows))) {}

  [[nodiscard]] std::string svg() const {
    return fmt::format(
        R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Map of the wrong elements">)"
        R"(<rect class="tensor" x="{}" y="{}" width="{}" height="{}"/>{}{}{}</svg>)",
        kLeft + kWidth + kRight, kTop + height_ + kLabelHeight, kLeft, kTop, kWidth, height_,
        cells(), boundaries(), axes());
  }

 private:
  [[nodiscard]] double x_of(std::int64_t column) const {
    return kLeft + kWidth * ratio(std::min(column, map_->columns), map_->columns);
  }
  [[nodiscard]] double y_of(std::int64_t row) const {
    return kTop + height_ * ratio(std::min(row, map_->rows), map_->rows);
  }

  /// 0 for a cell with no wrong element; otherwise 1 more than its place in `kOpacities`.
  [[nodiscard]] std::size_t shade_of(std::int64_t down, std::int64_t across) const {
    const std::int64_t elements =
        std::min(map_->cell_rows, map_->rows - down * map_->cell_rows) *
        std::min(map_->cell_columns, map_->columns - across * map_->cell_columns);
    const double share = ratio(map_->wrong.at(down * map_->cells_across() + across), elements);
    return std::min(static_cast<std::size_t>(std::ceil(share * kOpacities.size())),
                    kOpacities.size());
  }

  /// One path for each shade, in which neighbours along a row are one rectangle.
  [[nodiscard]] std::string cells() const {
    std::array<std::string, kOpacities.size()> paths;
    for (std::int64_t down = 0; down * map_->cell_rows < map_->rows; ++down) {
      const double top = y_of(down * map_->cell_rows);
      const double height = std::max(y_of((down + 1) * map_->cell_rows) - top, kMinMark);
      for (std::int64_t end = 0; end < map_->cells_across();) {
        const double left = x_of(end * map_->cell_columns);
        const std::size_t shade = shade_of(down, end);
        while (end < map_->cells_across() && shade_of(down, end) == shade) ++end;
        if (shade == 0) continue;
        const double width = std::max(x_of(end * map_->cell_columns) - left, kMinMark);
        paths.at(shade - 1) +=
            fmt::format("M{0:.1f} {1:.1f}h{2:.1f}v{3:.1f}h-{2:.1f}z", left, top, width, height);
      }
    }
    std::string svg;
    for (std::size_t shade = 0; shade < paths.size(); ++shade) {
      if (paths.at(shade).empty()) continue;
      svg += fmt::format(R"(<path class="wrong" opacity="{}" d="{}"/>)", kOpacities.at(shade),
                         paths.at(shade));
    }
    return svg;
  }

  [[nodiscard]] std::string boundaries() const {
    std::string cores;
    std::string tiles;
    std::string labels;
    std::int64_t core = -1;
    double last_line = -kLabelHeight;
    double last_label = -kLabelHeight;
    for (const ErrorMap::Tile& tile : map_->tiles) {
      const double y = y_of(tile.row);
      const bool opens_core = tile.core != core;
      core = tile.core;
      if (!opens_core && y - last_line < kMinTileHeight) continue;
      last_line = y;
      (opens_core ? cores : tiles) += fmt::format("M{} {:.1f}h{}", kLeft, y, kWidth);
      if (!opens_core || core < 0 || y - last_label < kLabelHeight - 1) continue;
      last_label = y;
      labels += fmt::format(R"(<text class="owner" x="{}" y="{:.1f}">core {}</text>)",
                            kLeft + kWidth + 8, y + kLabelHeight - 2, core);
    }
    for (const std::int64_t column : map_->chunks) {
      tiles += fmt::format("M{:.1f} {}v{}", x_of(column), kTop, height_);
    }
    return fmt::format(R"(<path class="core" d="{}"/><path class="tile" d="{}"/>{})", cores, tiles,
                       labels);
  }

  [[nodiscard]] std::string axes() const {
    const auto label = [](double x, double y, std::string_view anchor, const std::string& text) {
      return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                         text);
    };
    std::string svg = label(kLeft, kTop - 6, "start", "column 0");
    if (map_->columns > 1) {
      svg += label(kLeft + kWidth, kTop - 6, "end", std::to_string(map_->columns - 1));
    }
    constexpr std::int64_t kRowLabels = 12;
    for (std::int64_t row = 0; row < map_->rows; row += (map_->rows - 1) / kRowLabels + 1) {
      svg += label(kLeft - 6, y_of(row) + kLabelHeight - 2, "end",
                   row == 0 ? "row 0" : std::to_string(row));
    }
    return svg;
  }

  const ErrorMap* map_;
  double height_;
};

}  // namespace

std::string to_svg(const ErrorMap& map) { return Drawing(map).svg(); }

}  // namespace npuref
