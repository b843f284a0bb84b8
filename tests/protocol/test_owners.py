import pytest

from moorlog.errors import InputError
from moorlog.protocol.owners import owner_of_name

NAMESPACE = bytes.fromhex("9359f3bb2efa7aabd0264fb67fb1d99f91871778e9b887179d6b2debaa251ec6")
OWNERS = {
    "acme:u_1842": "4fNydN9J6R1dqKmPfsG33rQMjJ53kFf6VvG6RwKiufiV",
    "Acme:u_1842": "3QhJogvkVvhXaw4fLUHctXSLPxoTy8pyp6cAtwaKhXRh",
    "a b/c%d": "3HDejRpQk9kBJRMXPUcVzUGAGAdbFfHZXyoD953mBaec",
    "用户🙂": "En1kAWhMejnRCihurGDuBDL3BztYzEfCwSUNR32Wrndg",
}


def test_the_worked_examples():
    assert {name: str(owner_of_name(NAMESPACE, name)) for name in OWNERS} == OWNERS


@pytest.mark.parametrize("name", ["", "é" * 128 + "a", "\ud800", 42, b"bytes"])
def test_a_name_is_1_to_256_bytes_of_text(name):
    assert owner_of_name(NAMESPACE, "é" * 128)
    with pytest.raises(InputError, match="1 to 256 bytes"):
        owner_of_name(NAMESPACE, name)
