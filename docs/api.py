"""Writes docs/api.md from the docstrings: `python docs/api.py`.

The source is parsed rather than imported, so the page is the same under every Python, with or without the extras.
It lists what `MODULES` export, and the types that those take and return.
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
MODULES = ["subdivlab", "subdivlab.shapes", "subdivlab.lab", "subdivlab.lab.timing"]
TITLES = {  # of the sections that the names in `subdivlab` itself fall into, by the package that defines them
    "mesh": "Meshes",
    "formats": "Files",
    "refine": "Refinement",
    "limit": "The limit surface",
    "query": "Queries",
    "fit": "Fitting",
    "autograd": "Gradients",
    "compute": "Devices",
    "lab": "Views",
    "errors": "Errors",
}
UNANNOTATED = [  # public, though no signature names them
    "subdivlab.compute.drivers.Limits",
    "subdivlab.compute.user_programs.Kernel",
]
INTERNAL = "For subdivlab's own use"  # a docstring that says this keeps its name off the page
HEAD = """\
# API reference

<!-- Written by docs/api.py from the docstrings. Change those, and run `python docs/api.py`. -->

`sl` is `subdivlab`. A name with no prefix comes with another call, and needs no import.
[Concepts](concepts.md) has the conventions that all calls share.
"""

Definition = ast.ClassDef | ast.FunctionDef


class Entry(NamedTuple):
    module: str
    node: Definition


@cache
def statements(module: str) -> list[ast.stmt]:
    """A module's top level, with what is under `if TYPE_CHECKING`. Another package's is empty."""
    stem = ROOT.joinpath(*module.split("."))
    files = [file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.exists()]
    body = ast.parse(files[0].read_text("utf-8")).body if files else []
    return [inner for node in body for inner in (node.body if isinstance(node, ast.If) else [node])]


def assigned(module: str, name: str) -> ast.expr | None:
    found = (node for node in statements(module) if isinstance(node, ast.Assign))
    return next((node.value for node in found if ast.unparse(node.targets[0]) == name), None)


def lazy(module: str) -> dict[str, str]:
    table = assigned(module, "_LAZY")
    return ast.literal_eval(table) if table else {}


def exported(module: str) -> list[str]:
    listed = assigned(module, "__all__")
    if listed is None:
        return [node.name for node in statements(module) if isinstance(node, Definition) and node.name[0] != "_"]
    return [*(ast.literal_eval(listed) if isinstance(listed, ast.List) else []), *lazy(module)]


def find(module: str, name: str) -> Entry | None:
    """The class or function that a name means in a module, if the package defines it."""
    for node in reversed(statements(module)):  # overloads come before their implementation
        if isinstance(node, Definition) and node.name == name:
            return Entry(module, node)
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if name == (alias.asname or alias.name):
                    return find(node.module, alias.name) if node.module != module else None
    return find(f"{module}.{lazy(module)[name]}", name) if name in lazy(module) else None


def mentioned(module: str, annotation: ast.expr | None) -> list[Entry]:
    names = [node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)] if annotation else []
    return [entry for name in names if (entry := find(module, name))]


def bases(entry: Entry) -> list[Entry]:
    """The package's classes that a class derives from. `Sequence[Mesh]` is not a `Mesh`."""
    nodes = [node.value if isinstance(node, ast.Subscript) else node for node in getattr(entry.node, "bases", [])]
    return [base for node in nodes for base in mentioned(entry.module, node)]


class Member(NamedTuple):
    """A method or a property, which has a `node`, or else a field or a trait."""

    module: str
    name: str
    doc: str
    node: ast.FunctionDef | None = None

    @property
    def called(self) -> bool:
        return bool(self.node) and not decorated(self.node, "property")


def decorated(function: ast.FunctionDef, suffix: str) -> bool:
    return any(ast.unparse(decorator).endswith(suffix) for decorator in function.decorator_list)


def keyword_text(value: ast.expr | None) -> str:
    """A trait's `help`, or the text given to a function that makes properties."""
    if not isinstance(value, ast.Call):
        return ""
    texts = [keyword.value for keyword in value.keywords if keyword.arg in ("help", "doc")] or value.args[1:2]
    return next((text.value for text in texts if isinstance(text, ast.Constant) and isinstance(text.value, str)), "")


