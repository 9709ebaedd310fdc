#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "core/text.hpp"
#include "io/json_values.hpp"
#include "testing/case_lists/csv.hpp"
#include "testing/case_lists/formats.hpp"
#include "testing/case_lists/spelling.hpp"

namespace npuref::io {
namespace {

constexpr std::string_view kShapesColumn = "input_shapes";
constexpr double kDefaultRangeEnd = 2;

/// The first `kRequiredColumnCount` are required.
constexpr auto kReadColumns = std::to_array<std::string_view>(
    {"op_name", kShapesColumn, "input_dtypes", "testcase_name", "attributes", "input_data_ranges",
     "input_formats", "output_shapes", "output_dtypes", "output_formats", "soc_series",
     "is_enabled"});
constexpr std::size_t kRequiredColumnCount = 3;

/// These label a case, or describe its tensors before a conversion of format. They affect neither
/// data nor verdict.
constexpr auto kDescriptiveColumns =
    std::to_array<std::string_view>({"remark", "network_name", "priority", "dump_file_prefix",
                                     "input_ori_shapes", "input_ori_formats", "output_ori_shapes",
                                     "output_ori_formats", "output_shape_unknown_indexes"});

/// TTK continues `attributes` in `attributes1` to `attributes9`.
bool is_attributes_column(std::string_view name) {
  return name.starts_with("attributes") &&
         without_prefix(name, "attributes").find_first_not_of("0123456789") ==
             std::string_view::npos;
}

std::string normalize_column_name(std::string_view name) {
  std::string normal = lowercase(name);
  std::ranges::replace(normal, ' ', '_');
  return normal;
}

/// The columns of a table, by name.
class Header {
 public:
  explicit Header(const Cells& names) : names_(names) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      const std::string name = normalize_column_name(names[column]);
      if (name == "api_name") {
        fail("a column api_name marks one of TTK's API-level lists; give a kernel list");
      }
      if (!name.empty() && !columns_.emplace(name, column).second) {
        fail("there are two columns named {}; keep one", name);
      }
      if (is_attributes_column(name)) {
        attribute_columns_.push_back(name);
      } else if (!std::ranges::contains(kReadColumns, name) &&
                 !std::ranges::contains(kDescriptiveColumns, name)) {
        reject_misspelt_field("column", names[column], kReadColumns);
        unread_columns_.push_back(column);
      }
    }
    for (const std::string_view name : std::span(kReadColumns).first(kRequiredColumnCount)) {
      if (!columns_.contains(name)) fail("the header has no column {}; add it", name);
    }
  }

  [[nodiscard]] const Cells& get_names() const { return names_; }
  [[nodiscard]] const Cells& get_attribute_columns() const { return attribute_columns_; }

  /// A row may omit its last cells, but any beyond the header must be empty.
  void require_width(const Cells& row) const {
    if (!std::ranges::all_of(row | std::views::drop(names_.size()), &std::string::empty)) {
      fail(
          "the row has {} cells, but the header has {}; put cells that contain commas in double "
          "quotes",
          row.size(), names_.size());
    }
  }

  [[nodiscard]] std::string_view get_cell(const Cells& row, std::string_view name) const {
    const auto found = columns_.find(name);
    if (found == columns_.end() || found->second >= row.size()) return {};
    return row[found->second];
  }

  /// The columns that are not read although this row has a value in them.
  [[nodiscard]] Cells find_unread_columns(const Cells& row) const {
    constexpr auto kEmptyCells = std::to_array<std::string_view>({"", "None", "()", "[]", "{}"});
    Cells found;
    for (const std::size_t column : unread_columns_) {
      if (column >= row.size() || std::ranges::contains(kEmptyCells, row[column])) continue;
      found.push_back(names_[column].empty() ? std::to_string(column + 1) : names_[column]);
    }
    return found;
  }

 private:
  Cells names_;
  std::map<std::string, std::size_t, std::less<>> columns_;
  Cells attribute_columns_;
  std::vector<std::size_t> unread_columns_;
};

/// A list's item for one operand: a single item, or a bare value, applies to all.
Json get_operand_item(const Json& list, std::size_t operand) {
  if (!list.is_array()) return list;
  if (list.size() == 1) return list[0];
  return operand < list.size() ? list[operand] : Json();
}

