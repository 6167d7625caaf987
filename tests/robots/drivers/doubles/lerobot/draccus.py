"""The one function of LeRobot's config parser that the driver calls."""


def decode(cls, raw_value):
    fields = dict(raw_value)
    return cls.get_known_choices()[fields.pop("type")](**fields)