def declared(module: str, body: list[ast.stmt], on_self: bool = False) -> Iterator[Member]:
    for node, following in zip_longest(body, body[1:]):
        if isinstance(node, ast.FunctionDef) and not on_self:
            if node.name == "__init__":
                yield from declared(module, node.body, on_self=True)
            elif not decorated(node, ".setter"):
                yield Member(module, node.name, ast.get_docstring(node) or "", node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            described = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            if not on_self:
                yield Member(module, name, following.value.value if described else keyword_text(node.value))
            elif described:
                yield Member(module, name.removeprefix("self."), following.value.value)


def members(entry: Entry, listed: set[Entry]) -> list[Member]:
    """A class's public members, with those of the bases that have no entry of their own.

    A panel is used through its controls, so it has none.
    """
    if not isinstance(entry.node, ast.ClassDef) or entry.node.name.endswith("Panel"):
        return []
    found = [member for base in bases(entry) if base not in listed for member in members(base, listed)]
    found += declared(entry.module, entry.node.body)
    found = sorted(found, key=lambda member: bool(member.doc))  # an override with no docstring leaves its base's
    return [
        member
        for member in {member.name: member for member in found}.values()
        if (member.name[0] != "_" or (member.name.endswith("__") and member.doc))
        and (member.doc or not member.called or not entry.module.startswith("subdivlab.lab"))
        and INTERNAL not in " ".join(member.doc.split())
    ]


def constructor(entry: Entry) -> Entry | None:
    """A class's `__init__`: its own, a base's, or the one that `dataclass` makes."""
    for node in entry.node.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            return Entry(entry.module, node)
    fields = [node for node in entry.node.body if isinstance(node, ast.AnnAssign)]
    if fields := [node for node in fields if "ClassVar" not in ast.unparse(node.annotation)]:
        texts = [ast.unparse(node.target) + (f"={ast.unparse(node.value)}" if node.value else "") for node in fields]
        source = ", ".join("*" if text == "_" else text for text in texts)
        source = source.replace("field(default_factory=dict)", "{}")
        return Entry(entry.module, ast.parse(f"def __init__({source}): ...").body[0])
    return next(filter(None, map(constructor, bases(entry))), None)


def parameters(module: str, function: ast.FunctionDef) -> str:
    """The parameter list, with no types and no `self`, and with constants spelt out."""

    def text(argument: ast.arg, default: ast.expr | None) -> str:
        if isinstance(default, ast.Name):
            default = assigned(module, default.id) or default
        value = "" if default is None else "=" + ast.unparse(default).replace("'", '"')
        return argument.arg + (value if len(value) < 40 else "=...")

    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    texts = [*map(text, positional, defaults)]
    texts += [f"*{given.vararg.arg}"] if given.vararg else ["*"] * bool(given.kwonlyargs)
    texts += [*map(text, given.kwonlyargs, given.kw_defaults), *([f"**{given.kwarg.arg}"] if given.kwarg else [])]
    return f"({', '.join(text for text in texts if text not in ('self', 'cls'))})"


def markdown(doc: str) -> str:
    """A docstring's paragraphs, with its arguments as a list and its examples as code."""

    def escaped(text: str) -> str:
        return re.sub(r"(`[^`]*`)|[*<]", lambda match: match[1] or "\\" + match[0], text)

    def paragraph(text: str) -> str:
        if text.startswith(">>>"):
            return f"```text\n{text}\n```"
        if text.startswith("Args:"):
            arguments = escaped(textwrap.dedent(text.partition("\n")[2]))
            return re.sub(r"^(\w[\w, ]*):", r"- `\1`:", arguments, flags=re.MULTILINE)
        return f"```text\n{textwrap.dedent(text)}\n```" if text.startswith("    ") else escaped(text)

    return "\n\n".join(map(paragraph, doc.split("\n\n")))


def collect() -> dict[Entry, tuple[str, str]]:
    """Each entry's section and name, in the page's order."""
    names = {}
    for module in MODULES:
        for name in exported(module):
            if entry := find(module, name):
                top = module == "subdivlab"
                title = TITLES.get(entry.module.split(".")[1], "Other") if top else module
                names.setdefault(entry, (title, f"{'sl' if top else module}.{name}"))
    public = set(names)
    queue = [*names, *(find(*name.rsplit(".", 1)) for name in UNANNOTATED)]
    for entry in queue:
        package = entry.module.split(".")[1]
        name = f"{entry.module}." * isinstance(entry.node, ast.FunctionDef) + entry.node.name
        title = names.setdefault(entry, (TITLES.get(package, "Other"), name))[0]
        if package == "lab":  # its widgets are built of many parts, of which only whole results are of use
            found = mentioned(entry.module, getattr(entry.node, "returns", None))
        elif isinstance(entry.node, ast.FunctionDef):
            found = mentioned(entry.module, entry.node.returns) + mentioned(entry.module, entry.node.args)
        else:
            methods = [member for member in members(entry, public) if member.node]
            found = [other for method in methods for other in mentioned(method.module, method.node.returns)]
        for other in found:
            if other not in names and other not in queue and isinstance(other.node, ast.ClassDef):
                if title in MODULES:
                    names[other] = title, other.node.name
                queue.append(other)
    titles = [*TITLES.values(), "Other", *MODULES]

    def order(entry: Entry) -> tuple[int, bool, bool]:
        return titles.index(names[entry][0]), entry not in public, entry.node.name != "Mesh"

    return {entry: names[entry] for entry in sorted(names, key=order)}


def page() -> str:
    names = collect()
    slugs = [name.lower().replace(".", "") for _, name in names.values()]
    repeats = [slugs[:at].count(slug) for at, slug in enumerate(slugs)]  # GitHub numbers headings that are alike
    anchors = {entry: slug + f"-{n}" * bool(n) for entry, slug, n in zip(names, slugs, repeats, strict=True)}

    def link(entry: Entry) -> str:
        return f"[`{entry.node.name}`](#{anchors[entry]})"

    def result(module: str, function: ast.FunctionDef) -> str:
        """An arrow to the type that is returned, if that is one on this page or a collection of them."""
        returns = function.returns.slice if decorated(function, "contextmanager") else function.returns
        found = [entry for entry in mentioned(module, returns) if entry in names]
        if len(found) != 1 or isinstance(returns, ast.BinOp):
            return ""
        holder = f"{ast.unparse(returns.value).lower()} of " if isinstance(returns, ast.Subscript) else ""
        return f" → {holder}{link(found[0])}"

    def bullet(member: Member) -> str:
        text = f"**`{member.name}{parameters(member.module, member.node) if member.called else ''}`**"
        text += result(member.module, member.node) if member.node else ""
        return "- " + textwrap.indent(f"{text}: {markdown(member.doc)}" if member.doc else text, "  ").lstrip()

    def section(entry: Entry) -> Iterator[str]:
        (module, node), name = entry, names[entry][1]
        yield f"### {name}"
        if isinstance(node, ast.FunctionDef):
            yield f"`{name}{parameters(module, node)}`{result(module, node)}"
        elif "." in name and (init := constructor(entry)):
            yield f"`{name}{parameters(*init)}`"
        yield markdown(ast.get_docstring(node) or "")
        parents = [link(base) for base in bases(entry) if base in names]
        parents += [f"`{base}`" for base in map(ast.unparse, getattr(node, "bases", [])) if base.endswith("Error")]
        yield f"It is a {' and a '.join(parents)}." if parents else ""
        found = members(entry, set(names))
        bare = [member for member in found if not member.doc and not member.called]
        yield f"Attributes: {', '.join(f'`{member.name}`' for member in bare)}." if bare else ""
        yield "\n".join(bullet(member) for member in found if member not in bare)

    sections = {title: list(entries) for title, entries in groupby(names, lambda entry: names[entry][0])}
    index = [f"| {title} | {', '.join(map(link, entries))} |" for title, entries in sections.items()]
    parts = [HEAD.rstrip(), "\n".join(["| Section | Names |", "|---|---|", *index])]
    for title, entries in sections.items():
        summary = (ast.get_docstring(ast.Module(statements(title), [])) or "").partition("\n\n")[0]
        parts += [f"## {title}", markdown(summary)]
        parts += [part for entry in entries for part in section(entry)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
