"""A release's public interface as plain data, and what a later version has broken of it."""

import importlib
import inspect
import pkgutil
import types

import tensorgraph as tg

# The modules of docs/api.md, whose names are all public.
LISTED = """
    tensorgraph context dtype common common.initializer nn ops numpy dataset dataset.config dataset.transforms
    dataset.vision train amp communication debug runtime
""".split()

# The files that MindSpore has too. A program may import from one what is defined or exported there.
FILES = """
    _c_expression _checkparam common.api common.dtype common.parameter common.seed common.tensor
    communication.management dataset.transforms.c_transforms dataset.transforms.transforms dataset.vision.c_transforms
    dataset.vision.transforms dataset.vision.utils nn.cell nn.dynamic_lr nn.grad nn.layer nn.layer.activation
    nn.layer.basic nn.layer.container nn.layer.conv nn.layer.embedding nn.layer.normalization nn.layer.padding
    nn.layer.pooling nn.layer.rnn_cells nn.layer.rnns nn.layer.transformer nn.learning_rate_schedule nn.loss
    nn.loss.loss nn.metrics nn.optim nn.optim.adam nn.optim.momentum nn.optim.optimizer nn.optim.sgd nn.wrap
    nn.wrap.cell_wrapper nn.wrap.grad_reducer nn.wrap.loss_scale ops.composite ops.composite.base ops.function
    ops.function.array_func ops.function.math_func ops.function.nn_func ops.function.other_func
    ops.function.random_func ops.functional ops.operations ops.operations._grad_ops ops.operations._inner_ops
    ops.operations.array_ops ops.operations.comm_ops ops.operations.custom_ops ops.operations.image_ops
    ops.operations.linalg_ops ops.operations.math_ops ops.operations.nn_ops ops.operations.other_ops
    ops.operations.random_ops ops.primitive train.amp train.callback train.callback._callback
    train.callback._checkpoint train.loss_scale_manager train.metrics train.model train.serialization
""".split()

SOME_DEFAULT = "..."  # For a default that has no lasting text, such as a function.
MISSING = object()


def module_at(path):
    return tg if path == "tensorgraph" else importlib.import_module(f"tensorgraph.{path}")


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("tensorgraph")


def exports(path):
    module = module_at(path)
    names = {*getattr(module, "__all__", ()), *(name for name in vars(module) if not name.startswith("_"))}
    found = {name: getattr(module, name) for name in sorted(names)}
    found = {name: value for name, value in found.items() if not isinstance(value, types.ModuleType)}
    if path in LISTED:
        return {name: value for name, value in found.items() if name in getattr(module, "__all__", found)}
    own = [name for name, value in found.items() if getattr(value, "__module__", None) == module.__name__]
    if own and not module.__file__.endswith("__init__.py"):  # Its other names are imports that serve its own code.
        return {name: found[name] for name in sorted({*own, *getattr(module, "__all__", ())})}
    return {name: value for name, value in found.items() if is_ours(value)}


def default_text(value):
    if isinstance(value, tuple | list):
        return repr(value) if SOME_DEFAULT not in map(default_text, value) else SOME_DEFAULT
    return repr(value) if value is None or isinstance(value, int | float | str | tg.Type) else SOME_DEFAULT


def parameters_of(function, is_method=False):
    """Return texts such as "x", "axis=-1", "*args" and "**options". Keyword-only ones start with a colon."""
    if inspect.isclass(function):
        return parameters_of(function.__init__, is_method=True) if is_ours(function.__init__) else None
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    marks = {"POSITIONAL_ONLY": "/", "VAR_POSITIONAL": "*", "KEYWORD_ONLY": ":", "VAR_KEYWORD": "**"}
    texts = [
        marks.get(each.kind.name, "")
        + each.name
        + ("" if each.default is each.empty else f"={default_text(each.default)}")
        for each in parameters
    ]
    return texts[1:] if is_method and texts and texts[0][0] != "*" else texts


def member_parameters(kind, name):
    member = getattr(kind, name)
    is_method = inspect.isfunction(member) and not isinstance(inspect.getattr_static(kind, name), staticmethod)
    return parameters_of(member, is_method) if inspect.isroutine(member) else None


def describe_class(kind, paths):
    bases = [base for base in kind.__mro__[1:] if id(base) in paths]
    members = {}
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        is_protocol = name.endswith("__") and inspect.isfunction(member) and is_ours(member)
        is_protocol &= not any(word in name for word in ("init", "new", "attr", "reduce", "state", "dir"))
        is_inherited = any(inspect.getattr_static(base, name, MISSING) is member for base in bases)
        if (is_protocol or not name.startswith("_")) and not is_inherited and hasattr(kind, name):
            members[name] = member_parameters(kind, name)
    return {"bases": [paths[id(base)] for base in bases[:1]], "members": members}


