"""Parse a catalog's bytes. The standard library's parser does it, so only a run that edits pays for libcst."""

import ast
import codecs
import dataclasses
import difflib
import warnings
from typing import Any

from ..errors import Error
from .model import Catalog, Descriptor, keyword_path

MAX_BYTES = 16 * 2**20
_TYPES = {
    field.name: field.type if field.type in (str, bool) else tuple
    for field in dataclasses.fields(Descriptor)
    if field.compare
}
_EXPECTED = {
    str: "a string",
    bool: "True or False",
    tuple: 'a tuple of strings, like ("a",) or ("a", "b")',
}


class _Fault(Exception):
    def __init__(self, node: ast.expr | ast.stmt | ast.keyword, cause: str) -> None:
        super().__init__(f"line {node.lineno}: {cause}")


def read(data: bytes, path: str) -> Catalog:
    module = _parse(data, path)
    try:
        return _Reader(
            module, is_peer=b"NVIDIA CORPORATION" in data[:400] or _imports_peer(module)
        ).catalog(path)
    except _Fault as fault:
        raise Error(f"{path}, {fault}.") from fault
    except RecursionError as error:
        raise Error(f"{path} does not parse: it is nested too deeply.") from error


def _parse(data: bytes, path: str) -> ast.Module:
    if len(data) > MAX_BYTES:
        raise Error(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a catalog.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data:
        raise Error(f"{path} is UTF-16 or binary, which Python cannot import. Save it as UTF-8.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data)
    except SyntaxError as error:
        raise Error(f"{path}, line {error.lineno}: does not parse: {error.msg}.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise Error(f"{path} does not parse: {error}.") from error


def _imports_peer(module: ast.Module) -> bool:
    return any(
        isinstance(node, ast.ImportFrom) and "cuda.pathfinder" in (node.module or "")
        for node in module.body
    )


def _assignments(body: list[ast.stmt]) -> dict[str, ast.expr | None]:
    found: dict[str, ast.expr | None] = {}
    for statement in body:
        match statement:
            case ast.AnnAssign(ast.Name(name), value=value) | ast.Assign([ast.Name(name)], value):
                found[name] = value
            case ast.AugAssign(ast.Name("DESCRIPTOR_CATALOG")):
                raise _Fault(statement, "DESCRIPTOR_CATALOG must be one tuple, not built in steps")
    return found


def _literal(node: ast.expr, kind: type) -> Any:
    """The value of *node* if it is a literal of that kind, else None."""
    if kind is not tuple:
        return node.value if isinstance(node, ast.Constant) and type(node.value) is kind else None
    if not isinstance(node, ast.Tuple):
        return None
    values = tuple(_literal(element, str) for element in node.elts)
    return None if None in values else values


class _Reader:
    def __init__(self, module: ast.Module, is_peer: bool) -> None:
        self.is_peer = is_peer
        self.constants = _assignments(module.body)
        self.defaults = {
            node.name: _assignments(node.body)
            for node in module.body
            if isinstance(node, ast.ClassDef)
        }
        self.keywords = tuple(self.defaults.get("DescriptorSpec", _TYPES))
        self.is_nested = is_peer and "linux" in self.keywords

    def catalog(self, path: str) -> Catalog:
        entries = self.constants.get("DESCRIPTOR_CATALOG")
        if entries is None:
            raise Error(f"{path} is not a catalog: it does not assign DESCRIPTOR_CATALOG.")
        if not isinstance(entries, ast.Tuple):
            raise _Fault(entries, "DESCRIPTOR_CATALOG must be a tuple of DescriptorSpec(...) calls")
        descriptors = tuple(map(self._descriptor, entries.elts))
        return Catalog(
            descriptors,
            self._left_out(),
            self.is_peer,
            self.is_nested,
            self.keywords,
            self._defaults(),
        )

    def _defaults(self) -> Descriptor:
        platforms = "linux=LinuxLib(), windows=WindowsLib()" if self.is_nested else ""
        return self._descriptor(
            ast.parse(f"DescriptorSpec(name='', packaged_with='', {platforms})", mode="eval").body
        )

    def _left_out(self) -> dict[str, str]:
        node = self.constants.get("LEFT_OUT") or ast.Dict([], [])
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            left_out: dict[Any, Any] = {
                key and _literal(key, str): _literal(value, str) for key, value in pairs
            }
            if all(left_out) and all(left_out.values()):
                return left_out
        raise _Fault(node, 'LEFT_OUT must be a dict of literal "stem": "reason" pairs')

    def _descriptor(self, entry: ast.expr) -> Descriptor:
        if not isinstance(entry, ast.Call) or ast.unparse(entry.func) != "DescriptorSpec":
            raise _Fault(entry, "each entry must be a DescriptorSpec(...) call")
        self._check_keywords(entry)
        fields: dict[str, Any] = {}
        opaque = {}
        for field, kind in _TYPES.items():
            node, reachable = self._find(entry, keyword_path(field, self.is_nested))
            if node is not None and reachable and (value := _literal(node, kind)) is not None:
                fields[field] = value
            elif kind is str and node is None:
                raise _Fault(entry, f"this descriptor has no {field}")
            elif (
                node is not None
                and self.is_peer
                and kind is not str
                and not isinstance(node, ast.Constant)
            ):
                opaque[field] = ast.unparse(node)
            elif node is not None:
                raise _Fault(node, f"{field} must be {_EXPECTED[kind]}")
        return Descriptor(**fields, line=entry.lineno, opaque=opaque)

    def _check_keywords(self, call: ast.Call) -> None:
        seen = set()
        if call.args:
            raise _Fault(call, "give every field of a descriptor by keyword")
        for keyword in call.keywords:
            if keyword.arg not in self.keywords:
                nearest = difflib.get_close_matches(keyword.arg or "", self.keywords, 1)
                hint = f"; the nearest is {nearest[0]}" if nearest else ""
                raise _Fault(keyword, f"DescriptorSpec has no field {keyword.arg or '**'}{hint}")
            if keyword.arg in seen:
                raise _Fault(keyword, f"{keyword.arg} is given twice")
            seen.add(keyword.arg)

    def _find(self, call: ast.Call, path: tuple[str, ...]) -> tuple[ast.expr | None, bool]:
        """The value at a path of keywords, or its default; else the expression in the way, marked unreachable."""
        class_name = call.func.id if isinstance(call.func, ast.Name) else ""
        given = next((keyword.value for keyword in call.keywords if keyword.arg == path[0]), None)
        node = given or self.defaults.get(class_name, {}).get(path[0])
        if len(path) == 1:
            return node, True
        if (
            isinstance(given, ast.Call)
            and ast.unparse(given.func) in self.defaults
            and not given.args
        ):
            return self._find(given, path[1:])
        return node, False
