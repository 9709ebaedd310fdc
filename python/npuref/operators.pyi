# Generated from the registry by python/tests/write_stubs.py.
from typing import Literal, NamedTuple

from ._arguments import DType, Soc, Tensor, Tensors

__all__ = [
    "AddLayerNormGradResult",
    "AddLayerNormResult",
    "DeepNormGradResult",
    "DeepNormResult",
    "DynamicScatterResult",
    "add_layer_norm",
    "add_layer_norm_grad",
    "deep_norm",
    "deep_norm_grad",
    "dynamic_scatter",
    "dynamic_scatter_grad",
    "histc",
    "histogram",
    "matrix_diag",
]

class AddLayerNormResult(NamedTuple):
    y: Tensor
    mean: Tensor
    rstd: Tensor
    x: Tensor | None

def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-05,
    additional_output: bool = False,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> AddLayerNormResult:
    """Layer normalisation of x1 + x2 + bias.

    Args:
        x1: any shape
        x2: shaped as x1; of its dtype, or one of the two is f32
        gamma: the last axes of x1; f32, or the dtype that x1 and x2 share
        beta: as gamma
        bias: of y's dtype, shaped as x1 or as gamma
        epsilon: added to the variance
        additional_output: also produce x
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        y: shaped as x1; the dtype that x1 and x2 share, otherwise f32
        mean: f32, as x1 with the normalised axes set to 1
        rstd: as mean; 1 / sqrt(variance + epsilon)
        x: as y; the sum, only with additional_output
    """

class AddLayerNormGradResult(NamedTuple):
    dx: Tensor
    dgamma: Tensor
    dbeta: Tensor

