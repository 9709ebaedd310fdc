#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <npuref/cases/test.hpp>

namespace npuref::testing {

/// All that is known of a case that did not pass: its smallest form, verdict, log, files and rerun
/// line.
[[nodiscard]] std::string format_case_details(const CaseResult& result);

/// What a reader should know of a case besides its outcome, as labels such as "warning" with texts.
[[nodiscard]] std::vector<std::pair<std::string_view, std::string>> collect_notes(
    const CaseResult& result);

/// Why a report in which no case ran is not `ok`.
[[nodiscard]] std::string explain_empty_test(const TestReport& report);

}  // namespace npuref::testing
