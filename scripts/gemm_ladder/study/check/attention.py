"""Holds attention to its accuracy contract, which docs/attention.md states."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

U = 2.0**-24
RESULTS = ("out", "dq", "dk", "dv", "dmask")


class Inputs(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor
    grad: Tensor  # of the output
    mask: Tensor | None = None
    is_causal: bool = False

    def output(self, attention: Callable[..., Tensor]) -> Tensor:
        q, k, v, _, mask, is_causal = self
        return attention(q, k, v, mask, is_causal=is_causal, enable_gqa=q.shape[1] != k.shape[1])

    def results(self, attention: Callable[..., Tensor], dtype: Any = torch.float32) -> list[Tensor]:
        """The output and the gradients, in the order of RESULTS."""
        names = ("q", "k", "v", "mask")[: 3 + self.has_bias]
        leaves = {name: getattr(self, name).detach().to(dtype).requires_grad_() for name in names}
        out = self._replace(**leaves).output(attention)
        return [out.detach(), *torch.autograd.grad(out, [*leaves.values()], self.grad.to(dtype))]

    @property
    def has_bias(self) -> bool:
        return self.mask is not None and self.mask.is_floating_point()


def compile_ahead(attention: Callable[..., Tensor], cases: Iterable[Inputs]) -> None:
    """Each in a thread, since Triton takes seconds over each kernel."""

    def run(inputs: Inputs) -> None:
        with torch.autograd.set_multithreading_enabled(False):  # or one thread does every backward
            inputs.results(attention)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, cases))


class Verdict(NamedTuple):
    errors: list[float]  # relative to float64, in the order of RESULTS
    faults: list[str]


def judge(attention: Callable[..., Tensor], inputs: Inputs) -> Verdict:
    with sdpa_kernel(SDPBackend.MATH):
        exact = inputs.results(scaled_dot_product_attention, torch.float64)
        of_math = inputs.results(scaled_dot_product_attention)
    first, second = inputs.results(attention), inputs.results(attention)
    verdict = Verdict([], [])
    for name, right, theirs, ours, again in zip(RESULTS, exact, of_math, first, second):  # noqa: B905
        is_finite = theirs.isfinite()
        error, allowed = (_error(each[is_finite], right[is_finite]) for each in (ours, theirs))
        verdict.errors.append(error)
        if not error <= 2 * allowed + 8 * U:
            verdict.faults.append(f"{name} is off by {error:.1e}, and PyTorch's by {allowed:.1e}")
        if not torch.allclose(ours[~is_finite], theirs[~is_finite], equal_nan=True):
            verdict.faults.append(f"{name} lacks an Inf or NaN that PyTorch gives")
        if not torch.equal(ours.view(torch.int32), again.view(torch.int32)):
            verdict.faults.append(f"{name} does not repeat")
    return verdict


def _error(found: Tensor, right: Tensor) -> float:
    distance, norm = (found - right).norm().item(), right.norm().item()
    return float(distance / norm if norm else distance and math.inf)


def hard_inputs(normal: Inputs) -> Iterator[tuple[str, Inputs]]:
    """Made from standard-normal ones, with 8 or more tokens and channels. The mask is kept."""
    q, k, v, grad = normal[:4]
    but = normal._replace
    yield "normal", normal
    for size in (1e-30, 1e-20, 1e20):
        yield f"gradients of {size:g}", but(grad=grad * size)
        yield f"values of {size:g}", but(v=v * size)
        yield f"queries of {size:g}", but(q=q * size, k=k / size)
    yield "gradients of many sizes", but(grad=grad * 1e4 ** torch.randn_like(grad[..., :1]))
    for size in (1e2, 3e3, 1e5, 1e10):
        up, down = (partial(_with, factors={1: x, 5: 1 / x}) for x in (size, 1 / size))
        yield f"outliers of {size:g} in q and k", but(q=up(q), k=down(k))
        yield f"outliers of {size:g} in v and grad", but(v=up(v), grad=down(grad))
    yield "an outlier in both q and k", but(q=_with(q, {3: 30}), k=_with(k, {3: 30}))
    yield "keys and values that are alike", but(k=k + 3 * k[:, :, :1], v=v + 30 * v[:, :, :1])
    yield "logits in the hundreds", but(q=q * 10, k=k * 10)
    yield "logits near zero", but(q=q * 1e-6)
    sink, emptied = _with(k, {0: 0}), v.clone()
    sink[:, :, 0, 0], emptied[:, :, 0] = math.sqrt(q.shape[3]), 0
    for lead in (12.0, 24.0, 40.0):
        led = torch.cat([torch.full_like(q[..., :1], lead), q[..., 1:]], -1)
        yield f"a key that leads by {lead:g}", but(q=led, k=sink)
        yield f"a key that leads by {lead:g}, with no value", but(q=led, k=sink, v=emptied)
    yield "a key that leads, among faint values", but(q=led, k=sink, v=v * 1e-27)
    yield "zeros", but(k=k * 0, v=_with(v, {2: 0}))
    for name in ("q", "k", "v", "grad", "mask")[: 4 + normal.has_bias]:
        for special in (math.inf, math.nan):
            spoiled = getattr(normal, name).clone()
            spoiled[0, 0, -1, 2] = special
            yield f"{special} in {name}", but(**{name: spoiled})
    if normal.mask is not None:
        mask, is_bias = normal.mask.clone(), normal.has_bias
        mask[..., 2] = -math.inf if is_bias else False
        garbage = torch.ones_like(k[0, 0, :, :1])
        garbage[2] = 1e12
        yield "garbage under the mask", but(mask=mask.clone(), k=k * garbage, v=v * garbage)
        mask[..., -1, :] = -math.inf if is_bias else False
        yield "a masked row", but(mask=mask.clone())
        if is_bias:
            yield "the lowest float as a mask", but(mask=mask.nan_to_num())


def _with(x: Tensor, factors: dict[int, float]) -> Tensor:
    x = x.clone()
    for channel, factor in factors.items():
        x[..., channel] *= factor
    return x
