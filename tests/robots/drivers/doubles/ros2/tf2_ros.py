"""``tf2_ros`` has no wheel. This has its signatures, and the transforms that a test puts in."""

TRANSFORMS = {}


class TransformException(Exception):
    pass


class Buffer:
    def lookup_transform(self, target_frame, source_frame, time, timeout=None):
        if (target_frame, source_frame) not in TRANSFORMS:
            raise TransformException(source_frame)
        return TRANSFORMS[target_frame, source_frame]


class TransformListener:
    def __init__(self, buffer, node, *, spin_thread=False):
        pass