/// Whether a list is one shape or one range, as `(4, 8)` is, and not one for each operand.
bool is_flat_list(const Json& list) {
  return list.is_array() && std::ranges::none_of(list, &Json::is_array) &&
         !std::ranges::all_of(list, &Json::is_null);
}

/// `(low, high, values that must appear...)`. A single value is a constant.
Distribution parse_range(const Json& range) {
  const auto get_end = [&](std::size_t index, double default_end) {
    const Json end = get_operand_item(range, index);
    return end.is_null() ? default_end : end.is_boolean() ? end.get<bool>() : as_real(end);
  };
  Distribution values{.low = get_end(0, -kDefaultRangeEnd), .high = get_end(1, kDefaultRangeEnd)};
  for (std::size_t index = 2; range.is_array() && index < range.size(); ++index) {
    values.specials.push_back(as_real(range[index]));
  }
  // One NaN end is a value that must appear, and bounds the range as 0 does.
  if (std::isnan(values.low) != std::isnan(values.high)) {
    double& end = std::isnan(values.low) ? values.low : values.high;
    values.specials.push_back(std::exchange(end, 0));
  }
  return values;
}

std::vector<VendorTensor> parse_shapes(const Json& cell) {
  const bool is_one_shape = !cell.is_array() || (is_flat_list(cell) && cell[0].is_number());
  std::vector<VendorTensor> tensors;
  for (const Json& shape : is_one_shape ? Json::array({cell}) : cell) {
    VendorTensor& tensor = tensors.emplace_back();
    if (shape.is_array() && !shape.empty() && shape[0].is_array()) {
      fail("operand {} is a list of tensors; give a single one", tensors.size());
    }
    if (shape.is_string()) {
      tensor.extents = std::ranges::to<std::vector>(parse_shape(as_text(shape)).extents());
    } else if (!shape.is_null()) {
      tensor.extents = as_extents(shape.is_array() ? shape : Json::array({shape}));
    }
  }
  return tensors;
}

void read_dtype(VendorTensor& tensor, const Json& dtype) { tensor.dtype = as_text(dtype); }

void read_range(VendorTensor& tensor, const Json& range) {
  tensor.values = parse_range(range);
  tensor.includes_range_ends = true;
}

void require_dense_format(VendorTensor& /*tensor*/, const Json& format) {
  constexpr auto kDenseFormats =
      std::to_array<std::string_view>({"nd", "ncl", "nchw", "nhwc", "hwcn", "ncdhw", "ndhwc"});
  if (!format.is_null() && !std::ranges::contains(kDenseFormats, lowercase(as_text(format)))) {
    fail("the format is {}, but npuref's tensors are dense; use ND", as_text(format));
  }
}

class RowReader {
 public:
  RowReader(const Header& header, const Cells& row, VendorEntry& entry)
      : header_(&header), row_(&row), entry_(&entry) {}

  void read_entry() {
    entry_->name = header_->get_cell(*row_, "testcase_name");
    entry_->op = header_->get_cell(*row_, "op_name");
    header_->require_width(*row_);
    const AttributeValue is_enabled = read_cell("is_enabled", [](const Json& cell) {
      return coerce({.name = "is_enabled"}, as_attribute(cell));
    });
    if (is_enabled == AttributeValue(false)) entry_->skip_reason = "the list disables it";
    if (entry_->skip_reason) return;
    if (entry_->op.empty()) fail("op_name is empty; give the operator, or delete the row");
    if (entry_->skip_other_operator()) return;

    entry_->inputs = read_cell(kShapesColumn, [](const Json& cell) {
      if (cell.is_null()) fail_expecting("a shape for each input", cell);
      return parse_shapes(cell);
    });
    read_operand_items("input_dtypes", entry_->inputs, read_dtype);
    read_operand_items("input_data_ranges", entry_->inputs, read_range);
    read_operand_items("input_formats", entry_->inputs, require_dense_format);
    entry_->outputs = read_cell("output_shapes", parse_shapes);
    read_operand_items("output_dtypes", entry_->outputs,
                       [](VendorTensor& tensor, const Json& dtype) {
                         if (!dtype.is_null()) read_dtype(tensor, dtype);
                       });
    read_operand_items("output_formats", entry_->outputs, require_dense_format);
    for (const std::string& column : header_->get_attribute_columns()) read_attributes(column);
    read_cell("soc_series", [&](const Json& socs) {
      for (const Json& soc : socs) entry_->socs.push_back(as_text(soc));
    });
    if (const Cells unread = header_->find_unread_columns(*row_); !unread.empty()) {
      entry_->adaptations.push_back("ignored the columns " + listed(unread, std::identity()));
    }
  }

