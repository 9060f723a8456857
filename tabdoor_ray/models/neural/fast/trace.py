"""Tracing: recording a function as a flat list of kernels, and making that list fast on a CPU.

A trace has no autograd, `vmap` or module left in it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from tabdoor_ray.models.neural.fast.arithmetic import cpu_products, onednn_multiplies

aten = torch.ops.aten

_PRODUCTS = aten.bmm.default, aten.mm.default, aten.addmm.default
_DIRECT: dict[Any, Callable[..., Tensor]] = {
    kernel: getattr(torch, kernel.overloadpacket.__name__)
    for kernel in (
        *_PRODUCTS,
        *(aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor, aten.relu_.default),
        *(aten.sum.dim_IntList, aten.gather.default, aten.scatter_add.default, aten.cat.default),
    )
}
_SMALL_PRODUCT = 2_000_000  # multiplications
_SHORT_ROW = 16  # floats in the widest vector register


def trace(function: Callable[..., Any], inputs: Sequence[Tensor], lean: bool) -> fx.GraphModule:
    """Record `function` for inputs of these shapes and strides.

    A `lean` trace is rewritten to be run by a CPU as it is, and not by a compiler.
    """
    module = make_fx(function, _CPU_KERNELS if lean else None)(*inputs)
    if any(map(_has_varying_shape, module.graph.nodes)):
        raise ValueError("the network's shapes depend on its input's values")
    if lean and not any(torch.Tag.inplace_view in _tags(node) for node in module.graph.nodes):
        measure = _Measure(module)
        with torch.no_grad():
            measure.run(*inputs)
        _merge_views(module.graph, measure.places)
        module.graph.eliminate_dead_code()
        _transpose_products(module.graph, measure.places)
        _merge_views(module.graph, measure.places)
        _route_small_products(module.graph, measure.places)
        _call_directly(module.graph)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


def _tags(node: fx.Node) -> Sequence[torch.Tag]:
    return getattr(node.target, "tags", ())


def _has_varying_shape(node: fx.Node) -> bool:
    if node.target is aten.index.Tensor:
        return any(index.meta["val"].dtype == torch.bool for index in node.all_input_nodes[1:])
    return torch.Tag.dynamic_output_shape in _tags(node)


class _Place(NamedTuple):
    """Where a tensor lies in its storage."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: tuple[int, torch.dtype]

    @classmethod
    def of(cls, tensor: Tensor) -> "_Place":
        return cls(
            tuple(tensor.shape), tensor.stride(), (int(tensor.storage_offset()), tensor.dtype)
        )

    def transposed(self) -> "_Place":
        shape, strides = ((*of[:-2], *of[:-3:-1]) for of in (self.shape, self.strides))
        return _Place(shape, strides, self.start)


class _Measure(fx.Interpreter):
    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.places: dict[fx.Node, _Place] = {}

    def run_node(self, n: fx.Node) -> Any:
        value = super().run_node(n)
        if isinstance(value, Tensor):
            self.places[n] = _Place.of(value)
        return value


def _merge_views(graph: fx.Graph, places: dict[fx.Node, _Place]) -> None:
    """Make each chain of views one view, or none. Most of what `vmap` records is such chains."""
    bases: dict[fx.Node, fx.Node] = {}
    for node in graph.nodes:
        is_view = getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default
        if not (is_view or node.target is torch.as_strided) or node not in places:
            continue
        base, place = bases.get(node.args[0], node.args[0]), places[node]
        if place == places[base]:
            node.replace_all_uses_with(base)
        elif place.start == places[base].start:
            bases[node] = base
            node.target, node.args, node.kwargs = torch.as_strided, (base, *place[:2]), {}


def _transpose_products(graph: fx.Graph, places: dict[fx.Node, _Place]) -> None:
    """Compute b'a' where only a copy of (ab)' is wanted, as for each linear layer's gradient."""
    for copy in graph.find_nodes(op="call_function", target=aten.clone.default):
        view = copy.args[0]
        product = view.args[0] if view.target is torch.as_strided else view
        if (
            product.target is aten.bmm.default
            and len(product.users) == len(view.users) == 1
            and places[view] == places[product].transposed()
            and copy.kwargs.get("memory_format") == torch.contiguous_format
        ):
            with graph.inserting_before(product):
                swapped = [graph.call_function(aten.transpose.int, (f, 1, 2)) for f in product.args]
            for node, factor in zip(swapped, product.args, strict=True):
                places[node] = places[factor].transposed()
            product.args = tuple(reversed(swapped))
            copy.replace_all_uses_with(product)
            places[product] = places[copy]


def _route_small_products(graph: fx.Graph, places: dict[fx.Node, _Place]) -> None:
    for node in graph.nodes:
        if node.target in _PRODUCTS:
            left, right = (places[factor].shape for factor in node.args[-2:])
            if node.target is aten.bmm.default and right[-1] < _SHORT_ROW <= left[-2]:
                node.target = _narrow_product
            elif math.prod(left) * right[-1] < _SMALL_PRODUCT and onednn_multiplies():
                node.target, node.args = _small_product, (_DIRECT[node.target], *node.args)


def _call_directly(graph: fx.Graph) -> None:
    """Call the commonest kernels through torch's own functions, at half the cost of a call."""
    for node in graph.nodes:
        node.target = _DIRECT.get(node.target, node.target)


# Stand-ins for CPU kernels that work a row at a time, and so crawl on a table's short rows.


def _down_columns(kernel: Callable[..., Tensor], *arguments: Any) -> Any:
    """Run a softmax or its gradient on transposed tensors, so that vectors span many rows."""
    *tensors, dim, option = arguments
    shape = tensors[0].shape
    if len(shape) < 2 or dim % len(shape) != len(shape) - 1 or shape[-1] >= _SHORT_ROW:
        return NotImplemented
    columns = (tensor.reshape(1, -1, shape[-1]).mT.contiguous() for tensor in tensors)
    return kernel(*columns, 1, option).mT.contiguous().view(shape)


def _small_product(kernel: Callable[..., Tensor], *factors: Tensor, **options: float) -> Tensor:
    """Multiply with MKL: oneDNN takes longer to start than a small product takes."""
    with cpu_products("ieee"):
        return kernel(*factors, **options)


def _narrow_product(left: Tensor, right: Tensor) -> Tensor:
    """Compute (b'a')' for a product with few columns: MKL is several times faster on few rows."""
    return _small_product(torch.bmm, right.mT, left.mT).mT.contiguous()


def _unless_by_one(tensor: Tensor, factor: float) -> Any:
    """`vmap` multiplies every bias by one, forwards and backwards."""
    return aten.alias(tensor) if factor == 1 and tensor.is_floating_point() else NotImplemented


def _embedding_gradient(
    slopes: Tensor, codes: Tensor, levels: int, padding: int, by_frequency: bool
) -> Any:
    if padding >= 0 or by_frequency:
        return NotImplemented
    width = slopes.shape[-1]
    columns = slopes.reshape(-1, width).T
    sums = slopes.new_zeros(levels, width)
    sums.T.scatter_add_(1, codes.reshape(1, -1).long().expand_as(columns), columns)
    return sums


_CPU_KERNELS: dict[Any, Callable[..., Any]] = {
    aten.mul.Scalar: _unless_by_one,
    aten.embedding_dense_backward.default: _embedding_gradient,
    **{
        kernel: partial(_down_columns, kernel)
        for kernel in (
            aten._softmax.default,
            aten._softmax_backward_data.default,
            aten._log_softmax.default,
            aten._log_softmax_backward_data.default,
        )
    },
}
