"""A state from which one sweep takes every path that it has."""

from tests.support import proxy as faults
from tests.support.logs import new_owner


def set_the_scene(rig, owners=None):
    """Returns the owners, whom a later scene can use again."""
    owners = owners or [new_owner() for _ in range(6)]
    forgotten, expired, misreported, final, confirmed, unsent = owners
    rig.submit(forgotten)
    signature = rig.proxy.heard("sendTransaction")[-1].signature
    rig.proxy.inject(faults.forgetting({signature}), "getSignatureStatuses")
    if rig.stack.is_shared:  # it has one commit in flight at most, and the next waits for that
        rig.expire()
        rig.write(forgotten)
        rig.write()
        rig.wait()
        return owners
    rig.submit(expired, faults.dropped)
    rig.submit(misreported, faults.misreported)
    rig.expire()
    rig.submit(final)
    rig.finalize()
    rig.submit(confirmed)
    rig.confirm()
    rig.submit(unsent, faults.dropped)
    rig.write(confirmed)
    rig.write()
    rig.wait()
    return owners
