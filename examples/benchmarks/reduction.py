"""Time the reduction of gradients, and predict it for several hosts.

mpiexec -n 2 python examples/benchmarks/reduction.py
"""

import argparse
import math
import statistics
import time

import numpy as np
from mpi4py import MPI

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, communication, nn

TENSORS = 32
NETWORKS = {"10 Gbit/s, 25 µs": (10e9 / 8, 25e-6), "100 Gbit/s, 2 µs": (100e9 / 8, 2e-6)}  # Bytes a second; latency.
BUCKET_BYTES = 16 << 20


def seconds_of(function, budget):
    """Return the median time of a call, on the slowest rank."""
    for _ in range(6):
        function()
    times, end = [], time.perf_counter() + budget
    while len(times) < 5 or MPI.COMM_WORLD.bcast(time.perf_counter() < end):
        MPI.COMM_WORLD.Barrier()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return MPI.COMM_WORLD.allreduce(statistics.median(times), MPI.MAX)


def step_for(elements, parallel_mode):
    """Return a step of SGD whose gradients cost next to nothing."""
    weights = [Parameter(np.ones(elements // TENSORS, np.float32), f"weight{n}") for n in range(TENSORS)]
    tg.set_auto_parallel_context(parallel_mode=parallel_mode, gradients_mean=True)
    return nn.TrainOneStepCell(lambda x: [weight * x for weight in weights], nn.SGD(weights, 0.01))


def measure(size, budget):
    """Return the seconds that reducing so many bytes adds to a compiled step, and those of MPI's part alone."""
    elements, x = max(size // 4, TENSORS), Tensor(1.0)
    alone, together = (step_for(elements, mode) for mode in ("stand_alone", "data_parallel"))
    added = seconds_of(lambda: together(x)[0], budget) - seconds_of(lambda: alone(x)[0], budget)
    buckets = np.split(np.zeros(elements, np.float32), range(BUCKET_BYTES // 4, elements, BUCKET_BYTES // 4))
    return added, seconds_of(lambda: [MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, x) for x in buckets], budget)


def predict(size, local_seconds, hosts, bandwidth, latency):
    """Add the network's time to what one host takes. Each bucket goes by recursive halving and then doubling."""
    rounds = math.ceil(math.log2(hosts)) * (1 + 2 * math.ceil(size / BUCKET_BYTES))  # The ranks agree first.
    return local_seconds + rounds * latency + 2 * (hosts - 1) / hosts * size / bandwidth


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def milliseconds(seconds):
    return f"{float(f'{seconds * 1e3:.2g}'):g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[0.25, 4, 47, 100], help="sizes of gradients")
    parser.add_argument("--seconds", type=float, default=1, help="time for each measurement")
    options = parser.parse_args()
    communication.init()
    tg.set_context(mode=tg.GRAPH_MODE)
    results = {size: measure(int(size * 1e6), options.seconds) for size in options.megabytes}
    if communication.get_rank():
        return
    print(f"Measured with {communication.get_group_size()} ranks:\n")
    rows = [[f"{size:g} MB", *map(milliseconds, times)] for size, times in results.items()]
    print(table(["Gradients", "Added to a step", "`MPI_Allreduce` alone"], rows))
    for name, network in NETWORKS.items():
        rows = [
            [f"{size:g} MB", *(milliseconds(predict(size * 1e6, added, hosts, *network)) for hosts in (8, 64))]
            for size, (added, _) in results.items()
        ]
        print(f"\nPredicted for {name}:\n\n" + table(["Gradients", "8 hosts", "64 hosts"], rows))


if __name__ == "__main__":
    main()
