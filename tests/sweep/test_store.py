import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsmdist.errors import InputError
from rsmdist.store.store import MissingError, Store

RECORD = {"weights": np.arange(12, dtype=np.float32).reshape(3, 4).T, "losses": [1.5], "name": "é"}


@given(st.sampled_from(["json", "safetensors"]), st.floats(0, 0.999), st.booleans())
def test_any_damage_is_detected(tmp_path_factory, suffix, where, truncate):
    store = Store(str(folder := tmp_path_factory.mktemp("store")))
    store.write("kind/key", RECORD)
    np.testing.assert_equal(store.read("kind/key"), RECORD)
    (path,) = folder.rglob(f"*.{suffix}")
    data, at = path.read_bytes(), int(where * path.stat().st_size)
    path.write_bytes(data[:at] if truncate else data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    with pytest.raises(MissingError):
        store.read("kind/key")
    assert not store.has("kind/key")


def test_a_newer_format_is_refused(tmp_path):
    Store(str(tmp_path)).write("format", {"format": 99})
    with pytest.raises(InputError, match="newer rsmdist"):
        Store(str(tmp_path)).open(create=True)


def test_children_are_only_names_of_the_stores_shapes(tmp_path):
    (store := Store(str(tmp_path))).write("run/key/5-partial", RECORD)
    (tmp_path / "run" / "key" / "notes.json").write_text("{}")
    assert store.children("run/key") == ["run/key/5-partial"]
