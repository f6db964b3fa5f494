"""Loads a file of the project as a module, once."""

import os
import sys

_loaded = {}


def find_function(file, name, on_loaded):
    module = _loaded.get(file)
    if module is None:
        module = _loaded[file] = _load(file)
        _show_logging()
        on_loaded()
    found = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if callable(found):
        return found
    own = [key for key, value in vars(module).items() if callable(value) and getattr(value, "__module__", "") == module.__name__]
    raise AttributeError(f'{os.path.basename(file)} has no function "{name}". It has: {", ".join(own) or "none"}.')


def _load(file):
    """As for a script, the file's folder comes first on the path. Within a package, relative imports work too."""
    import importlib.util

    folder, base = os.path.split(file)
    top, packages = folder, []
    while os.path.isfile(os.path.join(top, "__init__.py")) and top != os.path.dirname(top):
        top, package = os.path.split(top)
        packages.insert(0, package)
    sys.path[:0] = [each for each in dict.fromkeys([folder, top]) if each not in sys.path]

    stem = os.path.splitext(base)[0]
    if packages:
        return importlib.import_module(".".join(packages if stem == "__init__" else [*packages, stem]))
    if getattr(sys.modules.get(stem), "__file__", None) == file:
        return sys.modules[stem]
    # A file such as types.py must not replace the module of that name.
    name = f"{stem}_of_project" if stem in sys.modules else stem
    spec = importlib.util.spec_from_file_location(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _show_logging():
    """Lets `logging` print from INFO up, unless the module has set it up. It adds no handler, so `basicConfig` still works."""
    logging = sys.modules.get("logging")
    if logging and not logging.root.handlers and logging.root.level == logging.WARNING:
        logging.root.setLevel(logging.INFO)
        logging.lastResort.setLevel(logging.INFO)
        logging.lastResort.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
