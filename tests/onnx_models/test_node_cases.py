"""The node tests that come with the onnx library, for each operator that `load` supports."""

import re
import warnings

import numpy as np
from onnx import TensorProto, numpy_helper

from tensorgraph import Tensor, nn
from tensorgraph._onnx.read.file import graph_of
from tensorgraph._onnx.read.running import OPERATORS

LACKING = "needs the dtype|only tensors are supported|Dropout in training mode|ceil_mode and count_include_pad"


def operators_in(graph):
    bodies = [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
    return {node.domain + node.op_type for node in graph.node}.union(*map(operators_in, bodies))


def all_cases():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        cases = collect_testcases()
    return [
        case for case in cases if "_expanded" not in case.name and operators_in(case.model.graph) <= OPERATORS.keys()
    ]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def check_case(case):
    net = nn.GraphCell(graph_of(case.model))
    for inputs, outputs in case.data_sets:
        results = net(*(Tensor(as_array(x)) for x in inputs))
        for result, output in zip(results if isinstance(results, tuple) else [results], outputs, strict=True):
            got, want = result.asnumpy(), as_array(output)
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if want.dtype.kind in "biu":
                np.testing.assert_array_equal(got, want)
            else:  # The library's own runner allows bfloat16 this much.
                rtol = 2**-6 if want.dtype.name == "bfloat16" else case.rtol
                np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, case.atol)


def test_every_case_passes_or_is_refused_by_name():
    passed, refused, failed = [], [], []
    for case in all_cases():
        try:
            check_case(case)
            passed.append(case)
        except Exception as error:
            is_refused = isinstance(error, NotImplementedError) and re.search(LACKING, str(error))
            (refused if is_refused else failed).append(f"{case.name}: {error}")
    print(f"{len(OPERATORS)} operators: {len(passed)} cases pass, and {len(refused)} are refused")
    assert not failed, "\n".join(failed)
    assert set().union(*(operators_in(case.model.graph) for case in passed)) == OPERATORS.keys()
