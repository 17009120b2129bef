"""Rewrite a catalog's source so that it reads as another Catalog, and keep every other byte."""

import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import libcst as cst

from ..errors import Error
from ..text import python_string
from .brackets import Brackets
from .model import MERGED_FIELDS, Catalog, Descriptor, keyword_path

_WIDTH = 120
_LINE_END = re.compile(r"\r\n|\r|\n")
_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def edit(source: bytes, old: Catalog, new: Catalog, path: str) -> bytes:
    """*new* may have more descriptors than *old*, and more or fewer elements in the merged fields. Nothing moves."""
    try:
        module = cst.parse_module(source)
        code = source.decode(module.encoding)
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, ValueError) as error:
        raise Error(f"{path} cannot be edited: {str(error).partition(chr(10))[0]}") from error
    if code.endswith("\r"):  # libcst does not see a last line end of this kind
        module = module.with_changes(has_trailing_newline=True)
    if module.code != code:
        raise Error(
            f"{path} has spacing that an edit would not keep.", "Run `ruff format` on it first."
        )
    index, position = _find_assignment(module)
    line: Any = module.body[index]
    assignment = line.body[position]
    editor = _Editor(module, code, old)
    before = module.code_for_node(assignment.with_changes(value=cst.Name("_")))[:-1]
    entries = editor.wrapped(editor.entries(assignment.value, new), "", before, "")
    line = line.with_changes(
        body=_with(line.body, position, assignment.with_changes(value=entries))
    )
    return module.with_changes(body=_with(module.body, index, line)).bytes


def _find_assignment(module: cst.Module) -> tuple[int, int]:
    """The last one, as Python and the reader take it."""
    return max(
        (index, position)
        for index, line in enumerate(module.body)
        if isinstance(line, cst.SimpleStatementLine)
        for position, statement in enumerate(line.body)
        if isinstance(statement, cst.Assign | cst.AnnAssign)
        for holder in (statement.targets if isinstance(statement, cst.Assign) else [statement])
        if isinstance(holder.target, cst.Name) and holder.target.value == "DESCRIPTOR_CATALOG"
    )


def _with(nodes: Sequence[Any], index: int, node: Any) -> list[Any]:
    return [*nodes[:index], node, *nodes[index + 1 :]]


def _keyword(argument: cst.Arg) -> str:
    return argument.keyword.value if argument.keyword else ""


