"""``ListControllers`` has no wheel. Its names and states travel in another service's fields."""

from types import SimpleNamespace

from rcl_interfaces.srv import ListParameters as ListControllers

ListControllers.Response.controller = property(
    lambda response: [
        SimpleNamespace(name=name, state=state)
        for name, state in zip(response.result.names, response.result.prefixes, strict=True)
    ]
)
