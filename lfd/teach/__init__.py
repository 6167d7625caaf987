"""The browser page: ``session`` holds the state and the logic, ``page`` joins it to widgets."""

from lfd.errors import needs_extra

with needs_extra("teach", "Teaching in the browser"):
    import mujoco  # noqa: F401 (first, so that the advice is this extra, which includes `sim`)

    from lfd.teach.page import Page
    from lfd.teach.session import Session
    from lfd.teach.storage import Opened

__all__ = ["Opened", "Page", "Session"]
