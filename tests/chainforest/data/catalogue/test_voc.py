"""The real images cannot be fetched in tests, so these are generated in VOC's layout."""

import hashlib
import io
import shutil
import sys
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from chainforest.data import catalogue, load_dataset
from chainforest.errors import InputError
from tests.cards import mock_card

Image = pytest.importorskip("PIL.Image", reason="the voc extra is not installed")
resnet = pytest.importorskip("chainforest.data.resnet", reason="the voc extra is not installed")

SHOWN = {
    "trainval": {
        "000005": ["chair", "chair"],
        "000007": ["person", "car"],
        "000009": ["tvmonitor"],
    },
    "test": {"000002": ["aeroplane"], "000001": ["dog", "person"]},
}
ARCHIVES = {"trainval": "VOCtrainval_06-Nov-2007.tar", "test": "VOCtest_06-Nov-2007.tar"}


@pytest.fixture(scope="session")
def network():
    try:
        resnet.fetch_weights(download=False)
    except InputError:
        pytest.skip(f"{resnet.MODEL} is not in Hugging Face's cache; see docs/catalogue.md")
    return resnet.ResNet18.pretrained()


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    def refuse(entry, file, folder):
        raise InputError(f"would download {file.path}")

    monkeypatch.setattr(catalogue, "_download", refuse)


def photo(name):
    rng = np.random.default_rng(int(name))
    patches = Image.fromarray(rng.integers(0, 256, (6, 6, 3), dtype=np.uint8))
    image = patches.resize(tuple(rng.integers(100, 400, 2).tolist()))
    stream = io.BytesIO()
    image.convert("L" if name == "000009" else "RGB").save(stream, "JPEG")
    return stream.getvalue()


def files_of(image_set):
    files = {
        f"ImageSets/Main/{image_set}.txt": "".join(f"{n}\n" for n in SHOWN[image_set]).encode()
    }
    for name, classes in SHOWN[image_set].items():
        objects = "".join(
            f"<object><name>{label}</name><difficult>{place}</difficult>"
            "<part><name>hand</name></part></object>"
            for place, label in enumerate(classes)
        )
        annotation = f"<annotation><owner><name>cat</name></owner>{objects}</annotation>"
        files[f"Annotations/{name}.xml"] = annotation.encode()
        files[f"JPEGImages/{name}.jpg"] = photo(name)
    return {f"VOCdevkit/VOC2007/{path}": content for path, content in files.items()}


def unpack(home, image_sets=tuple(SHOWN)):
    for image_set in image_sets:
        for name, content in files_of(image_set).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content)
    return home / "VOCdevkit" / "VOC2007"


def pack(home, monkeypatch=None, extra=None):
    """With `monkeypatch`, the archives pass for the published ones."""
    home.mkdir(parents=True, exist_ok=True)
    entry = catalogue.CATALOGUE["voc2007"]
    for role, image_set in zip(("train", "test"), SHOWN, strict=True):
        path = home / ARCHIVES[image_set]
        with tarfile.open(path, "w") as archive:
            for name, content in files_of(image_set).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            if extra:
                archive.addfile(extra)
        checksum = hashlib.md5(path.read_bytes()).hexdigest()
        entry = replace(entry, **{role: replace(getattr(entry, role), checksum=checksum)})
    if monkeypatch:
        monkeypatch.setitem(catalogue.CATALOGUE, "voc2007", entry)


