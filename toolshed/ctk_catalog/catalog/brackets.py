"""The items of a tuple or a call, each with its own comments, so that they can come and go like those of a list.

libcst gives a comment to the comma before it or to the closing parenthesis. Here the rest of an item's line, and
the comment lines above it, belong to the item.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import libcst as cst

Whitespace = cst.BaseParenthesizableWhitespace


@dataclass
class Slot:
    """An item, or either parenthesis, with the space around it."""

    node: Any = None  # an Element or an Arg
    starts_line: bool = False
    space: str = ""  # before it: the indentation, if it starts a line
    above: tuple[cst.EmptyLine, ...] = ()
    line_end: cst.TrailingWhitespace = field(default_factory=cst.TrailingWhitespace)

    def start_line(self, indent: str) -> None:
        if not self.starts_line:
            self.starts_line, self.space = True, indent


class Brackets:
    def __init__(self, node: cst.Tuple | cst.Call, indent: str, step: str) -> None:
        """*indent* is that of the line where the parenthesis opens, and *step* one more level of it."""
        self._node, self._indent, self._step = node, indent, step
        nodes = node.elements if isinstance(node, cst.Tuple) else node.args
        self._opening, self._closing = Slot(), Slot()
        self.items = [Slot(item) for item in nodes]
        # The comma of ("a",) is syntax, not a style to carry on.
        is_one_tuple = isinstance(node, cst.Tuple) and len(nodes) == 1
        self.trailing_comma = bool(nodes) and isinstance(nodes[-1].comma, cst.Comma)
        slots = self._slots()
        for before, gap, after in zip(slots[:-1], _gaps(node), slots[1:], strict=True):
            if isinstance(gap, cst.ParenthesizedWhitespace):
                before.line_end, after.above = gap.first_line, tuple(gap.empty_lines)
                after.start_line(gap.last_line.value)
            else:
                after.space = cst.ensure_type(gap, cst.SimpleWhitespace).value
        if is_one_tuple or not nodes:
            self.trailing_comma = self._closing.starts_line

    @property
    def item_indent(self) -> str:
        return next(
            (item.space for item in self.items if item.starts_line), self._indent + self._step
        )

    @property
    def is_one_line(self) -> bool:
        return not any(slot.starts_line for slot in self._slots())

    def insert(self, index: int, node: cst.Element | cst.Arg) -> None:
        """The new item has a line of its own where its neighbours do."""
        before, following = self._slots()[index : index + 2]
        new = Slot(
            node, space=" ", line_end=cst.TrailingWhitespace(newline=before.line_end.newline)
        )
        separated = (
            self.items[1]
            if index == 0 and len(self.items) > 1
            else self.items[-1]
            if self.items
            else new
        )
        if following.starts_line or (following is self._closing and separated.starts_line):
            new.start_line(self.item_indent)
        elif index == 0:
            new.space = following.space
            if self.items:
                following.space = " "
                if separated.starts_line:
                    following.start_line(self.item_indent)
        self.items.insert(index, new)

    def remove(self, index: int) -> None:
        gone = self.items.pop(index)
        before, following = self._slots()[index : index + 2]
        if not following.starts_line:
            if following is not self._closing and (gone.starts_line or index == 0):
                following.starts_line, following.space, following.above = (
                    gone.starts_line,
                    gone.space,
                    gone.above,
                )
            elif gone.starts_line and before.line_end.comment:
                following.start_line(self._indent)
        elif not gone.starts_line and before is not self._opening:
            before.line_end = (
                gone.line_end
            )  # a comment on a shared line may speak for any item on it

    def hug(self) -> None:
        """All items on one line, between the lines of the parentheses."""
        self.items[0].start_line(self.item_indent)
        self._closing.start_line(self._indent)

    def explode(self) -> None:
        if not all(slot.starts_line for slot in (*self.items, self._closing)):
            indent = self.item_indent
            for item in self.items:
                item.start_line(indent)
            self._closing.start_line(self._indent)
            self.trailing_comma = True

    def collapse(self) -> None:
        """Back onto one line, unless there are comments."""
        if not any(
            slot.line_end.comment or any(line.comment for line in slot.above)
            for slot in self._slots()
        ):
            self._opening, self._closing, self.trailing_comma = Slot(), Slot(), False
            self.items = [
                Slot(item.node, space=" " if index else "") for index, item in enumerate(self.items)
            ]

    def build(self) -> cst.Tuple | cst.Call:
        slots = self._slots()
        first, *gaps = map(_gap, slots, slots[1:])
        nodes = [_with_comma(item.node, gap) for item, gap in zip(self.items, gaps, strict=True)]
        is_tuple = isinstance(self._node, cst.Tuple)
        needs_comma = self.trailing_comma or (is_tuple and len(nodes) == 1)
        if (
            nodes
            and not needs_comma
            and isinstance(nodes[-1].comma.whitespace_before, cst.SimpleWhitespace)
        ):
            nodes[-1] = nodes[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
            if not is_tuple:
                nodes[-1] = nodes[-1].with_changes(whitespace_after_arg=gaps[-1])
        if not is_tuple:
            return self._node.with_changes(whitespace_before_args=first, args=nodes)
        if nodes and isinstance(nodes[-1].comma, cst.Comma):
            nodes[-1] = _with_comma(nodes[-1], cst.SimpleWhitespace(""))
        closing = cst.RightParen(gaps[-1]) if gaps else cst.RightParen()
        parentheses = {
            "lpar": [*self._node.lpar[:-1], cst.LeftParen(first)],
            "rpar": [closing, *self._node.rpar[1:]],
        }
        return self._node.with_changes(elements=nodes, **parentheses)

    def _slots(self) -> list[Slot]:
        return [self._opening, *self.items, self._closing]


def _gaps(node: cst.Tuple | cst.Call) -> list[Whitespace]:
    """The space after the opening parenthesis, and after each item."""
    if isinstance(node, cst.Call):
        ends = (
            arg.comma.whitespace_after
            if isinstance(arg.comma, cst.Comma)
            else arg.whitespace_after_arg
            for arg in node.args
        )
        return [node.whitespace_before_args, *ends]
    opening, closing = (
        (node.lpar[-1], node.rpar[0]) if node.lpar else (cst.LeftParen(), cst.RightParen())
    )
    between = (
        cst.ensure_type(element.comma, cst.Comma).whitespace_after for element in node.elements[:-1]
    )
    return [opening.whitespace_after, *between, closing.whitespace_before][: len(node.elements) + 1]


def _gap(before: Slot, after: Slot) -> Whitespace:
    if not after.starts_line:
        return cst.SimpleWhitespace(after.space)
    return cst.ParenthesizedWhitespace(
        before.line_end, after.above, last_line=cst.SimpleWhitespace(after.space)
    )


def _with_comma(node: Any, gap: Whitespace) -> Any:
    comma = replace(
        node.comma if isinstance(node.comma, cst.Comma) else cst.Comma(), whitespace_after=gap
    )
    if isinstance(node, cst.Arg):
        return node.with_changes(comma=comma, whitespace_after_arg=cst.SimpleWhitespace(""))
    return node.with_changes(comma=comma)
