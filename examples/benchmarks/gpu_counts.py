"""Count what each workload asks of a GPU, at sizes that fill an H100. It needs no card, and measures no speed."""

import argparse
import os

os.environ |= {"TENSORGRAPH_EMULATE_GPU": "1", "BENCHMARK_DEVICE": "GPU"}

from gpu_workloads import NAMES, report_on

import tensorgraph as tg

MULTIPROCESSORS = 132
LARGE_BYTES = 8 << 20  # Of a kernel that reads and writes a million float32 elements.


def row_of(name, report):
    counts = report.counts
    moved, least = (sum(getattr(x, figure) * times for x, times in counts) for figure in ("bytes", "least_bytes"))
    launches = sum(len(x.blocks) * times for x, times in counts)
    large = [max(x.blocks) for x, _ in counts if x.least_bytes > LARGE_BYTES and None not in x.blocks]
    fewest = f"{min(large) / MULTIPROCESSORS:.1f}" if large else ""
    return f"| {name} | {moved / 1e6:,.0f} | {moved / least:.2f} | {fewest} | {launches} | {report.waits} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(NAMES))
    parser.add_argument("--kernels", action="store_true", help="also print each kernel's counts")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    tg.set_context(mode=tg.GRAPH_MODE, device_target="GPU")
    print("| Workload | MB moved | Times the least | Fewest blocks per multiprocessor | Launches | Waits |")
    print("|---|---|---|---|---|---|")
    for name in options.names or NAMES:
        print(row_of(name, report := report_on(name)), flush=True)
        for kernel in report.kernels if options.kernels else ():
            print(f"    {kernel.name}: {kernel.counts}")


if __name__ == "__main__":
    main()
