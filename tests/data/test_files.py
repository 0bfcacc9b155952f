"""Images and documents as people really save them."""

import io
import tarfile

import numpy as np
import pytest
from PIL import Image

from rsmdist.data.dataset import Source
from rsmdist.data.decoding import decode, decode_text
from rsmdist.data.pictures import decode_image
from rsmdist.data.readers import FORMATS
from rsmdist.errors import InputError
from rsmdist.plan.corpus import load_corpus
from rsmdist.spec.file import load
from tests.samples import picture, picture_folder

CLEAN = picture("ellipse", 0).crop((0, 0, 96, 64))


def saved(image, kind, **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def rotated():
    (exif := Image.Exif())[0x0112] = 6
    return saved(CLEAN.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)


DEEP = Image.fromarray(np.asarray(CLEAN).astype(np.uint16) * 257)
FORMS = {
    "png": saved(CLEAN.convert("RGB"), "PNG"),
    "webp": saved(CLEAN, "WEBP", lossless=True),
    "tiff": saved(CLEAN, "TIFF"),
    "bmp": saved(CLEAN, "BMP"),
    "palette": saved(CLEAN.convert("P"), "PNG"),
    "alpha": saved(CLEAN.convert("RGBA"), "PNG"),
    "grey with alpha": saved(CLEAN.convert("LA"), "PNG"),
    "cmyk": saved(CLEAN.convert("CMYK"), "TIFF"),
    "16-bit png": saved(DEEP, "PNG"),
    "16-bit tiff": saved(DEEP, "TIFF"),
    "exif rotation": rotated(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_lossless_form_gives_the_same_pixels(form):
    assert np.array_equal(decode_image(FORMS[form], 640), CLEAN)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg(mode):
    found = decode_image(saved(CLEAN.convert(mode), "JPEG", quality=98), 640)
    assert np.abs(found - np.asarray(CLEAN, float)).mean() < 1


def test_fifty_megapixels_are_scaled_down_and_far_more_are_refused():
    assert decode_image(saved(Image.new("L", (8660, 5774)), "JPEG"), 500).shape == (333, 500)
    with pytest.raises(InputError, match="limit of 170,000,000 pixels"):
        decode_image(saved(Image.new("1", (14_000, 13_000)), "PNG"), 500)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1", "cp1252"])
def test_text_encodings(encoding):
    assert decode_text("Un café très chaud".encode(encoding)) == "Un café très chaud"


def corpus(path, workdir, **data):
    sweep = {
        "name": "x",
        "data": {"format": "folders", "path": str(path), **data},
        "features": {"kind": "sift"},
    }
    return load_corpus(load(sweep), workdir)


def test_litter_names_and_letter_case_change_nothing(tmp_path):
    clean, messy = picture_folder(tmp_path / "clean"), picture_folder(tmp_path / "més sy [1]")
    (messy / "__MACOSX" / "train").mkdir(parents=True)
    for name in (
        ".DS_Store",
        "train/ellipse/._0.png",
        "train/ellipse/Thumbs.db",
        "__MACOSX/train/a.png",
        "README.txt",
    ):
        (messy / name).write_bytes(b"\0junk")
    (messy / "train/ellipse/0.png").rename(messy / "train/ellipse/0 фото.PNG")
    (messy / "train").rename(messy / "Train")
    (messy / "test").rename(messy / "TEST")
    one, other = corpus(clean, tmp_path), corpus(messy, tmp_path)
    assert one.fingerprint == other.fingerprint and one.dataset.notes == other.dataset.notes
    assert len(other.dataset.unused_files) == 5


def test_all_problems_come_in_one_message(tmp_path):
    data = picture_folder(tmp_path / "data")
    (data / "train/ellipse/bad.jpg").write_bytes(b"not an image")
    (data / "test/star").mkdir()
    picture("ellipse", 3).save(data / "test/star/copy.png")
    with pytest.raises(InputError) as caught:
        corpus(data, tmp_path)
    for part in (
        f"Cannot run: {data}/train/ellipse/bad.jpg is not a readable image",
        "Note: No training row has the class star",
        "Note: Training has copies of 1 row of the test set",
    ):
        assert part in str(caught.value)
    (data / "test/star/copy.png").unlink()
    assert "Skipping 1 unreadable" in corpus(data, tmp_path, unreadable="skip").dataset.notes[0]


def test_voc_lists_and_annotations_agree(voc, tmp_path):
    listed = FORMATS["voc"].read(Source(str(voc), "images"))
    assert len(listed.classes) == 20 and (listed.labels == -1).any()
    for name in ("JPEGImages", "Annotations"):
        (tmp_path / name).symlink_to(voc / name)
    annotated = FORMATS["voc"].read(Source(str(tmp_path), "images"))
    order = np.argsort([item.name for item in listed.items])
    assert np.array_equal(annotated.labels, listed.labels[order])


def test_voc_with_custom_classes(tmp_path):
    for name in ("JPEGImages", "Annotations"):
        (tmp_path / name).mkdir()
    for name, objects in {"a": [("café", 0)], "b": [("NA", 1), ("café", 1), ("café", 0)]}.items():
        CLEAN.save(tmp_path / "JPEGImages" / f"{name}.JPG", "JPEG")
        things = "".join(
            f"<object><name>{n}</name><difficult>{d}</difficult></object>" for n, d in objects
        )
        (tmp_path / "Annotations" / f"{name}.xml").write_text(
            f"<annotation>{things}</annotation>", "utf-8"
        )
    dataset = FORMATS["voc"].read(Source(str(tmp_path), "images"))
    assert dataset.classes == ["NA", "café"] and dataset.labels.tolist() == [[0, 1], [-1, 1]]


def test_train_can_be_a_class(tmp_path):
    for name in ("car", "train"):
        (tmp_path / name).mkdir()
        CLEAN.save(tmp_path / name / "a.png")
    assert FORMATS["folders"].read(Source(str(tmp_path), "images")).classes == ["car", "train"]


@pytest.mark.parametrize("ending", ["ÿ", "ÿ\n", "°", "£5", "José"])
@pytest.mark.parametrize("lines", [1, 300])
def test_one_stray_letter_at_the_end_of_english_text(ending, lines):
    text = "The parcel came late, and the box was broken.\n" * lines + ending
    assert decode_text(text.encode("latin-1")) == text


def test_every_post_of_20_newsgroups_reads_as_western_text(shared):
    with tarfile.open(shared / "20news-bydate.tar.xz") as archive:
        posts = [archive.extractfile(member).read() for member in archive if member.isfile()]
    assert {decode(post)[1] for post in posts} == {"utf-8", "ISO-8859-1", "Windows-1252"}
