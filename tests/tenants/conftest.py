from tests.support.shared_api import api, issuer, me

__all__ = ["api", "issuer", "me"]
