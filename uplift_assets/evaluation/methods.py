"""Each kind of study's steps."""

from importlib import import_module

from uplift_assets.results.method import Method
from uplift_assets.study import Study


def method_of(study: Study) -> Method:
    """A kind of study is a package of that name, with a `method.py`."""
    method: Method = import_module(f"uplift_assets.{study.kind}.method").METHOD
    return method
