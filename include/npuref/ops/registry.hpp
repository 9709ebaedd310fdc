#pragma once

// The typed interfaces of all built-in operators.

#include <npuref/ops/add_layer_norm.hpp>
#include <npuref/ops/add_layer_norm_grad.hpp>
#include <npuref/ops/deep_norm.hpp>
#include <npuref/ops/deep_norm_block.hpp>
#include <npuref/ops/deep_norm_grad.hpp>
#include <npuref/ops/dynamic_scatter.hpp>
#include <npuref/ops/dynamic_scatter_grad.hpp>
#include <npuref/ops/histc.hpp>
#include <npuref/ops/histogram.hpp>
#include <npuref/ops/matrix_diag.hpp>