def describe(virtual_modules):
    """Return the interface of the tensorgraph that is imported. Each object is described once, at its first path."""
    modules = {path: exports(path) for path in (*LISTED, *FILES)}
    found = [(f"{path}:{name}", value) for path, names in modules.items() for name, value in names.items()]
    paths = {id(value): path for path, value in reversed(found) if callable(value)}
    objects = {}
    for path, value in found:
        if not callable(value):
            objects[path] = {"value": default_text(value)}
        elif paths[id(value)] == path:
            objects[path] = {"parameters": parameters_of(value)}
            if is_ours(value) and "<locals>" not in getattr(value, "__qualname__", "<locals>"):
                objects[path]["pickled as"] = f"{value.__module__}:{value.__qualname__}"
            if inspect.isclass(value) and is_ours(value):
                objects[path] |= describe_class(value, paths)
    # Most names of a file are the objects that a listed module has under the same name.
    aliases = {}
    for path, value in found:
        if path not in objects:
            (module, name), (home, first_name) = path.split(":"), paths[id(value)].split(":")
            names = aliases.setdefault(module, {}).setdefault(home, [])
            names.append(name if name == first_name else f"{name}={first_name}")
    aliases = {module: {home: " ".join(names) for home, names in homes.items()} for module, homes in aliases.items()}
    return {"objects": objects, "aliases": aliases, "virtual modules": virtual_modules}


def broken_calls(old, new):
    """Yield the ways in which a call that suited the old parameters may not suit the new ones."""
    if old is None:
        return
    if new is None:
        yield "it can no longer be called"
        return

    def parsed(texts):
        rows = [(text[: len(text) - len(text.lstrip("/*:"))], *text.lstrip("/*:").partition("=")) for text in texts]
        places = [name for mark, name, _, _ in rows if mark in ("", "/")]
        return places, {name: (mark, default) for mark, name, _, default in rows}, {row[0] for row in rows}

    (old_places, before, old_marks), (places, after, marks) = parsed(old), parsed(new)
    renamed = {name: other for name, other in zip(old_places, places, strict=False) if before[name][0] == "/"}
    for name, (mark, default) in before.items():
        now = after.get(renamed.get(name, name))
        if mark == "*" and "*" not in marks and len(places) <= len(old_places):
            yield f"*{name} is gone"
        elif mark == "**" and "**" not in marks:
            yield f"**{name} is gone"
        elif mark in ("*", "**"):
            continue
        elif now is None or (mark != "/" and now[0] not in ("", ":")):
            yield f"{name} is gone"
        elif mark == "" and (name not in places or places.index(name) != old_places.index(name)):
            yield f"{name} has moved"
        elif default and (not now[1] or default not in (SOME_DEFAULT, now[1])):
            yield f"the default of {name} is no longer {default}"
    for name, (mark, default) in after.items():
        is_known = name in before or name in renamed.values() or (mark in ("", "/") and "*" in old_marks)
        if not (is_known or default or mark in ("*", "**")):
            yield f"{name} is new, and has no default"


def look_up(path):
    module, name = path.split(":")
    try:
        return getattr(module_at(module), name)
    except (ImportError, AttributeError):
        return MISSING


def broken_object(value, record):
    if value is MISSING:
        yield "it is gone"
        return
    if record.get("value", SOME_DEFAULT) not in (SOME_DEFAULT, default_text(value)):
        yield f"it is no longer {record['value']}"
    yield from broken_calls(record.get("parameters"), parameters_of(value))
    for base in record.get("bases", ()):
        if look_up(base) not in getattr(value, "__mro__", ()):
            yield f"it is no subclass of {base}"
    for name, parameters in record.get("members", {}).items():
        faults = broken_calls(parameters, member_parameters(value, name)) if hasattr(value, name) else ["it is gone"]
        yield from (f"{name}: {fault}" for fault in faults)


def broken_pickles(value, record):
    """A pickled Cell names the classes and functions that it holds by the files that defined them."""
    if name := record.get("pickled as"):
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            found = MISSING
        if found is MISSING or found != value:
            yield f"pickles name it {name}, which no longer leads to it"


def breaks(interface):
    """Return a line for each thing that the imported tensorgraph has broken."""
    objects, lines = interface["objects"], []
    for path, record in objects.items():
        value = look_up(path)
        lines += [f"{path}: {fault}" for fault in (*broken_object(value, record), *broken_pickles(value, record))]
    exported = [*objects]
    for module, homes in interface["aliases"].items():
        for home, aliases in homes.items():
            for alias in aliases.split():
                exported.append(path := f"{module}:{alias.partition('=')[0]}")
                record = objects[f"{home}:{alias.rpartition('=')[2]}"]
                lines += [f"{path}: {fault}" for fault in broken_object(look_up(path), record)]
    for home, modules in interface["virtual modules"].items():
        for name in [path.partition(":")[2] for path in exported if path.startswith(f"{home}:")]:
            lines += [f"{module}:{name}: it is gone" for module in modules if look_up(f"{module}:{name}") is MISSING]
    return lines
