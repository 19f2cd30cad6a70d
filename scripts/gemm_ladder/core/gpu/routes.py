"""The one path of a product, for CuPy and PyTorch: describe the arrays, plan once, and run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.strided import Plan
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.strides import (
    Described,
    Layout,
    Layouts,
    Sizes,
    describe,
    product_shape,
    reach,
)

MOST_ROUTES = 4096  # that a dispatcher remembers


@dataclass(frozen=True, eq=False)
class Library:
    """What a call needs of the library whose arrays it is given.

    Its allocator hands a freed block only to later work on the same stream, or in the same graph.
    """

    strides_in_bytes: bool  # or in elements
    layout: Callable[[Array], Layout]
    address: Callable[[Array], int]
    empty: Callable[[Array, Sizes], Array]  # row-major, of that array's type and on its card
    workspace: Callable[[Array, int], tuple[object, int]]  # what holds so many bytes, and where
    adapted: Callable[["Route", Plan], Plan] = lambda _, plan: plan

    def copy(self, array: Array, shape: Sizes) -> Array:
        copy = self.empty(array, shape)
        copy[...] = array
        return copy


def multiply(
    library: Library,
    dispatcher: Dispatcher,
    stream: int,
    a: Array,
    b: Array,
    out: Array,
    alpha: complex,
    beta: complex,
) -> Array:
    """Queues `alpha * a @ b + beta * out`. The arrays' card is current. `out` may be None."""
    route = find_route(library, dispatcher, stream, a, b, out, None) if alpha else None
    if route is None or not route.gemm.k:
        shape = product_shape(a.shape, b.shape, None if out is None else out.shape)
        if 0 in shape:
            return library.empty(a, shape) if out is None else out
        # As in BLAS, A and B are not read.
        a, b, alpha = a[..., :0], b[..., :0, :] if b.ndim > 1 else b[:0], 0
        route = find_route(library, dispatcher, stream, a, b, out, None)
        assert route
    if out is not None and route.overlaps(a, b, out, None):
        apart = library.copy(out, out.shape)
        out[...] = multiply(library, dispatcher, stream, a, b, apart, alpha, beta)
        return out
    return route.run(stream, a, b, out, None, alpha, beta)


def find_route(
    library: Library,
    dispatcher: Dispatcher,
    stream: int,
    a: Array,
    b: Array,
    out: Array,
    c0: Array,
) -> "Route | None":
    """None for an empty result. With no `out` a call makes C, and with no `c0` it adds to C."""
    address, layout = library.address, library.layout
    a_at, b_at = address(a), address(b)
    bits, of_c, of_c0 = a_at | b_at, None, None
    if out is not None:
        bits, of_c = bits | address(out), layout(out)
    if c0 is not None:
        bits, of_c0 = bits | address(c0), layout(c0)
    key = library, layout(a), layout(b), of_c, of_c0, not bits % 16, a_at == b_at
    route: Route | None = dispatcher.routes.get(key)
    if route is None and 0 not in product_shape(a.shape, b.shape):
        route = _new_route(library, dispatcher, stream, Layouts(*key[1:]))
        if len(dispatcher.routes) >= MOST_ROUTES:
            dispatcher.routes.clear()
        if route.kernel.name not in dispatcher.untested:  # else a later call must test it
            dispatcher.routes[key] = route
    return route


def _new_route(library: Library, dispatcher: Dispatcher, stream: int, layouts: Layouts) -> "Route":
    unit = dispatcher.kernel.precision.element_bytes if library.strides_in_bytes else 1
    described = describe(layouts, unit)
    kernel = dispatcher.choose(described.gemm, may_wait=not driver.is_capturing(stream))
    if kernel.takes_any_strides:
        return Route(library, dispatcher, layouts, unit, described, kernel)
    from gemm_ladder.core.gpu.plain_routes import PlainRoute

    return PlainRoute(library, dispatcher, layouts, unit, described, kernel)


class Route:
    """C = alpha A B + beta C0, for all arrays that lie alike. Only `plan` compiles anything."""

    def __init__(
        self,
        library: Library,
        dispatcher: Dispatcher,
        layouts: Layouts,
        unit: int,
        described: Described,
        kernel: Kernel,
    ) -> None:
        self.library, self.dispatcher, self.layouts, self.unit = library, dispatcher, layouts, unit
        (self.shape, self.gemm, self.swapped, self.copies), self.kernel = described, kernel

    @cached_property
    def clashes(self) -> list[range]:
        """For A, B and C0, the distances from `out` at which each would share a byte with that."""
        scale = self.kernel.precision.element_bytes // self.unit
        a, b, (first, end), c0 = (reach(x, self.unit) if x else (0, 0) for x in self.layouts[:4])
        return [
            range(scale * (first - high) + 1, scale * (end - low)) if low < high else range(0)
            for low, high in (a, b, c0)
        ]

    @cached_property
    def plan(self) -> Plan:
        with driver.relaxed_capture():  # a library may allocate as it starts
            return self.library.adapted(self, self.dispatcher.plan(self.kernel, self.gemm))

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
