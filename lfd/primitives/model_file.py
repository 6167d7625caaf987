"""The model file: a primitive as plain arrays in HDF5."""

from lfd.files import PathLike, member, read_hdf5, read_metadata, write_hdf5, write_metadata
from lfd.model.mode_file import VERSION, read_mode, write_mode
from lfd.motion import Layout
from lfd.primitives.backends import BACKENDS
from lfd.primitives.primitive import MovementPrimitive, check_skill


def save_primitive(skill: MovementPrimitive, path: PathLike) -> None:
    """Write a model file, atomically."""
    check_skill(skill, "save_primitive")
    with write_hdf5(path, "model", VERSION) as file:
        write_metadata(file, {"method": skill.method, "layout": skill.layout.to_dict()})
        for index, mode in enumerate(skill.modes):
            write_mode(file.create_group(f"modes/{index}"), mode)


def load_primitive(path: PathLike) -> MovementPrimitive:
    """Read a model file. One of a backend that is not registered opens as a plain primitive."""
    with read_hdf5(path, "model", VERSION) as file:
        header = read_metadata(file)
        layout, groups = Layout.from_dict(header["layout"]), member(file, "modes")
        version, numbers = int(file.attrs["version"]), range(max(len(groups), 1))
        modes = [read_mode(member(groups, str(number)), layout, version) for number in numbers]
        return BACKENDS.get(header["method"], MovementPrimitive)(tuple(modes))
