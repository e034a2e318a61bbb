import pickle
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gaussjax import data
from gaussjax.data import fasta
from tests.data.test_folder import write
from tests.data.test_sources import LABELS, PIXELS, assert_holds

PLANES = PIXELS.transpose(0, 3, 1, 2).reshape(12, -1)
SMALL = data.Preprocessing((8, 8), 1.0)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_python_cifar_where_keras_leaves_it(tmp_path, protocol):
    folder = tmp_path / "cifar-10-batches-py-target" / "cifar-10-batches-py"
    folder.mkdir(parents=True)
    batch = {b"data": PLANES.copy(), b"labels": LABELS.tolist()}
    (folder / "test_batch").write_bytes(pickle.dumps(batch, protocol))
    assert_holds(data.load(tmp_path), PIXELS, LABELS)


def test_cifar_100_as_a_python_archive_and_as_binary_files(tmp_path):
    names, fine = [f"kind{i}" for i in range(100)], LABELS + 90
    (tmp_path / "test").write_bytes(
        pickle.dumps({"data": PLANES.copy(), "fine_labels": fine.tolist()})
    )
    (tmp_path / "meta").write_bytes(pickle.dumps({"fine_label_names": names}))
    with tarfile.open(tmp_path / "c.tar.gz", "w:gz") as archive:
        for name in ("test", "meta"):
            archive.add(tmp_path / name, f"cifar-100-python/{name}")
    (tmp_path / "binary").mkdir()
    np.column_stack([LABELS, fine, PLANES]).tofile(tmp_path / "binary" / "test.bin")
    for name in ("c.tar.gz", "binary"):
        assert_holds(data.load(tmp_path / name), PIXELS, fine)
    assert data.load(tmp_path / "c.tar.gz").class_names == tuple(names)


def test_a_pickle_cannot_run_anything(tmp_path):
    (tmp_path / "test_batch").write_bytes(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    with pytest.raises(ValueError, match=r"test_batch is not .* asks to run os\.mkdir"):
        data.load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": PIXELS, "labels": LABELS},
        {"X_test": PIXELS.transpose(0, 3, 1, 2) / 255, "Y_test": np.eye(10)[LABELS]},
        {"val_images": PIXELS.astype("f4"), "val_labels": LABELS[:, None] * 1.0},
        {"arr_0": PIXELS.astype("u2") * 257, "arr_1": LABELS.astype(str)},
    ],
)
def test_arrays_as_people_save_them(tmp_path, arrays):
    np.savez(tmp_path / "set.npz", **arrays)
    assert_holds(data.load(tmp_path / "set.npz"), PIXELS, LABELS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": PIXELS / 64 - 2}, "pixels from -2"),
        ({"x": PIXELS * np.nan}, "pixels from nan"),
        ({"y": LABELS.astype(int) - 1}, "labels from -1"),
        ({"y": LABELS[:5]}, r"labels of shape \(5,\)"),
        ({"y": LABELS.astype(object)}, "more than plain arrays"),
    ],
)
def test_doubtful_arrays_are_refused_by_name(tmp_path, changes, message):
    np.savez(tmp_path / "set.npz", **{"x": PIXELS, "y": LABELS} | changes)
    with pytest.raises(ValueError, match=rf"set\.npz .*{message}"):
        data.load(tmp_path / "set.npz")


@given(
    st.lists(st.text(fasta.ALPHABET + "XBU", min_size=1, max_size=30), min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from([str.upper, str.lower]),
    st.integers(1, 30),
)
def test_fasta_reads_alike_however_it_is_laid_out(tmp_path_factory, sequences, end, case, width):
    lines = ["\ufeff; my proteins"]
    for sequence in sequences:
        lines += [">a  b", *(case(sequence[i : i + width]) for i in range(0, 30, width)), "*"]
    path = tmp_path_factory.getbasetemp() / "proteins.fa"
    path.write_bytes(end.join(lines).encode())
    assert fasta.read(path) == [("a b", sequence) for sequence in sequences]


@pytest.mark.parametrize(
    ("text", "message"), [("ACD\n>a\nA", "line 1"), (">a\n>b\nA", "0 residues")]
)
def test_a_damaged_fasta_file_is_named(tmp_path, text, message):
    (tmp_path / "a-test.fasta").write_text(text)
    with pytest.raises(ValueError, match=rf"a-test\.fasta.*{message}"):
        data.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.tga", "RGB"), ("b.PCX", "P"), ("猫.tif", "CMYK"), ("d.tif", "LAB"), ("e.jp2", "LA")],
)
def test_any_format_and_mode_shows_its_colour(tmp_path, name, mode):
    Image.new("RGB", (8, 8), (153,) * 3).convert(mode).save(tmp_path / name)
    np.testing.assert_allclose(data.load(tmp_path, preprocessing=SMALL).images[0], 0.6, atol=0.02)


def test_deep_and_transparent_pixels(tmp_path):
    Image.fromarray(np.full((8, 8), 0.6, "f4")).save(tmp_path / "float.tif")
    Image.fromarray(np.full((8, 8), 153 * 257, "u2")).save(tmp_path / "deep.pgm")
    Image.new("RGBA", (8, 8), (0, 0, 0, 102)).save(tmp_path / "veil.png")
    np.testing.assert_allclose(data.load(tmp_path, preprocessing=SMALL).images[:], 0.6, atol=1e-6)


def test_a_split_that_lacks_a_class_keeps_the_numbering_and_says_so(tmp_path):
    for name in ("train/a", "train/b", "test/b"):
        (tmp_path / name).mkdir(parents=True)
        Image.new("L", (8, 8)).save(tmp_path / name / "1.png")
    (tmp_path / "test" / "a").mkdir()
    found = data.load(tmp_path)
    assert (found.labels.tolist(), found.class_names) == ([1], ("a", "b"))
    assert found.notes == ("1 subfolder(s) hold no images, such as a.",)


def test_splits_are_never_taken_for_classes_or_given_each_others_labels(tmp_path):
    write(tmp_path, "Training/2023/0.png", "Training/2024/1.png", "testing/2024/0.png", "x/9.png")
    found = data.load(tmp_path)
    assert (found.labels.tolist(), found.class_names) == ([1], ("2023", "2024"))
    (tmp_path / "labels.csv").write_text('path,"width, px",label\n0.png,8,cat\n')
    with pytest.raises(ValueError, match="give its full path"):
        data.load(tmp_path)


def test_each_split_of_arrays_has_its_own_scale_and_a_limit_spans_the_classes(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=PIXELS, y_train=LABELS, x_test=PIXELS / 255, y_test=LABELS)
    assert_holds(data.load(tmp_path / "a.npz", limit=3), PIXELS[::4], LABELS[::4])


def test_a_spreadsheets_missing_value_is_no_class(tmp_path):
    (write(tmp_path, "a.png", "b.png") / "labels.csv").write_text(
        "path,label\na.png,0\nb.png,#N/A\n"
    )
    with pytest.raises(ValueError, match=r"b\.png the class '#N/A'"):
        data.load(tmp_path)
