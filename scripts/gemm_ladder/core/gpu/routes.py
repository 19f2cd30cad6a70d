"""The one path of a product, for CuPy and PyTorch: describe the arrays, plan once, and run."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from gemm_ladder.core.describe.strided import Plan
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.strides import Layout, Layouts, Sizes, describe, product_shape, reach

MOST_ROUTES = 4096  # that a dispatcher remembers


@dataclass(frozen=True, eq=False)
class Library:
    """What a call needs of the library whose arrays it is given.

    Its allocator hands a freed block only to later work on the same stream, or in the same graph.
    """

    layout: Callable[[Array], Layout]  # with strides in bytes
    address: Callable[[Array], int]
    empty: Callable[[Array, Sizes], Array]  # row-major, of that array's type and on its card
    workspace: Callable[[Array, int], tuple[object, int]]  # what holds so many bytes, and where
    adapted: Callable[["Route", Plan], Plan] = lambda _, plan: plan

    def copy(self, array: Array, shape: Sizes) -> Array:
        copy = self.empty(array, shape)
        copy[...] = array
        return copy

    def multiply(
        self,
        dispatcher: Dispatcher,
        stream: int,
        a: Array,
        b: Array,
        out: Array,
        alpha: complex,
        beta: complex,
    ) -> Array:
        """Queues `alpha * a @ b + beta * out`. The arrays' card is current. `out` may be None."""
        route = self.route(dispatcher, stream, a, b, out, None) if alpha else None
        if route is None or not route.gemm.k:
            shape = product_shape(a.shape, b.shape, None if out is None else out.shape)
            if 0 in shape:
                return self.empty(a, shape) if out is None else out
            # As in BLAS, A and B are not read.
            a, b, alpha = a[..., :0], b[..., :0, :] if b.ndim > 1 else b[:0], 0
            route = self.route(dispatcher, stream, a, b, out, None)
            assert route
        if out is not None and route.overlaps(a, b, out, None):
            apart = self.copy(out, out.shape)
            out[...] = self.multiply(dispatcher, stream, a, b, apart, alpha, beta)
            return out
        return route.run(stream, a, b, out, None, alpha, beta)

    def route(
        self, dispatcher: Dispatcher, stream: int, a: Array, b: Array, out: Array, c0: Array
    ) -> "Route | None":
        """None for an empty result. With no `out` a call makes C, and with no `c0` it adds to C."""
        address, layout = self.address, self.layout
        a_at, b_at = address(a), address(b)
        bits, of_c, of_c0 = a_at | b_at, None, None
        if out is not None:
            bits, of_c = bits | address(out), layout(out)
        if c0 is not None:
            bits, of_c0 = bits | address(c0), layout(c0)
        key = self, layout(a), layout(b), of_c, of_c0, not bits % 16, a_at == b_at
        route: Route | None = dispatcher.routes.get(key)
        if route is None and 0 not in (*a.shape[:-1], *b.shape[:-2], *b.shape[1:][-1:]):
            route = Route(self, dispatcher, Layouts(*key[1:]), not driver.is_capturing(stream))
            if len(dispatcher.routes) >= MOST_ROUTES:
                dispatcher.routes.clear()
            if route.kernel.name not in dispatcher.untested:  # else a later call must test it
                dispatcher.routes[key] = route
        return route


class Route:
    """C = alpha A B + beta C0, for all arrays that lie alike. Only `plan` compiles anything."""

    def __init__(
        self, library: Library, dispatcher: Dispatcher, layouts: Layouts, may_wait: bool
    ) -> None:
        self.library, self.dispatcher, self.layouts = library, dispatcher, layouts
        self.unit = dispatcher.kernel.precision.element_bytes
        self.shape, self.gemm, self.swapped, self.copies = describe(layouts, self.unit)
        self.kernel = kernel = dispatcher.choose(self.gemm, may_wait)
        self.one_by_one = False  # the matrices of a stack
        if kernel.takes_any_strides:
            return
        # It takes one product, row-major without gaps, and perhaps aligned.
        _, gemm, self.swapped, self.copies = describe(layouts, self.unit, plain=True)
        if refusal := kernel.refusal(gemm.shape):
            sides = "x".join(map(str, gemm.shape))
            raise ValueError(f"{kernel.name} {refusal}, and the product is {sides}")
        if not gemm.aligned and (kernel.description.multiple_of or kernel.description.as_written):
            self.copies |= {"a": layouts.a[0], "b": layouts.b[0], "c": self.shape}
            gemm = gemm._replace(aligned=True)
        self.gemm, self.one_by_one = gemm, gemm.batch > 1

    @cached_property
    def clashes(self) -> list[range]:
        """For A, B and C0, the distances from `out` at which each would share a byte with that."""
        a, b, (first, end), c0 = (reach(x, self.unit) if x else (0, 0) for x in self.layouts[:4])
        return [
            range(first - high + 1, end - low) if high else range(0) for low, high in (a, b, c0)
        ]

    @cached_property
    def plan(self) -> Plan:
        gemm = self.gemm
        with driver.relaxed_capture():  # a library may allocate as it starts
            if self.kernel.takes_any_strides:
                return self.library.adapted(self, self.dispatcher.plan(self.kernel, gemm))
            one = gemm.without_gaps(gemm.shape)._replace(aligned=gemm.aligned)
            return self.dispatcher.plan(self.kernel, one)

    def overlaps(self, a: Array, b: Array, out: Array, c0: Array) -> bool:
        """By addresses: CuPy's own test takes two imports of one tensor for separate memory."""
        address, clashes = self.library.address, self.clashes
        at = address(out)
        return (
            address(a) - at in clashes[0]
            or address(b) - at in clashes[1]
            or (c0 is not None and address(c0) - at in clashes[2])
        )

    def run(
        self, stream: int, a: Array, b: Array, out: Array, c0: Array, alpha: complex, beta: complex
    ) -> Array:
        """`out` overlaps none of the others. If memory runs out, it has not been written."""
        library, copies, address = self.library, self.copies, self.library.address
        if self.one_by_one:
            c = library.empty(a, self.shape) if out is None else out
            if beta and c0 is not None:
                c[...] = c0
            for index in itertools.product(*map(range, self.shape[: max(a.ndim, b.ndim) - 2])):
                operands = _matrix(a, index), _matrix(b, index), c[index]
                library.multiply(self.dispatcher, stream, *operands, alpha, beta)
            return c
        c = library.empty(a, self.shape) if out is None or "c" in copies else out
        size, start = self.plan
        _held, workspace = library.workspace(a, size) if size else (None, 0)
        if copies:
            a = library.copy(a, copies["a"]) if "a" in copies else a
            b = library.copy(b, copies["b"]) if "b" in copies else a if self.gemm.symmetric else b
            if "c0" in copies or (c0 is None and "c" in copies):
                if beta:
                    c[...] = out if c0 is None else c0
                c0 = None
        a_at, b_at, c_at = address(a), address(b), address(c)
        if self.swapped:
            a_at, b_at = b_at, a_at
        start(stream, a_at, b_at, c_at, c_at if c0 is None else address(c0), workspace, alpha, beta)
        if out is None or out is c:
            return c
        out[...] = c
        return out


def _matrix(stack: Array, index: Sizes) -> Array:
    """Of a stack that broadcasts to one which has that index."""
    pairs = zip(index[::-1], stack.shape[:-2][::-1], strict=False)
    return stack[tuple(at if size > 1 else 0 for at, size in pairs)[::-1]]