def test_the_imagenet_head_recognises_photographs_from_the_features(network):
    photos = [Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg")]
    features = network.features([network.pixels(image) for image in photos])
    head = network.weights["fc.weight"].numpy(), network.weights["fc.bias"].numpy()
    pagoda, dahlia = np.argsort(-(features @ head[0].T + head[1]))[:, :5].tolist()
    # ImageNet has neither pagodas nor dahlias, so these are the nearest of its 1000 classes.
    bell_cote, castle, palace, monastery, daisy = 442, 483, 698, 663, 985
    assert set(pagoda[:4]) == {bell_cote, castle, palace, monastery}
    assert daisy in dahlia
    # What timm 1.0.32's own ResNet gives for the same pixels.
    np.testing.assert_allclose(features.sum(axis=1), [93.065, 108.718], rtol=0.005)


def test_preprocessing_follows_the_config(network):
    # At 470 by 235 nothing is resized, and the crop is columns 123 to 346 of rows 6 to 229.
    colours = np.random.default_rng(0).integers(0, 256, (235, 470, 3), dtype=np.uint8)
    expected = (colours[6:230, 123:347] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = network.pixels(Image.fromarray(colours))
    np.testing.assert_allclose(pixels, expected.transpose(2, 0, 1), atol=1e-6)


def test_a_folder_gives_labels_features_and_the_split_and_is_cached(network, tmp_path, monkeypatch):
    unpack(tmp_path / "voc2007")
    data = load_dataset("voc2007", data_dir=tmp_path)
    assert (data.name, data.kind, data.train_rows) == ("voc2007", "multi-label", 3)
    assert (data.X.shape, data.y.shape) == ((5, 512), (5, 20))
    shown = SHOWN["trainval"] | SHOWN["test"]
    assert [{data.labels[i] for i in np.flatnonzero(row)} for row in data.y] == [
        set(classes) for classes in shown.values()
    ]
    for name, row in zip(shown, data.X, strict=True):
        alone = network.features([network.pixels(Image.open(io.BytesIO(photo(name))))])
        np.testing.assert_allclose(row, alone[0], atol=1e-4)

    shutil.rmtree(tmp_path / "voc2007" / "VOCdevkit")
    monkeypatch.setitem(sys.modules, "chainforest.data.resnet", None)
    assert catalogue.is_present("voc2007", tmp_path)
    assert load_dataset("voc2007", data_dir=tmp_path).fingerprint == data.fingerprint


def test_archives_give_the_same_as_a_folder(network, tmp_path, monkeypatch):
    unpack(tmp_path / "unpacked")
    pack(tmp_path / "packed" / "voc2007", monkeypatch)
    first, second = (load_dataset("voc2007", data_dir=tmp_path / n) for n in ("unpacked", "packed"))
    assert first.fingerprint == second.fingerprint


def test_present_only_when_no_archive_is_left_to_download(tmp_path):
    assert not catalogue.is_present("voc2007", tmp_path)
    unpack(tmp_path, ["trainval"])
    assert not catalogue.is_present("voc2007", tmp_path)
    pack(tmp_path / "voc2007")
    (tmp_path / "voc2007" / ARCHIVES["trainval"]).unlink()
    assert catalogue.is_present("voc2007", tmp_path)
    shutil.rmtree(tmp_path / "VOCdevkit")
    assert not catalogue.is_present("voc2007", tmp_path)


def test_only_the_absent_archive_is_downloaded(network, tmp_path, refusal):
    unpack(tmp_path, ["trainval"])
    assert refusal("voc2007", data_dir=tmp_path) == f"would download voc2007/{ARCHIVES['test']}"


def test_an_archive_is_checked(network, tmp_path, refusal):
    pack(tmp_path)
    assert "MD5 differs" in refusal("voc2007", data_dir=tmp_path)


@pytest.mark.parametrize("name", ["../out", "/out", "VOCdevkit/../../out", "out", "VOCdevkit/link"])
def test_a_member_outside_its_folder_is_refused(network, tmp_path, monkeypatch, refusal, name):
    member = tarfile.TarInfo(name)
    if name.endswith("link"):
        member.type, member.linkname = tarfile.SYMTYPE, "../../out"
    pack(tmp_path / "voc2007", monkeypatch, member)
    assert f"'{name}', which is a link or lies outside" in refusal("voc2007", data_dir=tmp_path)
    assert {path.name for path in tmp_path.rglob("*")} == {"voc2007", *ARCHIVES.values()}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("JPEGImages/000007.jpg", None, "lacks"),
        ("JPEGImages/000007.jpg", photo("000007")[:900], "cut short"),
        ("Annotations/000007.xml", b"<annotation><obj", "damaged"),
        ("Annotations/000007.xml", b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "entities"),
        ("Annotations/000007.xml", b"<a><object><name>yeti</name></object></a>", "'yeti'"),
        ("ImageSets/Main/trainval.txt", b"000005\n../../secret\n", "line 2"),
        ("ImageSets/Main/trainval.txt", b"", "no image"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_and_nothing_is_cached(
    network, tmp_path, refusal, name, content, cause
):
    path = unpack(tmp_path) / name
    path.unlink() if content is None else path.write_bytes(content)
    message = refusal("voc2007", data_dir=tmp_path)
    assert name in message
    assert cause in message
    assert list((tmp_path / "voc2007").iterdir()) == []


def test_a_missing_extra_is_named_before_any_download(tmp_path, monkeypatch, refusal):
    monkeypatch.delitem(sys.modules, "chainforest.data.resnet")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert ".[voc]" in refusal("voc2007", data_dir=tmp_path)


def test_features_are_computed_on_a_card_only_where_it_works(monkeypatch, tmp_path):
    (config := tmp_path / "config.json").write_text('{"pretrained_cfg": {}}')
    monkeypatch.setattr(resnet, "fetch_weights", lambda: [config, tmp_path / "weights"])
    monkeypatch.setattr(resnet, "load_file", lambda file, device: {"device": device})
    card = mock_card(monkeypatch)
    assert resnet.ResNet18.pretrained().weights == {"device": "cuda"}
    card.has_kernels = False
    assert resnet.ResNet18.pretrained().weights == {"device": "cpu"}
