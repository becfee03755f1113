"""CSV and text files, as people save them."""

import numpy as np
import pytest

import tensorgraph.dataset as ds

CLEAN = "id,price,name\n1,2.5,ash\n-3,40,élm\n"
ROWS = [[1, 2.5, "ash"], [-3, 40.0, "élm"]]
TYPES = [0, 0.0, ""]


def rows(data):
    return [[value.item() for value in row] for row in data.create_tuple_iterator(output_numpy=True)]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        '\ufeff"id","price","name"\n"1","2.5","ash"\n"-3", "40", "élm"\n',
        "id , price, name\n 001 ,\t2.50 , ash\n-3\xa0,+4e1,élm\n",
    ],
)
def test_a_table_reads_like_a_clean_one(saved, text):
    data = ds.CSVDataset(saved(text), column_defaults=TYPES, shuffle=False)
    assert (data.get_col_names(), len(data), rows(data)) == (["id", "price", "name"], 2, ROWS)
    assert data.output_types()[:2] == [np.int32, np.float32]


def test_strings_quotes_and_given_names(saved):
    path = saved('a;b\r\n007;"x;""y""\r\nz"\r\n;3\r\n')
    assert rows(ds.CSVDataset(path, ";", shuffle=False)) == [["007", 'x;"y"\nz'], ["", "3"]]
    for text in (CLEAN, CLEAN.partition("\n")[2]):
        assert rows(ds.CSVDataset(saved(text), ",", TYPES, ["id", "price", "name"], shuffle=False)) == ROWS


@pytest.mark.parametrize(
    ("text", "types", "message"),
    [
        (CLEAN.replace(",", ";"), None, "line 1: .*field_delim=';'"),
        (CLEAN.replace(",", "\t"), None, r"line 1: .*field_delim='\\t'"),
        ("Prices\n" + CLEAN, None, "line 2: .*3 fields.*title"),
        ("Prices,,\n\n" + CLEAN, None, "line 3: .*3 fields.*title"),
        ("Prices, as of, May\n" + CLEAN, TYPES, "line 2: .*has 'id'"),
        (CLEAN.partition("\n")[2], None, "line 1: .*number 1 for a name"),
        (CLEAN + CLEAN, None, "line 4: the header stands here"),
        (CLEAN + "5,6\n", None, "line 4: the row has 2 fields"),
        (CLEAN + '5,6,"oak\n7,8,fir\n', None, "line 4: .*quote"),
        (CLEAN + '5,"1,5",oak\n', TYPES, "line 4: column 'price' has '1,5'"),
        (CLEAN + "5,,oak\n", TYPES, "line 4: column 'price' has ''"),
        (CLEAN + "1_0,1,oak\n", TYPES, "line 4: column 'id' has '1_0'"),
        (CLEAN + "2147483648,1,oak\n", TYPES, "line 4: .*too large for int32"),
        (CLEAN + "1,1e39,oak\n", TYPES, "line 4: .*too large for float32"),
        (CLEAN, [0], "line 2: column_defaults has 1 types"),
        ("a,,c\n1,2,3\n", None, "line 1: column 2 has no name"),
        ("a,a\n1,2\n", None, "line 1: .*'a' more than once"),
        (CLEAN.encode("latin-1"), None, "line 3: .*UTF-8"),
        (CLEAN.encode("utf-16-le"), None, "line 1: .*UTF-8"),
        pytest.param(CLEAN + "1,2," + "x" * 200_000, None, "line 4: field larger", id="long field"),
    ],
)
def test_what_is_ambiguous_names_the_file_the_line_and_the_cause(saved, text, types, message):
    with pytest.raises(RuntimeError, match=rf"table\.csv, {message}"):
        ds.CSVDataset(saved(text), column_defaults=types)


def test_several_files(saved, tmp_path):
    for number in range(4):
        saved(f"n\n{2 * number}\n{2 * number + 1}\n", f"part{number}.csv")
    ds.config.set_seed(0)

    def numbers(**options):
        return [n for (n,) in rows(ds.CSVDataset(str(tmp_path / "part*.csv"), column_defaults=[0], **options))]

    assert numbers(shuffle=False) == sorted(numbers()) == list(range(8)) != numbers()
    by_file = numbers(shuffle=ds.Shuffle.FILES)
    assert by_file != sorted(by_file) and [n + 1 for n in by_file[::2]] == by_file[1::2]
    assert sorted(numbers(num_shards=2, shard_id=0) + numbers(num_shards=2, shard_id=1)) == list(range(8))
    saved("m\n1\n", "part9.csv")
    with pytest.raises(RuntimeError, match=r"part9\.csv, line 1: the header is \['m'\]"):
        numbers()
    with pytest.raises(ValueError, match=r"no file .*absent"):
        ds.CSVDataset(tmp_path / "absent.csv")


def test_lines_of_text(saved):
    data = ds.TextFileDataset(saved("\ufeffone\r\n\r\n two, 2 \r\n \nthree"), shuffle=False)
    assert (data.get_col_names(), rows(data.batch(1))) == (["text"], [["one"], [" two, 2 "], ["three"]])
    with pytest.raises(RuntimeError, match="line 2: a line may have at most"):
        ds.TextFileDataset(saved("a\n" + "x" * 17_000_000))
