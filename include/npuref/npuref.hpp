#pragma once

// The whole public API.
#include <npuref/call.hpp>
#include <npuref/cases/coverage.hpp>
#include <npuref/cases/derive.hpp>
#include <npuref/cases/list.hpp>
#include <npuref/cases/test.hpp>
#include <npuref/error.hpp>
#include <npuref/generate.hpp>
#include <npuref/half.hpp>
#include <npuref/input_builder.hpp>
#include <npuref/io/golden_folder.hpp>
#include <npuref/io/reports.hpp>
#include <npuref/io/tensor_file.hpp>
#include <npuref/operator.hpp>
#include <npuref/ops/registry.hpp>
#include <npuref/oracle/check.hpp>
#include <npuref/oracle/compare.hpp>
#include <npuref/oracle/golden.hpp>
#include <npuref/oracle/html_report.hpp>
#include <npuref/reference.hpp>
#include <npuref/run.hpp>
#include <npuref/runtime.hpp>
#include <npuref/sim/launch.hpp>
#include <npuref/simulate.hpp>
#include <npuref/tiling/plan.hpp>
#include <npuref/tiling/read.hpp>
