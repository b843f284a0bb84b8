from moorlog.crypto.keys import RootSecret


def test_a_run_of_digests_is_each_numbers_digest():
    secret = RootSecret(bytes(32))
    for number, digest in zip(range(300), secret.digests("salt", b"file"), strict=False):
        assert digest == secret.digest("salt", b"file" + number.to_bytes(8))
