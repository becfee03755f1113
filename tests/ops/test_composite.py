import copy

import pytest
from helpers import Net, check

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops
from tensorgraph.ops.operations._grad_ops import ConcatOffset


def test_maps_keep_the_nesting():
    calls = []
    assert ops.HyperMap(lambda x: calls.append(x) or -x, True)([1, {"a": (2, 3)}]) == [-1, {"a": (-2, -3)}]
    assert calls == [3, 2, 1]
    assert ops.Map()(len, ([1, 2], [])) == (2, 0)
    assert ops.hyper_add((1, [2]), (3, [4])) == (4, [6])
    assert ops.composite.ones_like((2.5, [None])) == (1.0, [None])
    with pytest.raises(ValueError, match="one length"):
        ops.hyper_add((1,), (1, 2))
    with pytest.raises(TypeError, match="one type"):
        ops.hyper_add((1,), [1])


def test_the_narrowest_registered_function_runs(mode):
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Number", "Tensor")(lambda factor, x: factor * x)
    net = Net(lambda factor, *xs: ops.HyperMap()(ops.partial(scale, factor), xs)[0])
    for factor in (True, 2.0, 3.0):
        check(net(factor, Tensor(2.0)), factor * 2)
    scale.register("Bool", tg.float32)(lambda _, x: -x)
    check(net(True, Tensor(2.0)), -2)
    with pytest.raises(ValueError, match=r"no function for \(NoneType, Tensor\)"):
        net(None, Tensor(2.0))


def test_operator_attributes(mode):
    total = ops.ReduceSum().set_device("CPU").shard(((1,),)).recompute().recompute(False)
    net, x = Net(total), Tensor([1.0, 2.0])
    check(net(x), 3)
    total.add_prim_attr("keep_dims", True)
    check(net(x), [3])
    assert copy.deepcopy(total).attrs.items() >= {"keep_dims": True, "primitive_target": "CPU"}.items()
    total.del_prim_attr("keep_dims")
    check(net(x), 3)
    with pytest.raises(ValueError, match="no setting 'axis'"):
        total.add_prim_attr("axis", 0)
    with pytest.raises(TypeError, match="keep_dims"):
        total.add_prim_attr("keep_dims", 1)


def test_operators_of_the_user(mode):
    class Declared(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, factor=2):
            self.init_prim_io_names(["x"], ["y"])

    class Implemented(Declared):
        def vm_impl(self, x):
            return Tensor(x.asnumpy() * self.factor)

    net = Net(Implemented())
    check(net(Tensor(1.0)), 2)
    check(net(Tensor(2.0)), 4)
    with pytest.raises(NotImplementedError, match="Declared has no kernel"):
        Net(Declared())(Tensor(1.0))


def test_small_names():
    assert ops.constexpr(len)("a") == ops.constexpr(check=False)(len)("a") == tg.constexpr(len, False)()("a")
    assert ops.typeof(Tensor(1.0)).element_type() is ops.typeof(1.0)
    assert ops.isconstant((1, 2)) and not ops.isconstant([Tensor(1)])
    assert ops.print is ops.print_ and {"print", "sum", "range"}.isdisjoint(ops.__all__)
    check(ConcatOffset(2, -1)([ops.ones((1, 2)), ops.ones((1, 3))]), [[0, 0], [0, 2]], "int64")


def test_parameter_methods():
    weight = Parameter(Tensor([1.0, 2.0]), "w")
    check(weight.clone(tg.common.initializer.Constant(3)), [3, 3])
    check(weight.init_data(), [1, 2])
    with pytest.raises(TypeError, match="requires_grad"):
        weight.requires_grad = 1


def test_a_parameter_made_in_construct_is_new_on_each_call(mode):
    def count(x):
        total, copied = Parameter(Tensor(1.0)), Parameter(x)
        ops.assign_add(total, copied)
        return total

    net = Net(count)
    for value in (1.0, 1.0, 5.0):
        check(net(Tensor(value)), value + 1)


def test_a_layer_made_on_the_first_call_is_kept(mode):
    class Lazy(nn.Cell):
        dense = None

        def construct(self, x):
            if self.dense is None:
                self.dense = nn.Dense(x.shape[-1], 1, "ones", has_bias=False)
            return self.dense(x)

    net = Lazy()
    check(net(Tensor([1.0, 2.0])), [3])
    net.dense.weight.set_data(2)
    check(net(Tensor([1.0, 2.0])), [6])


def test_cell_methods():
    net, visited = Net(lambda x: ops.assign_add(net.total, x)), []
    net.insert_param_to_cell("total", Parameter(0.0))
    net.insert_child_to_cell("child", nn.ReLU())
    net.apply(visited.append).add_flags_recursive(defer_inline=True)
    assert visited == [net.child, net] and net.child.get_flags() == {"defer_inline": True}
    net.compile(Tensor(1.0))
    check(net.compile_and_run(Tensor(1.0)), 1)
    del net.child
    assert not net.cells()
    with pytest.raises(KeyError, match="dot"):
        net.insert_child_to_cell("a.b", nn.ReLU())


def test_a_changed_setting_outlasts_other_changes_until_it_is_deleted():
    x, weight = ops.ones((1, 2, 2, 2)), ops.ones((2, 1, 1, 1))
    convolution = ops.Conv2D(2, 1).add_prim_attr("group", 2).add_prim_attr("stride", 2)
    check(convolution(x, weight), [[[[1]], [[1]]]])
    assert convolution.del_prim_attr("group").group == 1
    assert ops.MaxPoolWithArgmaxV2(2, pads=1).del_prim_attr("pads")(x)[0].shape == (1, 2, 1, 1)
