"""Folders of pictures as people bring them, read through `init` without editing."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from PIL import Image

from rsmdist.data.locations import MAX_DEPTH, list_files
from rsmdist.data.pictures import decode_image, load_image
from rsmdist.errors import InputError
from rsmdist.plan.account import in_words
from tests.samples import picture, understood, write_table

KINDS = "ellipse", "rectangle"
PICTURES = {f"p{i:02}": (KINDS[i % 2], picture(KINDS[i % 2], i)) for i in range(24)}
TRUTH = {name: kind for name, (kind, _) in PICTURES.items()}
CLEAN = picture("ellipse", 0).crop((0, 0, 96, 64))


def lay_out(root, pattern):
    for name, (kind, image) in PICTURES.items():
        (path := root / pattern.format(name=name, kind=kind)).parent.mkdir(
            parents=True, exist_ok=True
        )
        image.save(path)
    return root


def with_table(root, cell, header):
    rows = [[cell.format(name), kind] for name, kind in TRUTH.items()]
    write_table(lay_out(root, "images/{name}.png") / "labels.csv", rows, header)


def with_xml(root, pictures, annotations):
    (lay_out(root, pictures + "{name}.png") / annotations).mkdir(exist_ok=True)
    for name, kind in TRUTH.items():
        text = f"<annotation><object><name>{kind}</name></object></annotation>"
        (root / f"{annotations}{name}.xml").write_text(text)


def linked(root, pattern):
    real = lay_out(root.with_name("real"), "{kind}/{name}.png")
    for path in real.glob(pattern):
        (link := root / path.relative_to(real)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


LAYOUTS = {
    "ids": lambda root: with_table(root, "{}", ("id", "breed")),
    "file names": lambda root: with_table(root, "{}.png", ("filename", "label")),
    "windows paths": lambda root: with_table(root, "images\\{}.png", ("Image", "Class")),
    "xml beside": lambda root: with_xml(root, "", ""),
    "xml folder": lambda root: with_xml(root, "images/", "annotations/"),
    "linked files": lambda root: linked(root, "*/*"),
    "linked classes": lambda root: linked(root, "*"),
    "deep": lambda root: lay_out(root, "{kind}/" + "d/" * 20 + "{name}.png"),
    "unpacked archive": lambda root: lay_out(root, "inner/{kind}/{name}.png"),
    "avif": lambda root: lay_out(root, "{kind}/{name}.avif"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_each_picture_its_class(layout, tmp_path):
    LAYOUTS[layout](tmp_path / "data")
    dataset = understood(tmp_path / "data").dataset
    names = [Path(item.file.location).stem for item in dataset.items]
    assert len(names) == 24 and not dataset.unused_files
    assert dict(zip(names, np.array(dataset.classes)[dataset.labels], strict=True)) == TRUTH


def test_a_lone_unused_file_is_named_among_many(tmp_path):
    root = lay_out(tmp_path / "data", "{kind}/{name}.png")
    for name, kind in TRUTH.items():
        (root / kind / f"{name}.xmp").touch()
    (root / "zz-notes.txt").touch()
    (root / "ellipse" / "loop").symlink_to(root)
    shown = in_words("a", understood(root))
    assert all(part in shown for part in ("26 files", "ellipse/loop", "zz-notes.txt"))


def test_resaved_copies_stay_in_one_part(tmp_path):
    root = lay_out(lay_out(tmp_path / "data", "{kind}/{name}.png"), "{kind}/{name}.jpg")
    for name, (kind, image) in PICTURES.items():
        image.resize((144, 144), Image.Resampling.BICUBIC).save(root / kind / f"{name}.webp")
    corpus = understood(root)
    parts = [{Path(corpus.dataset.items[row].name).stem for row in p} for p in corpus.parts[:3]]
    assert all(parts) and sum(map(len, parts)) == 24


def test_pictures_from_a_fixed_camera_can_still_be_split(tmp_path):
    for i in range(60):
        (image := CLEAN.copy()).putpixel((i, i), 0)
        (tmp_path / "data" / KINDS[i % 2]).mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / "data" / KINDS[i % 2] / f"{i}.png")
    corpus = understood(tmp_path / "data")
    assert len(corpus.parts.test) == 12 and "60 pictures look nearly the same" in in_words(
        "", corpus
    )


def test_a_folder_past_the_depth_limit_is_refused(tmp_path):
    lay_out(tmp_path, "{kind}/" + "d/" * MAX_DEPTH + "{name}.png")
    with pytest.raises(InputError, match="deeper than the limit of 64"):
        list_files(str(tmp_path))


def test_an_unreadable_folder_is_named(tmp_path_factory):
    root = lay_out(tmp_path_factory.mktemp("closed"), "{kind}/{name}.png")
    root.chmod(0o755)
    (root / "ellipse").chmod(0)
    user, before = os.geteuid(), os.getcwd()
    os.chdir(root)
    os.seteuid(user or 65534)  # root could read it
    try:
        with pytest.raises(InputError, match="Cannot read ./ellipse: Permission denied"):
            list_files(".")
    finally:
        os.seteuid(user)
        os.chdir(before)
        (root / "ellipse").chmod(0o755)
        shutil.rmtree(root)


def test_a_failed_listing_of_an_object_store_is_named():
    import fsspec

    class Flaky(MemoryFileSystem):
        protocol, store, pseudo_dirs = "flaky", {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("flaky:/"))

        def ls(self, path, detail=True, **more):
            if path.endswith("dogs"):
                raise OSError("Please reduce your request rate")
            return super().ls(path, detail, **more)

    fsspec.register_implementation("flaky", Flaky, clobber=True)
    Flaky().pipe({"/data/cats/1.txt": b"a", "/data/dogs/1.txt": b"b"})
    with pytest.raises(InputError, match="flaky://data/dogs: Please reduce"):
        list_files("flaky://data")


def saved(image, kind):
    image.save(stream := io.BytesIO(), kind)
    return stream.getvalue()


GREY = np.asarray(CLEAN)
DEPTHS = {
    "10 bits": (GREY * (1023 / 255)).round().astype(np.uint16),
    "12 bits": (GREY * (4095 / 255)).round().astype(np.uint16),
    "8 bits in 32": GREY.astype(np.int32),
    "16 bits in 32": GREY.astype(np.int32) * 257,
    "floats to 1": GREY.astype(np.float32) / 255,
    "floats to 255": GREY.astype(np.float32),
}


@pytest.mark.parametrize("depth", DEPTHS)
def test_each_depth_gives_the_same_pixels(depth):
    values = DEPTHS[depth]
    for form in (saved(Image.fromarray(values), "TIFF"), values, np.dstack([values] * 3)):
        assert np.array_equal(load_image(form, 640, False), GREY)


def test_twelve_bits_in_colour():
    import cv2

    colours = np.dstack([GREY, GREY // 2, GREY // 4])
    deep = (colours[..., ::-1] * (4095 / 255)).round().astype(np.uint16)
    assert np.array_equal(decode_image(cv2.imencode(".png", deep)[1].tobytes(), 640, True), colours)


def test_a_pillow_image_is_turned_upright():
    (exif := Image.Exif())[0x0112] = 6
    CLEAN.transpose(Image.Transpose.ROTATE_90).save(stream := io.BytesIO(), "PNG", exif=exif)
    assert np.array_equal(load_image(Image.open(stream), 640, False), GREY)


def test_a_jpeg_may_lack_its_end_marker_but_no_more():
    whole = saved(CLEAN, "JPEG")
    assert np.array_equal(decode_image(whole[:-2], 640), decode_image(whole, 640))
    with pytest.raises(InputError, match="not a readable image"):
        decode_image(whole[:-300], 640)


@pytest.mark.parametrize(("inner", "tested"), [(("Train", "test"), 20), (("images", "masks"), 8)])
def test_folders_inside_a_class_are_parts_or_are_named(inner, tested, tmp_path):
    for number, (kind, name) in enumerate((k, n) for k in ("ellipse", "rectangle") for n in inner):
        (folder := tmp_path / "data" / kind / name).mkdir(parents=True)
        for seed in range(10):
            picture(kind, 10 * number + seed).save(folder / f"{seed}.png")
    corpus = understood(tmp_path / "data")
    assert corpus.dataset.classes == ["ellipse", "rectangle"] and len(corpus.parts.test) == tested
    assert ("ellipse/masks" in " ".join(corpus.dataset.notes)) == ("masks" in inner)
