"""Sources, samplers, stages and iterators."""

import itertools

import numpy as np
import pytest
from helpers import run_python

import tensorgraph as tg
import tensorgraph.dataset as ds
from tensorgraph.dataset import config


def in_memory(count=10, name="a", **options):
    return ds.NumpySlicesDataset(np.arange(count), name, **options or {"shuffle": False})


def indexed(count=10, name="a", **options):
    return ds.GeneratorDataset(range(count), name, **options or {"shuffle": False})


def streamed(count=10, name="a"):
    return ds.GeneratorDataset(lambda: iter(range(count)), name)


def rows(data):
    return [[value.tolist() for value in row] for row in data.create_tuple_iterator(None, 1, output_numpy=True)]


def values(data):
    return [row[0] for row in rows(data)]


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


ALL = list(range(600))  # More than two blocks.
STAGES = {
    "batch": (lambda data: data.batch(70), chunks(ALL, 70)),
    "full batches": (lambda data: data.batch(70, True), chunks(ALL, 70)[:-1]),
    "one short batch": (lambda data: data.batch(700), [ALL]),
    "no batch": (lambda data: data.batch(700, True), []),
    "batch twice": (lambda data: data.batch(2).batch(7), chunks(chunks(ALL, 2), 7)),
    "growing batch": (
        lambda data: data.take(7).batch(lambda info: info.get_batch_num() + 1),
        [[0], [1, 2], [3, 4, 5], [6]],
    ),
    "repeat, batch": (lambda data: data.repeat(2).batch(500), chunks(ALL * 2, 500)),
    "endless": (lambda data: data.repeat().take(1300), (ALL * 3)[:1300]),
    "window": (lambda data: data.skip(250).take(300), ALL[250:550]),
    "beyond": (lambda data: data.take(900).skip(700), []),
    "filter": (lambda data: data.filter(lambda a: a % 7 == 0).take(), ALL[::7]),
    "map": (
        lambda data: data.map([lambda a: (a, 1), np.add, ds.transforms.TypeCast(np.uint8)]),
        np.uint8(np.arange(1, 601)).tolist(),
    ),
    "concat": (lambda data: data + data.take(3), ALL + ALL[:3]),
}


@pytest.mark.parametrize("source", [in_memory, indexed, streamed])
@pytest.mark.parametrize("name", STAGES)
def test_stage_and_its_size(source, name):
    stage, expected = STAGES[name]
    data = stage(source(600))
    assert len(data) == data.get_dataset_size() == len(expected)
    assert values(data) == values(data) == expected


def test_forms_of_slices_and_what_they_report():
    x, y = np.arange(6, dtype=np.float32).reshape(3, 2), [True, False, True]
    for data, names in ((x, y), ["column_0", "column_1"]), ({"x": tg.Tensor(x), "y": y}, ["x", "y"]):
        data = ds.NumpySlicesDataset(data, shuffle=False).batch(2).repeat(3)
        assert rows(data)[:2] == [[[[0, 1], [2, 3]], [True, False]], [[[4, 5]], [True]]]
        assert (data.get_col_names(), data.get_batch_size(), data.get_repeat_count()) == (names, 2, 3)
        assert (data.output_shapes(), data.output_types()) == ([[2, 2], [2]], [np.float32, bool])
    assert values(ds.NumpySlicesDataset([[1, 2], [3, 4]], shuffle=False)) == [[1, 2], [3, 4]]
    assert sorted(values(ds.NumpySlicesDataset(["a", "bcd"]).shuffle(2))) == ["a", "bcd"]


def test_iterators():
    data = ds.GeneratorDataset([(1, np.float32([2, 3]))], ["a", "b"])
    ((a, b),) = data
    assert (type(a), a.shape, a.dtype, b.dtype, b.tolist()) == (tg.Tensor, (), tg.int64, tg.float32, [2, 3])
    assert next(data.create_tuple_iterator(["b"]))[0].tolist() == [2, 3]
    iterator = data.create_dict_iterator(num_epochs=2, output_numpy=True)
    for _ in range(2):
        assert [(list(row), type(row["a"])) for row in iterator] == [(["a", "b"], np.ndarray)]
    with pytest.raises(RuntimeError, match="num_epochs=2"):
        next(iterator)


def test_streams():
    class Counter:
        def __iter__(self):
            self.count = 0
            return self

        def __next__(self):
            self.count += 1
            if self.count > 3:
                raise StopIteration
            return (self.count,)

    counter = ds.GeneratorDataset(Counter(), "a")
    assert (len(counter), values(counter.repeat(2))) == (3, [1, 2, 3] * 2)
    assert len(ds.GeneratorDataset(itertools.count, "a").take(4)) == 4
    assert values(ds.GeneratorDataset(itertools.count, "a", num_samples=2)) == [0, 1]
    once = ds.GeneratorDataset((n for n in range(3)), "a")
    assert (once.output_shapes(), len(once), values(once)) == ([[]], 3, [0, 1, 2])
    with pytest.raises(RuntimeError, match="used up"):
        values(once)


