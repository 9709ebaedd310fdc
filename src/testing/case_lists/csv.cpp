#include "testing/case_lists/csv.hpp"

#include <csv.h>

#include <utility>

#include "core/text.hpp"
#include "testing/case_lists/formats.hpp"

namespace npuref::io {
namespace {

/// libcsv's parser, fed a line at a time so that errors can name the line.
class CsvParser {
 public:
  explicit CsvParser(char separator) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  }
  ~CsvParser() { csv_free(&parser_); }
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;

  /// @return Whether a row ends with this line; if not, a quoted cell goes on.
  bool feed_line(std::string_view line) {
    row_bytes_ += line.size() + 1;
    require_entry_size(row_bytes_);
    feed_text(line);
    feed_text("\n");
    return row_bytes_ == 0;
  }

  Cells take_row() { return std::exchange(cells_, {}); }

 private:
  std::size_t parse_bytes(std::string_view text, unsigned char options) {
    csv_set_opts(&parser_, options | CSV_REPALL_NL);
    return csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this);
  }

  /// A double quote within an unquoted cell is text, as in TTK. Quoted cells are parsed strictly,
  /// or one that ends badly would absorb the following rows.
  void feed_text(std::string_view text) {
    for (text.remove_prefix(parse_bytes(text, CSV_STRICT)); !text.empty();
         text.remove_prefix(parse_bytes(text, CSV_STRICT))) {
      if (parser_.quoted != 0 || parse_bytes(text.substr(0, 1), 0) != 1) {
        fail(
            "cell {} has a stray double quote; put the whole cell in double quotes, and double any "
            "inside it",
            cells_.size() + 1);
      }
      text.remove_prefix(1);
    }
  }

  static void on_cell(void* data, std::size_t size, void* self) {
    static_cast<CsvParser*>(self)->cells_.emplace_back(trimmed({static_cast<char*>(data), size}));
  }
  static void on_row(int /*terminator*/, void* self) {
    static_cast<CsvParser*>(self)->row_bytes_ = 0;
  }

  csv_parser parser_{};
  Cells cells_;
  std::size_t row_bytes_ = 0;
};

}  // namespace

void read_csv(std::string_view text, char separator, std::int64_t first_line,
              FunctionRef<void(const Cells&, std::int64_t)> take_row) {
  CsvParser parser(separator);
  for (std::int64_t line = first_line; !text.empty();) {
    const std::int64_t row_line = line++;
    within(format_line_number(row_line), [&] {
      while (!parser.feed_line(take_line(text))) {
        if (text.empty()) fail("a double quote is never closed; close it");
        ++line;
      }
      take_row(parser.take_row(), row_line);
    });
  }
}

}  // namespace npuref::io
