"""Graphs, scopes and programs, used as the compiler uses them: without a Tensor."""

import dataclasses

import numpy as np
import pytest
from helpers import Net, check, samples, wide

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.compiler.ir import primitives as p
from tensorgraph.compiler.ir.builder import Builder
from tensorgraph.compiler.ir.calls import host
from tensorgraph.compiler.ir.graph import graph_of
from tensorgraph.compiler.ir.node import Kind, Primitive
from tensorgraph.compiler.ir.results import results_of
from tensorgraph.compiler.passes.simplify import simplify
from tensorgraph.compiler.program.build import compile_graph
from tensorgraph.compiler.transforms.loop import make_loop
from tensorgraph.compiler.transforms.reverse import gradients
from tensorgraph.frontend.tensor import dispatch
from tensorgraph.kernels.cpu.backend import CPU

FLOAT64 = np.dtype(np.float64)


def test_a_graph_lists_its_nodes_as_they_were_added():
    builder = Builder()
    x = builder.placeholder((2,), FLOAT64)
    first, second = p.exp(x), p.sin(x)
    builder.scope.add(first, second, total := p.add(second, first))
    assert graph_of([x], [total]).nodes == [first, second, total]
    assert [node.primitive for node in simplify(graph_of([x], [total])).nodes] == [p.exp, p.sin, p.add]


def test_a_scope_has_the_nodes_of_those_inside_it_and_no_others():
    outer = Builder()
    inner, sibling = outer.nested(), outer.nested()
    x, y = outer.placeholder((), FLOAT64), inner.placeholder((), FLOAT64)
    assert [node in outer.scope for node in (x, y)] == [True, True]
    assert [node in inner.scope for node in (x, y)] == [False, True]
    assert y not in sibling.scope


def test_graphs_are_equal_by_their_structure():
    def made(primitive, shape):
        x = p.input_(shape=shape, dtype=FLOAT64)
        return graph_of([x], [primitive(x)])

    assert made(p.exp, (2,)) == made(p.exp, (2,)) == made(p.exp, (2,)).copy()
    assert len({made(p.exp, (2,)), made(p.exp, (3,)), made(p.log, (2,))}) == 3


def test_a_loop_its_gradient_and_a_host_call_are_one_program():
    builder, seen = Builder(), []
    x = builder.placeholder((3,), FLOAT64)
    inner = builder.nested()
    carry = inner.placeholder((3,), FLOAT64)
    body, constants = inner.closed([carry], [p.mul(carry, x)])
    (power,) = results_of(make_loop(body, [x, *constants], 0, [], 3))
    builder.effect(host(power, function=seen.append, types=()))
    (slope,) = gradients(builder, [(power, p.full(1, FLOAT64, (3,)))], [[x]])
    program = compile_graph(graph_of([x], [slope], builder.effects), CPU)
    (found,) = program.run([np.array([1.0, 2.0, -3.0])])
    assert (found.tolist(), seen[0].tolist()) == ([4, 32, -108], [1, 16, 81])


@pytest.mark.parametrize("inner", ["vmap", "loop in vmap"])
def test_effects_keep_their_order_though_only_some_are_batched(inner, mode, capsys):
    shared = Tensor(7)

    def body(x):
        print("first", x)
        print("second", shared)
        print("third", x + 1)
        return x

    function = body if inner == "vmap" else lambda x: ops.ForiLoop()(0, 1, lambda _, x: body(x), x)
    Net(tg.vmap(function))(Tensor([1, 2]))
    assert capsys.readouterr().out.splitlines() == ["first [1 2]", "second 7", "third [2 3]"]


# Several results

rotation = Primitive(
    "rotation",
    Kind.COMPOSITE,
    lambda x, y: [(x.shape, x.dtype)] * 2,
    lambda x, y: [x * np.cos(y), x * np.sin(y)],
    decompose=lambda x, y: [p.mul(x, p.cos(y)), p.mul(x, p.sin(y))],
)


def rotate(x, y):
    return tuple(dispatch.call(rotation, [x, y]))


def test_a_primitive_with_two_results(mode, device):
    arrays = samples((2, 5), (2, 5))
    (x, y), tensors = wide(arrays), list(map(Tensor, arrays))
    for function in (rotate, tg.vmap(rotate)):
        for got, want in zip(Net(function)(*tensors), rotation.evaluate(x, y), strict=True):
            check(got, want)
    of_x, of_y = tg.grad(Net(lambda x, y: rotate(x, y)[1]), (0, 1))(*tensors)
    check(of_x, np.sin(y))
    check(of_y, x * np.cos(y))
    check(tg.jvp(Net(lambda y: rotate(tensors[0], y)[0]), tensors[1], ops.ones((2, 5)))[1], -x * np.sin(y))
    assert len(tg.explain(rotate, *tensors).kernels) == 1


def test_its_own_gradient_rule_comes_before_its_decomposition(mode):
    halving = dataclasses.replace(
        rotation, gradient=lambda builder, node, given, wanted: [p.mul(given[0], p.full(0.5, given[0].dtype)), None]
    )
    check(tg.grad(Net(lambda x: dispatch.call(halving, [x, x])[0]))(ops.ones(3)), [0.5] * 3)
