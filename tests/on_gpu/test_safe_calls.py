"""Calls among graphs, streams, threads and PyTorch's tensors."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
from layouts import integers

import gemm_ladder
from gemm_ladder import matmul
from gemm_ladder.core.gpu import graphs

pytestmark = pytest.mark.gpu
A, B = integers(256, 4096), integers(4096, 256)  # a long K, so that the call needs a workspace
SLOW_CYCLES = 10**8


def captured(call):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        try:
            result = call()
        finally:
            graph = stream.end_capture()
    return stream, graph, result


@pytest.mark.parametrize("kernel", ["auto", "cublas"])
@pytest.mark.parametrize("step", [1, -1], ids=["a workspace", "and a copy"])
def test_a_graph_keeps_its_memory_from_other_arrays(kernel, step):
    a, b, out = cupy.asarray(A), cupy.asarray(B), cupy.zeros((256, 256), "f4")
    cupy.get_default_memory_pool().free_all_blocks()
    cupy.cuda.Device().synchronize()
    stream, graph, _ = captured(lambda: matmul(a[::step], b, kernel, out))
    with stream:
        others = [cupy.full(2**power, 7, "f4") for power in range(24, 8, -1)]
        graph.launch()
        assert all((other.get() == 7).all() for other in others)
        np.testing.assert_array_equal(out.get(), A[::step] @ B)


def test_a_graphs_memory_goes_with_it_but_for_a_result_that_is_still_held():
    x = cupy.arange(2**20, dtype="i4")
    cupy.cuda.Device().synchronize()
    stream, graph, total = captured(lambda: gemm_ladder.add(x[::-1], x))
    memory = graphs.kept[-1]
    graph.launch(stream)
    stream.synchronize()
    del graph
    gc.collect()
    time.sleep(0.05)  # the driver tells of a graph's end from a thread of its own
    graphs.release_unneeded(len(graphs.kept))
    with stream:
        cupy.zeros(2**21, "i4")
        assert (total.get() == 2**20 - 1).all()
    assert memory in graphs.kept
    del total
    graphs.release_unneeded(len(graphs.kept))
    assert memory not in graphs.kept


def test_a_graph_refuses_host_memory():
    with pytest.raises(ValueError, match="host memory"):
        captured(lambda: matmul(A, B))


def test_a_new_thread_may_call():
    a, b, x = cupy.asarray(A), cupy.asarray(B), cupy.arange(3, 99, dtype="i4")
    for call in (lambda: matmul(a, b), lambda: matmul(b.T, a.T), lambda: gemm_ladder.minimum(x)):
        expected = call().get()  # and the pool now holds all that the call needs
        with ThreadPoolExecutor(1) as thread:
            np.testing.assert_array_equal(thread.submit(call).result().get(), expected)


def test_the_tensors_stream_is_in_order_with_cupys_in_both_directions(torch):
    source, b = torch.tensor(A).cuda(), torch.tensor(B).cuda()
    a, out = torch.zeros_like(source), torch.zeros(256, 256, device="cuda")
    matmul(a, b, out=out)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True) as ours:
        with torch.cuda.stream(torch.cuda.ExternalStream(ours.ptr)):
            torch.cuda._sleep(2 * SLOW_CYCLES)
        matmul(source, b, out=out)
        np.testing.assert_array_equal(out.cpu(), A @ B)
        torch.cuda._sleep(SLOW_CYCLES)
        a.copy_(source)
        np.testing.assert_array_equal(matmul(a, b).get(), A @ B)


def test_views_of_one_tensor_may_overlap(torch):
    values = integers(3072, 2048)
    x, b = torch.tensor(values).cuda(), torch.tensor(integers(2048, 2048)).cuda()
    expected = x[:2048].double() @ b.double()
    matmul(x[:2048], b, out=x[1024:])
    assert (x[1024:] == expected).all()


@pytest.mark.parametrize("kernel", ["auto", "cublas"])
def test_a_call_is_captured_by_torchs_graph(torch, kernel):
    a, b = torch.zeros(250, 4096, device="cuda"), torch.tensor(B).cuda()
    out, graph = torch.zeros(250, 256, device="cuda"), torch.cuda.CUDAGraph()
    x = torch.zeros(9, dtype=torch.int32, device="cuda")
    stream = cupy.cuda.get_current_stream()
    with torch.cuda.graph(graph):
        matmul(a + 1, b, kernel, out)
        least = gemm_ladder.minimum(x[::2])
    assert cupy.cuda.get_current_stream() == stream
    a.copy_(torch.tensor(A[:250]))
    x[4] = -5
    graph.replay()
    np.testing.assert_array_equal(out.cpu(), (A[:250] + 1) @ B)
    assert int(least) == -5


def test_cupys_graph_captures_tensors(torch):
    a, b = torch.tensor(A).cuda(), torch.tensor(B).cuda()
    torch.cuda.synchronize()
    stream, graph, c = captured(lambda: matmul(a, b))
    graph.launch(stream)
    np.testing.assert_array_equal(c.get(stream), A @ B)


def test_a_call_works_inside_a_compiled_function(torch):
    @torch.compile(backend="aot_eager")
    def twice(a, b):
        out = torch.empty(256, 256, device="cuda")
        matmul(a + 1, b, out=out)
        return 2 * out

    result = twice(torch.tensor(A).cuda(), torch.tensor(B).cuda())
    np.testing.assert_array_equal(result.cpu(), 2 * (A + 1) @ B)


def test_a_pinned_tensor_is_read_before_the_call_returns(torch):
    a, b = torch.tensor(A).pin_memory(), cupy.asarray(B)
    matmul(a, b)
    torch.cuda._sleep(SLOW_CYCLES)
    c = matmul(a, b)
    a.zero_()
    np.testing.assert_array_equal(c.get(), A @ B)