def add_layer_norm_grad(
    dy: Tensor,
    x1: Tensor,
    x2: Tensor,
    rstd: Tensor,
    mean: Tensor,
    gamma: Tensor,
    dsum: Tensor | None = None,
    *,
    deterministic: bool = False,
    tiling_layout: int = 128,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> AddLayerNormGradResult:
    """The gradients of LayerNorm(x1 + x2).

    Args:
        dy: any shape; the gradient of y
        x1: as dy; a forward input
        x2: as dy; the other forward input
        rstd: as mean
        mean: f32, as dy with the normalised axes set to 1
        gamma: the last axes of dy, and its dtype
        dsum: as dy; a gradient of x1 + x2 itself
        deterministic: plan a merge in core order, not atomic adds
        tiling_layout: the revision of the tiling data that plan writes, by size: 128, 132 or 136
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        dx: as dy; the gradient of both x1 and x2
        dgamma: f32, shaped as gamma
        dbeta: as dgamma
    """

class DeepNormResult(NamedTuple):
    mean: Tensor
    rstd: Tensor
    y: Tensor

def deep_norm(
    x: Tensor,
    gx: Tensor,
    beta: Tensor,
    gamma: Tensor,
    *,
    alpha: float = 0.3,
    epsilon: float = 1e-06,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> DeepNormResult:
    """Layer normalisation of alpha * x + gx.

    Args:
        x: any shape; the scaled term
        gx: as x; the sublayer's output
        beta: as gamma; the shift
        gamma: the last axes of x, and its dtype; the scale
        alpha: the factor on x
        epsilon: added to the variance
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        mean: f32, as x with the normalised axes set to 1
        rstd: as mean; 1 / sqrt(variance + epsilon)
        y: as x
    """

class DeepNormGradResult(NamedTuple):
    dx: Tensor
    dgx: Tensor
    dbeta: Tensor
    dgamma: Tensor

def deep_norm_grad(
    dy: Tensor,
    x: Tensor,
    gx: Tensor,
    gamma: Tensor,
    mean: Tensor,
    rstd: Tensor,
    *,
    alpha: float = 0.3,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> DeepNormGradResult:
    """The gradients of deep_norm.

    Args:
        dy: any shape; the gradient of y
        x: as dy; the forward input that alpha scales
        gx: as dy; the other forward input
        gamma: the last axes of dy, and its dtype
        mean: f32, as dy with the normalised axes set to 1
        rstd: as mean
        alpha: the factor on x
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        dx: as dy; alpha * dgx
        dgx: as dy
        dbeta: f32, shaped as gamma
        dgamma: as dbeta
    """

class DynamicScatterResult(NamedTuple):
    voxel_feats: Tensor
    voxel_coors: Tensor
    prefix_sum_point_per_voxel: Tensor
    argsort_coor: Tensor
    compare_mask: Tensor

def dynamic_scatter(
    feats: Tensor,
    coors: Tensor,
    *,
    reduce: Literal['sum', 'mean', 'max'] = 'max',
    out_of_grid: Literal['error', 'drop', 'keep'] = 'error',
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> DynamicScatterResult:
    """Groups points into voxels and reduces each voxel's features.

    Args:
        feats: f32, f16 or bf16 [N, C]: the points' features
        coors: i32 [N, 3] or [N, 4]: cells as ([batch,] x, y, z); a negative value drops the point
        reduce: how the points of a voxel are combined
        out_of_grid: for a point past 2048 x 2048 x 256: reject it, drop it as the vendor does, or keep it as mmcv does
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        voxel_feats: [V, C] of feats' dtype: the voxels' features
        voxel_coors: i32 [V, 3] or [V, 4]: the voxels' cells, ascending
        prefix_sum_point_per_voxel: i32 [V]: where each voxel starts in argsort_coor
        argsort_coor: i32 [N]: the dropped points, then those of each voxel
        compare_mask: u8 [N, ceil(C / 8)]: for max, a bit for each channel that a point wins
    """

def dynamic_scatter_grad(
    grad_voxel_feats: Tensor,
    prefix_sum_point_per_voxel: Tensor,
    argsort_coor: Tensor,
    compare_mask: Tensor | None = None,
    *,
    reduce: Literal['sum', 'mean', 'max'] = 'max',
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> Tensor:
    """Propagates each voxel's gradient to its points.

    Args:
        grad_voxel_feats: f32, f16 or bf16 [V, C]: the voxels' gradient
        prefix_sum_point_per_voxel: i32 [V]: where each voxel starts in argsort_coor
        argsort_coor: i32 [N]: the dropped points, then those of each voxel
        compare_mask: u8 [N, ceil(C / 8)]: for max, a bit for each channel that a point wins
        reduce: how the points of a voxel are combined
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        grad_feats: [N, C] of the same dtype, the primary shape: the points' gradient
    """

def histc(
    x: Tensor,
    *,
    bins: int = 100,
    out_dtype: DType = 'i32',
    deterministic: bool = False,
    min: float = 0,
    max: float = 0,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> Tensor:
    """Counts elements in equal bins, by default over their own range.

    Args:
        x: any shape: the elements
        bins: the number of bins, all of one width
        out_dtype: the dtype of y: any that x may have
        deterministic: has ascend950 add f32 counts as integers
        min: the start of the first bin; if equal to max, x's least
        max: the end of the last bin; if equal to min, x's greatest
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        y: [bins] of out_dtype: the counts
    """

def histogram(
    x: Tensor,
    min: Tensor | float | None = None,
    max: Tensor | float | None = None,
    *,
    bins: int = 100,
    out_dtype: DType = 'i32',
    deterministic: bool = False,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> Tensor:
    """Counts elements in equal bins between two bounds.

    Args:
        x: any shape: the elements
        min: one element of x's dtype: the start of the first bin; or a number
        max: one element of x's dtype: the end of the last bin, included; or a number
        bins: the number of bins, all of one width
        out_dtype: the dtype of y: i32 or f32
        deterministic: has ascend950 add f32 counts as integers
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        y: [bins] of out_dtype: the counts
    """

def matrix_diag(
    x: Tensor,
    *,
    out: Tensors | None = None,
    soc: Soc | None = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
) -> Tensor:
    """Puts each row of x on the diagonal of a matrix of zeros.

    Args:
        x: [..., n], of any dtype: the diagonals
        out: memory to write outputs into, by name
        soc: the device, by name or platform .ini file
        cores: replaces the device's core count
        ub_bytes: replaces the size of its Unified Buffer

    Returns:
        y: [..., n, n], of x's dtype: the matrices
    """