def test_buffers_are_not_shared_with_users_code():
    def reusing():
        buffer = np.zeros(1)
        for buffer[0] in range(3):
            yield buffer

    assert values(ds.GeneratorDataset(reusing, "a").batch(3)) == [[[0], [1], [2]]]
    data = in_memory(3).map(lambda a: np.add(a, 1, out=a))
    assert values(data) == values(data) == [1, 2, 3]


def test_columns():
    data = ds.NumpySlicesDataset(([1], [2], [3]), ["a", "b", "c"])
    for changed, names, row in [
        (data.map(lambda b: (b, -b), "b", ["x", "y"]), "xyac", [2, -2, 1, 3]),
        (data.map(lambda c, a: (10 * c, 10 * a), ["c", "a"], ["x", "y"]), "ybx", [10, 2, 30]),
        (data.map(np.add, ["c", "a"], "x", column_order=["b", "x"]), "bx", [2, 4]),
        (data.rename(["a", "b"], ["b", "a"]).project(["c", "a"]), "ca", [3, 2]),
    ]:
        assert (changed.get_col_names(), rows(changed)) == (list(names), [row])


def test_zip_aligns_blocks_of_any_length():
    data = ds.zip((in_memory(600).skip(5), in_memory(7, "b").repeat(), streamed(700, "c")))
    assert (len(data), rows(data)) == (595, [[n + 5, n % 7, n] for n in range(595)])
    shuffled = in_memory(600, shuffle=True)
    assert all(a == b for a, b in rows(shuffled.zip(shuffled.rename("a", "b"))))


def test_per_batch_map_pads_rows_of_different_lengths():
    def pad(sequences, info):
        longest = max(map(len, sequences))
        return [np.pad(each, (0, longest - len(each)), constant_values=-info.get_batch_num()) for each in sequences]

    data = ds.GeneratorDataset(lambda: (([7] * n, n) for n in (1, 2, 2, 1, 3)), ["x", "n"])
    expected = [[[[7, 0], [7, 7]], [1, 2]], [[[7, 7], [7, -1]], [2, 1]], [[[7, 7, 7]], [3]]]
    assert rows(data.batch(2, per_batch_map=pad, input_columns="x")) == expected
    with pytest.raises(RuntimeError, match="'x' differ in shape"):
        rows(data.batch(2))


SHUFFLED = [
    lambda: in_memory(600, shuffle=None),
    lambda: indexed(600, shuffle=True),
    lambda: in_memory(600).shuffle(100),
    lambda: streamed(600).shuffle(1000),
]


@pytest.mark.parametrize("make", SHUFFLED)
def test_each_epoch_shuffles_anew_and_a_seed_repeats_it(make):
    assert values(make()) != values(make())
    config.set_seed(3)
    data = make()
    epochs = [values(data), values(data.take()), values(data.take()), *chunks(values(data.repeat(2)), 600)]
    assert all(sorted(epoch) == ALL for epoch in epochs)
    assert len(set(map(tuple, [ALL, *epochs]))) == 6
    config.set_seed(3)
    assert (config.get_seed(), len(data), data.output_shapes(), values(data)) == (3, 600, [[]], epochs[0])
    resumed = make()
    resumed.set_init_step(610)
    assert [values(resumed), values(resumed)] == [epochs[1][10:], epochs[2]]


def test_global_seed_and_lazy_import():
    code = """
import sys, tensorgraph as tg
assert "tensorgraph.dataset" not in sys.modules
for seed in 1, 2, 1, 1:
    tg.set_seed(seed)
    print(next(iter(tg.dataset.NumpySlicesDataset(list(range(15))).batch(15)))[0], tg.dataset.config.get_seed())
"""
    first, other, *again = run_python(code=code).splitlines()
    assert again == [first, first]
    assert first[:-1] != other[:-1]


def test_the_same_global_seed_again_rewinds_a_dataset():
    data, epochs = ds.NumpySlicesDataset(ALL), []
    for _ in range(2):
        tg.set_seed(5)
        epochs.append(values(data))
    assert epochs[0] == epochs[1] != ALL


def test_shuffle_keeps_rows_whole_and_looks_no_further_than_its_buffer():
    data = ds.NumpySlicesDataset((ALL, np.outer(ALL, [1, -1])), shuffle=False).shuffle(20)
    assert all(pair == [a, -a] and a < at + 20 for at, (a, pair) in enumerate(rows(data)))
    assert sorted(values(data)) == sorted(values((in_memory(300) + streamed(600).skip(300)).shuffle(50))) == ALL
    mixed = in_memory(3) + ds.NumpySlicesDataset(np.ones((3, 2)), "a")
    assert sorted(map(np.size, values(mixed.shuffle(4)))) == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("source", [in_memory, indexed])
def test_shards(source):
    shards = [source(num_shards=3, shard_id=at, shuffle=False) for at in range(3)]
    assert list(map(values, shards)) == [[0, 3, 6, 9], [1, 4, 7, 0], [2, 5, 8, 1]]
    shards = [source(600, num_shards=3, shard_id=at) for at in range(3)]
    assert len(shards[0]) == 200
    first, second = ([value for shard in shards for value in values(shard)] for _ in range(2))
    assert sorted(first) == sorted(second) == ALL
    assert first != second