class _Editor:
    def __init__(self, module: cst.Module, code: str, old: Catalog) -> None:
        self._module, self._old, self._step = module, old, module.default_indent
        self._old_lines = set(_LINE_END.split(code))
        self._edited: set[cst.CSTNode] = set()  # the only nodes that may be wrapped
        self._quote = '"'

    def entries(self, node: cst.Tuple, new: Catalog) -> cst.Tuple | cst.Call:
        entries = Brackets(node, "", self._step)
        for index, descriptor in enumerate(new.descriptors):
            old = self._old.by_name.get(descriptor.name)
            if old is None:
                self._follow_quotes(entries.items[index - 1].node.value if entries.items else node)
                entries.insert(index, cst.Element(self._new_call(descriptor, entries.item_indent)))
                entries.explode()
            elif old != descriptor:
                item = entries.items[index]
                call = item.node.value
                for field in MERGED_FIELDS:
                    if old.values(field) != descriptor.values(field):
                        path = keyword_path(field, self._old.is_nested)
                        call = self._set(
                            call,
                            path,
                            old.values(field),
                            descriptor.values(field),
                            entries.item_indent,
                        )
                item.node = item.node.with_changes(value=call)
        return self._built(entries)

    def wrapped(self, node: Any, indent: str, before: str, after: str) -> Any:
        """Open the parentheses that `ruff format` would, outermost first, while an edited line is too long."""
        if node not in self._edited or self._fits(node, indent + before, after):
            return node
        brackets = Brackets(node, indent, self._step)
        if isinstance(node, cst.Call) and brackets.is_one_line and not brackets.trailing_comma:
            brackets.hug()
            if self._fits(hugged := brackets.build(), "", ""):
                return hugged
        brackets.explode()
        for item in brackets.items:
            keyword = f"{_keyword(item.node)}=" if isinstance(node, cst.Call) else ""
            rest = "," + self._module.code_for_node(item.line_end).rstrip("\r\n")
            item.node = item.node.with_changes(
                value=self.wrapped(item.node.value, item.space, keyword, rest)
            )
        return brackets.build()

    def _fits(self, node: cst.CSTNode, before: str, after: str) -> bool:
        lines = _LINE_END.split(before + self._module.code_for_node(node) + after)
        return all(len(line.expandtabs(4)) <= _WIDTH or line in self._old_lines for line in lines)

    def _set(
        self,
        call: cst.Call,
        path: Sequence[str],
        old: Sequence[str],
        new: Sequence[str],
        indent: str,
    ) -> Any:
        """Give the tuple at a path of keywords its new elements."""
        self._follow_quotes(call)
        arguments = Brackets(call, indent, self._step)
        keywords = [_keyword(item.node) for item in arguments.items]
        if path[0] not in keywords:
            arguments.insert(
                self._place_for(path[0], keywords), self._argument(path[0], tuple(new))
            )
            return self._built(arguments)
        item = arguments.items[keywords.index(path[0])]
        if not arguments.is_one_line:
            indent = arguments.item_indent
        if len(path) > 1:
            value = self._set(item.node.value, path[1:], old, new, indent)
        else:
            value = self._elements(item.node.value, old, new, indent)
        item.node = item.node.with_changes(value=value)
        return self._built(arguments)

    def _elements(
        self, node: cst.Tuple, old: Sequence[str], new: Sequence[str], indent: str
    ) -> Any:
        self._follow_quotes(node)
        elements = Brackets(node, indent, self._step)
        had, wanted = set(old), set(new)
        for index in reversed(range(len(old))):
            if old[index] not in wanted:
                elements.remove(index)
        for index, value in enumerate(new):
            if value not in had:
                elements.insert(index, cst.Element(self._literal(value)))
        if len(new) < min(2, len(old)):
            elements.collapse()
        return self._built(elements)

    def _place_for(self, keyword: str, present: list[str]) -> int:
        """After the last keyword that the class declares before it."""
        declared = (
            self._old.keywords
            if keyword in self._old.keywords
            else ("sonames", "dlls", "site_packages")
        )
        earlier = declared[: declared.index(keyword)] if keyword in declared else present
        return max((index for index, name in enumerate(present, 1) if name in earlier), default=0)

    def _new_call(self, descriptor: Descriptor, indent: str) -> cst.BaseExpression:
        values = {
            field.name: getattr(descriptor, field.name)
            for field in fields(descriptor)
            if field.compare
        }
        given = [
            self._argument(name, value)
            for name, value in values.items()
            if value != getattr(self._old.defaults, name)
        ]
        arguments = Brackets(cst.Call(cst.Name("DescriptorSpec")), indent, self._step)
        for index, argument in enumerate(given):
            arguments.insert(index, argument)
        arguments.explode()
        return self._built(arguments)

    def _argument(self, keyword: str, value: str | tuple[str, ...]) -> cst.Arg:
        return cst.Arg(self._literal(value), cst.Name(keyword), _TIGHT_EQUAL)

    def _literal(self, value: str | tuple[str, ...]) -> Any:
        if isinstance(value, str):
            return cst.SimpleString(python_string(value, self._quote))
        return self._elements(cst.Tuple([]), (), value, "")

    def _follow_quotes(self, node: Any) -> None:
        items = node.elements if isinstance(node, cst.Tuple) else node.args
        strings = (item.value for item in items if isinstance(item.value, cst.SimpleString))
        self._quote = next((string.quote[0] for string in strings), self._quote)

    def _built(self, brackets: Brackets) -> cst.Tuple | cst.Call:
        node = brackets.build()
        self._edited.add(node)
        return node