 private:
  /// An empty cell is null, and one without brackets, quotes or commas, such as float16, is text.
  template <class Read>
  std::invoke_result_t<Read, Json> read_cell(std::string_view column, const Read& read) const {
    const std::string_view text = header_->get_cell(*row_, column);
    return within(column, [&] {
      if (text.empty() || text == "None") return read(Json());
      const bool is_bare = text.find_first_of("([{'\",") == std::string_view::npos;
      return read(is_bare ? Json(text) : parse_python_literal(text));
    });
  }

  void read_operand_items(std::string_view column, std::vector<VendorTensor>& tensors,
                          void (*read_item)(VendorTensor&, const Json&)) {
    read_cell(column, [&](const Json& cell) {
      const Json items = read_item == read_range && is_flat_list(cell) ? Json::array({cell}) : cell;
      if (items.size() > std::max<std::size_t>(tensors.size(), 1)) {
        entry_->adaptations.push_back(fmt::format("ignored the surplus items of {}", column));
      }
      for (std::size_t operand = 0; operand < tensors.size(); ++operand) {
        if (!tensors[operand].extents) continue;
        within(fmt::format("operand {}", operand + 1),
               [&] { read_item(tensors[operand], get_operand_item(items, operand)); });
      }
    });
  }

  void read_attributes(std::string_view column) {
    read_cell(column, [&](const Json& attributes) {
      if (attributes.empty()) return;
      for (const auto& item : as_object(attributes)) {
        entry_->attributes.push_back({item.first, field(attributes, item.first, as_attribute)});
      }
    });
  }

  const Header* header_;
  const Cells* row_;
  VendorEntry* entry_;
};

/// The separator next to the name of the shapes' column, if this line is the header.
std::optional<char> find_header_separator(std::string_view line) {
  const std::string lower = normalize_column_name(line.substr(0, limits::kListEntryBytes));
  const std::size_t name = lower.find(kShapesColumn);
  if (name == std::string::npos) return std::nullopt;
  constexpr std::string_view kSeparators = ",;\t|";
  std::size_t found = lower.find_first_of(kSeparators, name);
  if (found == std::string::npos) found = lower.find_last_of(kSeparators);
  return found == std::string::npos ? std::nullopt : std::optional(lower[found]);
}

}  // namespace

void read_ttk(std::string_view text, ListBuilder& list) {
  // A spreadsheet may have put a title above the header.
  constexpr std::int64_t kLastHeaderLine = 20;
  std::int64_t line = 1;
  const std::string_view first_line = text.substr(0, text.find_first_of("\r\n"));
  std::optional<char> separator;
  for (std::string_view rest = text; !(separator = find_header_separator(take_line(rest)));
       ++line) {
    if (line == kLastHeaderLine) {
      fail(
          "line 1: it starts with '{:.20}', but JSON Lines start with '{{', an ATK list with '[', "
          "and a TTK table with a header that names {}",
          first_line, kShapesColumn);
    }
    text = rest;
  }
  std::optional<Header> header;
  read_csv(text, *separator, line, [&](const Cells& row, std::int64_t row_line) {
    if (std::ranges::all_of(row, &std::string::empty)) return;
    if (!header) {
      header.emplace(row);
      return;
    }
    // A case's name may start with '#' too, so a comment is a row without shapes.
    if (row[0].starts_with('#') && header->get_cell(row, kShapesColumn).empty()) return;
    if (row == header->get_names()) return;  // Concatenated tables repeat their header.
    list.add_vendor_entry(row_line,
                          [&](VendorEntry& entry) { RowReader(*header, row, entry).read_entry(); });
  });
}

}  // namespace npuref::io
