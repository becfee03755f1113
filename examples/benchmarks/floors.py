"""The least time of a workload on this machine, from limits measured without tensorgraph.

A share can pass 100%: the bandwidth is that of main memory, while part of a workload's data may stay in cache, and
reading is faster than copying. Convolutions count the operations of the direct method.
"""

import ctypes
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from networks import DEFINITIONS, GPT2, NETWORKS, POSITION, TRAINED
from workloads import WORKLOADS

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
COPY_BYTES = 1 << 28
CHAINS, STEPS = 12, 2_000_000  # Enough independent chains to hide the latency, and few enough for 16 registers.


def least_time(task, seconds):
    """Return the least time in which all cores run `task(core)` together. It must release the interpreter's lock."""
    times, end = [], time.perf_counter() + seconds
    with ThreadPoolExecutor(CORES) as pool:
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            list(pool.map(task, range(CORES)))
            times.append(time.perf_counter() - start)
    return min(times)


def copy_bandwidth(seconds):
    source, target = np.ones((2, CORES, COPY_BYTES // CORES), np.uint8)
    return 2 * source.nbytes / least_time(lambda core: np.copyto(target[core], source[core]), seconds)


def multiply_add_loop(lanes):
    vector, chains = f"<{lanes} x float>", range(CHAINS)
    intrinsic = f"{vector} @llvm.fmuladd.v{lanes}f32"
    return "\n".join(
        [
            f"declare {intrinsic}({vector}, {vector}, {vector})",
            "define void @spin(ptr %data) {\nentry:",
            *(
                f"%{name} = load volatile {vector}, ptr %data, align 4"
                for name in ["x", *(f"start{n}" for n in chains)]
            ),
            "br label %loop\nloop:\n%step = phi i64 [0, %entry], [%following, %loop]",
            *(f"%old{n} = phi {vector} [%start{n}, %entry], [%new{n}, %loop]" for n in chains),
            *(f"%new{n} = call {intrinsic}({vector} %x, {vector} %x, {vector} %old{n})" for n in chains),
            f"%following = add i64 %step, 1\n%done = icmp eq i64 %following, {STEPS}",
            "br i1 %done, label %exit, label %loop\nexit:",
            *(f"store volatile {vector} %new{n}, ptr %data, align 4" for n in chains),
            "ret void\n}",
        ]
    )


def multiply_add_rate(lanes, seconds):
    """Return the float32 operations per second of a loop that touches no memory."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    )
    with binding.create_mcjit_compiler(binding.parse_assembly(multiply_add_loop(lanes)), machine) as engine:
        engine.finalize_object()
        spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("spin"))
        data = np.zeros((CORES, lanes), np.float32)
        return 2 * lanes * CHAINS * STEPS * CORES / least_time(lambda core: spin(data[core].ctypes.data), seconds)


def measure_limits(seconds):
    peak = max(multiply_add_rate(lanes, seconds) for lanes in (4, 8, 16))
    return {"bandwidth": copy_bandwidth(seconds), "peak": peak}


def uses_of(name, key, input_shape):
    """Return how often one forward pass multiplies by each element of a weight."""
    if name == "step_transformer":
        return math.prod(input_shape[:2])
    layer = key.partition(".")[0]
    sides = {"conv1": 112, "layer1": 56, "layer2": 28, "layer3": 14, "layer4": 7}
    sides = sides if name == "resnet18" else {"conv1": 28, "conv2": 10}
    return input_shape[0] * sides.get(layer, 1) ** 2


def network_cost(name):
    """Return the least bytes, and the operations of the matrix products and convolutions."""
    shapes, input_shape, _ = DEFINITIONS[name]
    sizes = {key: math.prod(shape) for key, shape in shapes.items() if key != "wpe.weight"}
    if name == "gpt2_token":
        elements = sum(sizes.values()) + 2 * GPT2["n_layer"] * (POSITION + 1) * GPT2["n_embd"]
        return 4 * elements, 2 * elements
    products = [2 * size * uses_of(name, key, input_shape) for key, size in sizes.items() if shapes[key][1:]]
    if name not in TRAINED:
        return 4 * (sum(sizes.values()) + math.prod(input_shape)), sum(products)
    # Each product has two gradients, but a classifier's input needs none.
    attention = 4 * math.prod(input_shape) * input_shape[1]
    operations = 3 * sum(products) + (3 * attention if name == "step_transformer" else -products[0])
    # Adam reads and writes each weight and its two moments.
    return 4 * (6 * sum(sizes.values()) + math.prod(input_shape)), operations


def operations_of(name):
    """Return the operations of a workload that memory does not bound, else zero."""
    first, second = WORKLOADS[name].shapes["CPU"][:2]
    if name == "matmul":
        return 2 * math.prod(first) * second[1]
    if name == "conv_relu":
        return 2 * math.prod(first) * math.prod(second) // first[1]
    if name == "gaussian_sum":  # Per pair: 8 for the distance, a scaling, the exponential as one, a multiply-add.
        return 12 * first[0] * second[0]
    return 0


def floor_of(name, traffic, limits):
    size, operations = network_cost(name) if name in NETWORKS else (traffic[name], operations_of(name))
    return max(size / limits["bandwidth"], operations / limits["peak"])
