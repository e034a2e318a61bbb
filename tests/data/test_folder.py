import numpy as np
import pytest
from PIL import Image

from gaussjax import data
from gaussjax.data import Preprocessing
from gaussjax.data.folder import line_up

SMALL = Preprocessing((4, 4), 1.0)
TABLE = "path,label\ncat/a.png,1\ncat/b.JPG,0\ndog/c.png,2\n"


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (5 + number, 9), 50 * number).save(folder / name)
    return folder


@pytest.fixture
def pets(tmp_path):
    return write(tmp_path, "cat/a.png", "cat/b.JPG", "dog/c.png")


def test_subfolders_are_classes_and_files_are_read_late(pets):
    for name in ["cat/._a.png", "Thumbs.db", "dog/d.heic"]:
        (pets / name).write_text("litter")
    (pets / "dog" / "loop").symlink_to(pets)
    found = data.load(pets, preprocessing=SMALL)
    assert (found.labels.tolist(), found.class_names) == ([0, 0, 1], ("cat", "dog"))
    assert found.notes == ("1 other file(s) were skipped, such as d.heic.",)
    np.testing.assert_allclose(found.images[:] * 255, np.ones((3, 4, 4, 3)).cumsum(0) * 50 - 50)
    (pets / "cat" / "a.png").write_text("broken")
    assert found.take(np.array([2, 0])).images[0].shape == (4, 4, 3)
    with pytest.raises(ValueError, match=r"a\.png cannot be read"):
        found.images[0]


def test_labels_follow_the_models_classes_or_are_withheld(pets):
    assert data.load(pets, classes=["Dog", "bird", "Cat"]).labels.tolist() == [2, 2, 0]
    for classes in [(), ["cat", "bird"]]:
        found = data.load(pets, classes=classes)
        assert found.labels is None
        assert "cannot serve as labels" in found.notes[0]
    assert data.load(pets / "cat").labels is None


def test_numbers_are_indices_and_not_alphabetical():
    assert line_up(["10", "2", "2.0"], ())[0].tolist() == [10, 2, 2]
    assert line_up(["10", "2"], ["10", "2"])[0].tolist() == [0, 1]
    for classes in [["a", "b"], ["2", "3", "4"]]:
        with pytest.raises(LookupError):
            line_up(["1", "2"], classes)


def test_wordnet_ids_line_up_only_when_all_are_there():
    ids = [f"n{number:08}" for number in range(1000)]
    assert line_up(ids[::-1], ())[0][0] == 999
    with pytest.raises(LookupError, match="is not a class number"):
        line_up(ids[::5], ())


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        f"\ufeff{TABLE}\n,\n".replace("\n", "\r\n"),
        "My photos\n\n" + TABLE.upper().replace(",", ";"),
        TABLE.replace(",", "\t").replace("/", "\\"),
        'id,Class Index,"File name"\n7,1,a.png\n8,0.0,"b.jpg"\n9,2,/old/dog/c.png\n9,5,gone.png\n',
    ],
)
def test_a_table_as_people_save_it(pets, text):
    (pets / "Labels.CSV").write_bytes(text.encode())
    assert data.load(pets, classes=()).labels.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.partition("\n")[2], "has no header"),
        (TABLE.replace(",2", ","), r"no class for 1 image\(s\), such as dog/c.png"),
        (f"{TABLE}a.png,4\n", "line 5: a.png has a second class"),
        (TABLE.replace("2", "hound"), "does not fit the model"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(pets, text, message):
    (pets / "labels.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        data.load(pets, classes=())


def test_a_bare_name_that_two_files_share_is_refused(tmp_path):
    write(tmp_path, "cat/1.png", "dog/1.png")
    (tmp_path / "labels.csv").write_text("file,label\n1.png,0\n")
    with pytest.raises(ValueError, match="give its full path"):
        data.load(tmp_path)


def test_a_limit_spreads_over_the_classes_and_a_split_picks_its_subfolder(tmp_path):
    write(tmp_path, "test/a/1.png", "test/a/2.png", "test/b/1.png", "test/b/2.png", "train/c/1.png")
    assert data.load(tmp_path, limit=2).files == ("a/1.png", "b/1.png")


def test_orientation_depth_and_crop(tmp_path):
    ramp = np.broadcast_to(np.arange(8, dtype=np.uint8) * 30, (4, 8))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(ramp).rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(ramp.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    for image in data.load(tmp_path, preprocessing=SMALL).images[:]:
        np.testing.assert_allclose(image[..., 0], ramp[:, 2:6] / 255, atol=1e-6)


def test_splits_are_told_from_classes_and_keep_their_own_labels(tmp_path):
    vehicles = write(tmp_path / "vehicles", "bus/1.png", "train/1.png")
    assert len(data.load(vehicles, "train")) == 2
    parted = write(tmp_path / "parted", "train/0.png", "Val/0.png")
    (parted / "labels.csv").write_text("path,label\ntrain/0.png,1\nval/0.png,2\n")
    found = [
        data.load(parted, "train"),
        data.load(parted),
        data.load(parted / "train", labels=parted / "labels.csv"),
    ]
    assert [part.labels.tolist() for part in found] == [[1], [2], [1]]
    assert found[1].name == "parted/Val"


def test_a_repeated_class_name_is_not_guessed():
    with pytest.raises(LookupError, match="several classes 'crane'"):
        line_up(["crane"], ["Crane", "heron", "crane"])
