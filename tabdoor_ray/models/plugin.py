"""Taking in a user's own model: from `file.py:function`, or as an object."""

import sys
from collections.abc import Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import cloudpickle

from tabdoor_ray.errors import UserError, cause
from tabdoor_ray.models.estimator import Estimator
from tabdoor_ray.models.model import Model
from tabdoor_ray.seeds import digest


def plugin_model(given: Any, settings: Mapping[str, Any]) -> Model:
    """Wrap a scikit-learn estimator, or the one that a `file.py:function` returns."""
    if not isinstance(given, str):
        name = type(given).__name__
        return Estimator.wrap(given, name, digest(repr(given)), settings)
    file, _, function = given.rpartition(":")
    path = Path(file)
    if not path.is_file():
        raise UserError(f"A plug-in is named as file.py:function, and {given!r} names no file.")
    try:
        spec = spec_from_file_location(f"tabdoor_plugin_{path.stem}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        cloudpickle.register_pickle_by_value(module)
        estimator = getattr(module, function)()
    except Exception as error:
        raise UserError(f"The plug-in {given!r} failed: {cause(error)}") from error
    source = digest(path.read_text(), function)
    return Estimator.wrap(estimator, f"{path.name}:{function}", source, settings)
