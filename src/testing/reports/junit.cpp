#include "testing/reports/junit.hpp"

#include <filesystem>
#include <set>

#include <npuref/cases/test.hpp>

#include "core/fail.hpp"
#include "io/files/staged_files.hpp"
#include "io/json.hpp"
#include "testing/reports/text.hpp"

namespace npuref {
namespace {

constexpr std::string_view kOpening =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"npuref\"";
constexpr std::string_view kReplacement = "\uFFFD";

std::string replace_invalid_utf8(std::string_view bytes) {
  return io::Json::parse(io::dump(bytes)).get<std::string>();
}

/// Text for an element or an attribute. XML cannot hold most control characters, even escaped.
std::string escape_xml(std::string_view bytes) {
  const std::string text = replace_invalid_utf8(bytes);
  std::string xml;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const char each = text[offset];
    const std::string_view rest = std::string_view(text).substr(offset);
    if (std::string_view("<>&\"\t\n\r").find(each) != std::string_view::npos) {
      xml += fmt::format("&#{};", static_cast<int>(each));
    } else if (static_cast<unsigned char>(each) < ' ') {
      xml += kReplacement;
    } else if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {
      xml += kReplacement;
      offset += kReplacement.size() - 1;
    } else {
      xml += each;
    }
  }
  return xml;
}

/// `type` is omitted if it is empty.
std::string format_result_element(std::string_view tag, std::string_view type,
                                  std::string_view message, std::string_view text = {}) {
  return fmt::format("      <{0}{1} message=\"{2}\">{3}</{0}>\n", tag,
                     type.empty() ? "" : fmt::format(" type=\"{}\"", type), escape_xml(message),
                     escape_xml(text));
}

std::string format_child_elements(const CaseResult& result) {
  std::string xml;
  if (result.failure) {
    xml = format_result_element("failure", to_string(result.failure->kind), result.reason,
                                testing::format_case_details(result));
  } else if (result.outcome == Outcome::skipped) {
    xml = format_result_element("skipped", "", result.reason);
  } else if (result.outcome != Outcome::passed) {
    // JUnit has no inconclusive result, and a skipped case would leave the build green.
    xml = format_result_element("error", to_string(result.outcome), result.reason,
                                testing::format_case_details(result));
  }
  std::string notes;
  for (const auto& [label, note] : testing::collect_notes(result)) {
    notes += fmt::format("{}: {}\n", label, note);
  }
  if (!notes.empty()) xml += fmt::format("      <system-out>{}</system-out>\n", escape_xml(notes));
  return xml;
}

std::string format_test_case(std::string_view class_name, std::string_view name, double seconds,
                             std::string_view children) {
  return fmt::format(
      "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n{}    </testcase>\n",
      escape_xml(class_name), escape_xml(name), seconds, children);
}

}  // namespace

std::string to_junit(const TestReport& report) {
  std::string cases;
  // CI servers merge cases of one name, and a pass could then hide a failure.
  std::set<std::string> names;
  for (const CaseResult& result : report.cases) {
    std::string name = result.entry.name;
    while (!names.insert(name).second) name += fmt::format(" #{}", result.position + 1);
    cases += format_test_case(result.entry.op, name, result.seconds, format_child_elements(result));
  }
  std::int64_t test_count = std::ssize(report.cases);
  std::int64_t error_count = report.inconclusive + report.errors;
  if (!report.ok() && report.failed + error_count == 0) {
    ++test_count;
    ++error_count;
    cases += format_test_case(
        "npuref", report.error.empty() ? "something was checked" : "the test was completed", 0,
        format_result_element(
            "error", "",
            report.error.empty() ? testing::explain_empty_test(report) : report.error));
  }
  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="{}")", test_count,
                                         report.failed, error_count);
  // The xUnit schema of Jenkins rejects `skipped` on the root element.
  return fmt::format(
      "{0} {1} time=\"{2:.3f}\">\n  <testsuite name=\"npuref\" {1} skipped=\"{3}\" "
      "time=\"{2:.3f}\">\n{4}  </testsuite>\n</testsuites>\n",
      kOpening, counts, report.seconds, report.skipped, cases);
}

void io::validate_junit_path(const std::string& path) {
  if (path.empty()) fail("the JUnit report's path is blank; name a file");
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) {
    const auto is_report = [](const Tensor& file) {
      return file.bytes() == 0 || text_of(file).starts_with(kOpening);
    };
    if (!std::filesystem::is_regular_file(path, ignored) ||
        !is_report(read_file(path, std::ssize(kOpening)))) {
      fail("'{}' is not a report that npuref wrote, so it will not be replaced; name another file",
           path);
    }
  }
  StagedFiles().add_text(path, kOpening);  // Never committed: it only tests the directory.
}

}  // namespace npuref