@pytest.mark.parametrize("make", SHUFFLED)
def test_split_parts_never_overlap(make):
    parts = make().split([0.75, 0.25])
    assert list(map(len, parts)) == [450, 150]
    values(parts[0])
    assert sorted(values(parts[0]) + values(parts[1])) == ALL
    assert set(values(parts[1].repeat(3))) == set(values(parts[1]))


def test_split_in_order():
    for source in in_memory, streamed:
        assert list(map(values, source().split([0.33, 0.33, 0.34], False))) == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_samplers():
    class Odd(ds.Sampler):
        def __iter__(self):
            yield from range(1, self.dataset_size, 2)

    chained = ds.SequentialSampler(1, 2)
    chained.add_child(Odd())
    for sampler, expected in [
        (ds.SequentialSampler(7), [7, 8, 9]),
        (ds.SubsetSampler([4, 4, 1], 2), [4, 4]),
        (ds.DistributedSampler(2, 1, False, 3), [1, 3, 5]),
        (ds.WeightedRandomSampler([0, 0, 2], 3), [2, 2, 2]),
        (Odd(4), [1, 3, 5, 7]),
        (chained, [3, 5]),
        (iter([9, 0]), [9, 0]),
    ]:
        data = in_memory(sampler=sampler)
        assert (len(data), values(data)) == (len(expected), expected)
    assert sorted(values(in_memory(sampler=ds.SubsetRandomSampler([8, 2, 5])))) == [2, 5, 8]
    assert len(set(values(in_memory(600, num_samples=500)))) == 500
    assert len(set(values(in_memory(600, sampler=ds.RandomSampler(True))))) < 500
    config.set_seed(0)
    assert np.mean(values(in_memory(4000, sampler=ds.WeightedRandomSampler([1, 3])))) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("error", "text", "make"),
    [
        (ValueError, "batch_size", lambda: in_memory().batch(0)),
        (TypeError, "pad_info", lambda: in_memory().batch(2, pad_info={})),
        (ValueError, "count", lambda: in_memory().repeat(0)),
        (RuntimeError, "no column 'b'", lambda: in_memory().map(abs, "b")),
        (RuntimeError, "2 values", lambda: in_memory().map(lambda a: (a, a))),
        (RuntimeError, "NoneType", lambda: in_memory().map(lambda a: None)),
        (RuntimeError, "only once", lambda: in_memory().zip(in_memory())),
        (RuntimeError, "columns differ", lambda: in_memory() + in_memory(name="b")),
        (RuntimeError, "cannot divide", lambda: in_memory().split([3, 3])),
        (RuntimeError, "endless", lambda: len(in_memory().repeat().filter(bool))),
        (RuntimeError, "index 10", lambda: in_memory(sampler=[10])),
        (RuntimeError, "together", lambda: in_memory(num_shards=2)),
        (ValueError, "shard_id", lambda: in_memory(num_shards=2, shard_id=2)),
        (RuntimeError, "sampler", lambda: in_memory(sampler=[1], shuffle=True)),
        (ValueError, "one length", lambda: ds.NumpySlicesDataset(([1, 2], [3]))),
        (ValueError, "__getitem__", lambda: ds.GeneratorDataset(list, "a", num_shards=2, shard_id=0)),
        (RuntimeError, "2 columns", lambda: ds.GeneratorDataset([1], ["a", "b"])),
        (RuntimeError, "column_types", lambda: ds.GeneratorDataset([1], "a", [tg.float32])),
        (TypeError, "collate_fn", lambda: ds.GeneratorDataset([1], "a", collate_fn=list)),
    ],
)
def test_errors(error, text, make):
    with pytest.raises(error, match=text):
        rows(make())


def test_measuring_leaves_a_pass_over_a_self_iterating_source_alone():
    class Counter:
        def __iter__(self):
            self.at = 0
            return self

        def __next__(self):
            self.at += 1
            if self.at > 3:
                raise StopIteration
            return (np.array(self.at),)

    data = ds.GeneratorDataset(Counter(), "x")
    assert [(x.item(), data.get_dataset_size(), data.output_shapes()) for (x,) in data] == [
        (n, 3, [[]]) for n in (1, 2, 3)
    ]


def test_another_dataset_over_the_same_source_does_not_move_the_epochs_on():
    runs = []
    for validates in (False, True):
        config.set_seed(1)
        source = ds.NumpySlicesDataset(ALL, shuffle=False)
        training, validation = source.take(50).shuffle(50), source.skip(50)
        runs.append([(values(training), validates and values(validation))[0] for _ in range(3)])
    assert runs[0] == runs[1]


def test_a_stream_says_that_it_cannot_be_shuffled(caplog):
    ds.GeneratorDataset(range(5), "n", shuffle=True)
    ds.GeneratorDataset(lambda: iter(range(5)), "n")
    assert not caplog.text
    assert values(ds.GeneratorDataset(lambda: iter(range(5)), "n", shuffle=True)) == [0, 1, 2, 3, 4]
    assert "keeps its order" in caplog.text
