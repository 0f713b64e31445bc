"""Writes docs/api.md from the docstrings: `python docs/api.py`.

The source is parsed rather than imported, so the page is the same under every Python, with or without the extras.
It lists what `MODULES` export, and the types that those take and return.
"""

import ast
import re
import textwrap
from collections import Counter
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
MODULES = ["subdivlab", "subdivlab.model", "subdivlab.shapes", "subdivlab.lab", "subdivlab.lab.timing"]

# The names in `subdivlab` itself fall into sections by the package that defines them. Each other module is a section.
TITLES = {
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
SECTION_ORDER = [*TITLES.values(), "Other", *MODULES]

# These are public, though no signature names them.
UNANNOTATED = [
    "subdivlab.compute.drivers.Limits",
    "subdivlab.compute.user_programs.Kernel",
    "subdivlab.autograd.tessellation.TensorMesh",
]
LONG_DEFAULT = 39  # A default value of so many characters or more is shown as "...".

HEAD = """\
# API reference

<!-- Written by docs/api.py from the docstrings. Change those, and run `python docs/api.py`. -->

`sl` is `subdivlab`. A name with no prefix comes with another call, and needs no import.
[Concepts](concepts.md) has the conventions that all calls share.
"""

Definition = ast.ClassDef | ast.FunctionDef


class Entry(NamedTuple):
    """A class or a function, and the module that defines it."""

    module: str
    node: Definition

    @property
    def package(self):
        """The part of subdivlab that it belongs to, such as "mesh"."""
        return self.module.split(".")[1]

    @property
    def is_class(self):
        return isinstance(self.node, ast.ClassDef)


class Member(NamedTuple):
    """A method or a property, which has a `node`, or else a field or a trait."""

    module: str
    name: str
    doc: str
    node: ast.FunctionDef | None = None

    @property
    def is_method(self):
        return self.node is not None and not decorated(self.node, "property")


class Listing(NamedTuple):
    """Where an entry is on the page: the title of its section, and its own heading."""

    section: str
    name: str


# Looking names up in the source


@cache
def statements(module):
    """A module's top level, with what is under `if TYPE_CHECKING`. A module of another project has none."""
    stem = ROOT.joinpath(*module.split("."))
    file = stem / "__init__.py"
    if not file.exists():
        file = stem.with_suffix(".py")
    if not file.exists():
        return []

    found = []
    for node in ast.parse(file.read_text("utf-8")).body:
        if isinstance(node, ast.If):
            found.extend(node.body)
        else:
            found.append(node)
    return found


def assigned(module, name):
    """The expression that a module assigns to a name, or None."""
    for node in statements(module):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node.value
    return None


def lazy_names(module):
    """The names that a module imports on first use, each with the submodule that has it."""
    table = assigned(module, "_LAZY")
    return ast.literal_eval(table) if table else {}


def exported(module):
    """A module's public names: its `__all__` and its lazy names, or else what it defines with no underscore."""
    listed = assigned(module, "__all__")
    if listed is None:
        defined = [node.name for node in statements(module) if isinstance(node, Definition)]
        return [name for name in defined if not name.startswith("_")]
    spelt_out = ast.literal_eval(listed) if isinstance(listed, ast.List) else []
    return [*spelt_out, *lazy_names(module)]


def find(module, name):
    """The entry that a name means in a module, following imports. None if it is no class or function of ours."""
    for node in reversed(statements(module)):  # Backwards, since overloads come before their implementation.
        if isinstance(node, Definition) and node.name == name:
            return Entry(module, node)
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if name != (alias.asname or alias.name):
                    continue
                if node.module == module:  # A package imports its own submodule.
                    return None
                return find(node.module, alias.name)
    submodule = lazy_names(module).get(name)
    if submodule:
        return find(f"{module}.{submodule}", name)
    return None


def mentioned(module, annotation):
    """The entries that an annotation names, at any depth."""
    if annotation is None:
        return []
    entries = [find(module, node.id) for node in ast.walk(annotation) if isinstance(node, ast.Name)]
    return [entry for entry in entries if entry]


def decorated(function, suffix):
    """Whether the name of one of a function's decorators ends so."""
    return any(ast.unparse(decorator).endswith(suffix) for decorator in function.decorator_list)


# What a class has


def bases(entry):
    """The classes of ours that a class derives from."""
    found = []
    for base in entry.node.bases:
        is_generic = isinstance(base, ast.Subscript)  # `Sequence[Mesh]` is a `Sequence`, and not a `Mesh`.
        found += mentioned(entry.module, base.value if is_generic else base)
    return found


def members(entry, listed):
    """A class's public members, with those of the bases that are not `listed` with an entry of their own."""
    if not entry.is_class or entry.node.name.endswith("Panel"):  # A panel is used only through its controls.
        return []
    found = []
    for base in bases(entry):
        if base not in listed:
            found += members(base, listed)
    found += declared_members(entry)

    # Of the members with one name, the last wins. Those with a docstring go last, so that an override with none
    # leaves its base's.
    undocumented = [member for member in found if not member.doc]
    documented = [member for member in found if member.doc]
    by_name = {member.name: member for member in undocumented + documented}
    return [member for member in by_name.values() if is_public(member, entry)]


def is_public(member, owner):
    if member.name.startswith("_"):
        is_special_method = member.name.endswith("__")
        return is_special_method and bool(member.doc)
    if owner.package == "lab" and member.is_method:
        return bool(member.doc)
    return True


def declared_members(entry):
    """The members in a class's own body, and the attributes that its `__init__` gives a docstring."""
    body = entry.node.body
    for node, following in zip_longest(body, body[1:]):
        method = borrowed_method(entry.module, node)
        if method:
            yield Member(method.module, target_name(node), ast.get_docstring(method.node) or "", method.node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            doc = string_statement(following) or doc_argument(node.value)
            yield Member(entry.module, target_name(node), doc)
        elif isinstance(node, ast.FunctionDef):
            if node.name == "__init__":
                yield from documented_attributes(entry.module, node)
            elif not decorated(node, ".setter"):
                yield Member(entry.module, node.name, ast.get_docstring(node) or "", node)


def borrowed_method(module, statement):
    """The function that a class takes as a method with `name = other_module.function`, or None."""
    if not isinstance(statement, ast.Assign) or not isinstance(statement.value, ast.Attribute):
        return None
    package, _, _ = module.rpartition(".")
    function = find(f"{package}.{ast.unparse(statement.value.value)}", statement.value.attr)
    if function:
        function.node.args.args[0].arg = "self"
    return function


def documented_attributes(module, init):
    for node, following in zip_longest(init.body, init.body[1:]):
        doc = string_statement(following)
        if doc and isinstance(node, ast.Assign | ast.AnnAssign):
            yield Member(module, target_name(node).removeprefix("self."), doc)


def target_name(assignment):
    target = assignment.targets[0] if isinstance(assignment, ast.Assign) else assignment.target
    return ast.unparse(target)


def is_string(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def string_statement(node):
    """The text of a statement that is only a string, as an attribute's docstring is. Empty for any other."""
    if isinstance(node, ast.Expr) and is_string(node.value):
        return node.value.value
    return ""


def doc_argument(call):
    """A trait's `help`, or the `doc` or second argument of a function that makes properties. Empty if there is none."""
    if not isinstance(call, ast.Call):
        return ""
    by_keyword = [keyword.value for keyword in call.keywords if keyword.arg in ("help", "doc")]
    by_position = call.args[1:2]
    for argument in by_keyword or by_position:
        if is_string(argument):
            return argument.value
    return ""


def constructor(entry):
    """A class's `__init__`: its own, the one that `dataclass` makes, or a base's. None if it has none."""
    for node in entry.node.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            return Entry(entry.module, node)

    annotated = [node for node in entry.node.body if isinstance(node, ast.AnnAssign)]
    fields = [node for node in annotated if "ClassVar" not in ast.unparse(node.annotation)]
    if fields:
        source = f"def __init__({', '.join(map(field_as_parameter, fields))}): ..."
        return Entry(entry.module, ast.parse(source).body[0])

    for base in bases(entry):
        inherited = constructor(base)
        if inherited:
            return inherited
    return None


def field_as_parameter(field):
    name = target_name(field)
    if name == "_":  # `_: KW_ONLY` makes the fields after it keyword-only.
        return "*"
    if field.value is None:
        return name
    default = ast.unparse(field.value).replace("field(default_factory=dict)", "{}")
    return f"{name}={default}"


# Which entries the page has


def collect():
    """Each entry's `Listing`, in the page's order."""
    exports = exported_listings()
    listings = dict(exports)
    for path in UNANNOTATED:
        module, _, name = path.rpartition(".")
        entry = find(module, name)
        listings.setdefault(entry, Listing(package_section(entry), name))

    # The classes that a listed entry takes or returns are listed too, and then those that they return, and so on.
    queue = list(listings)
    while queue:
        entry = queue.pop(0)
        entry_section = listings[entry].section
        for other in related_entries(entry, exports):
            if other.is_class and other not in listings:
                section = entry_section if entry_section in MODULES else package_section(other)
                listings[other] = Listing(section, other.node.name)
                queue.append(other)

    # Within a section, the exports come first, and `Mesh` before them all.
    def order(entry):
        return SECTION_ORDER.index(listings[entry].section), entry not in exports, entry.node.name != "Mesh"

    return {entry: listings[entry] for entry in sorted(listings, key=order)}


def exported_listings():
    """The `Listing` of each class and function that `MODULES` export, under the first name that it has."""
    listings = {}
    for module in MODULES:
        for name in exported(module):
            entry = find(module, name)
            if entry is None or entry in listings:
                continue
            if module == "subdivlab":
                listings[entry] = Listing(package_section(entry), f"sl.{name}")
            else:
                listings[entry] = Listing(module, f"{module}.{name}")
    return listings


def package_section(entry):
    return TITLES.get(entry.package, "Other")


def related_entries(entry, exports):
    """What a function returns and takes, or what a class's methods and properties return."""
    # The lab's widgets are built of many parts, of which only the results of its functions are of use.
    in_lab = entry.package == "lab"
    found = []
    if not entry.is_class:
        found += mentioned(entry.module, entry.node.returns)
        if not in_lab:
            found += mentioned(entry.module, entry.node.args)
    elif not in_lab:
        for member in members(entry, exports):
            if member.node:
                found += mentioned(member.module, member.node.returns)
    return found


# Writing Markdown


def parameters(module, function):
    """The parameter list, with no types and no `self`, and with constants spelt out."""
    arguments = function.args
    positional = arguments.posonlyargs + arguments.args
    required_count = len(positional) - len(arguments.defaults)
    positional_defaults = [None] * required_count + arguments.defaults

    texts = []
    for argument, default in zip(positional, positional_defaults, strict=True):
        if argument.arg not in ("self", "cls"):
            texts.append(parameter(module, argument.arg, default))
    if arguments.vararg:
        texts.append(f"*{arguments.vararg.arg}")
    elif arguments.kwonlyargs:
        texts.append("*")
    for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        texts.append(parameter(module, argument.arg, default))
    if arguments.kwarg:
        texts.append(f"**{arguments.kwarg.arg}")
    return f"({', '.join(texts)})"


def parameter(module, name, default):
    if default is None:
        return name
    if isinstance(default, ast.Name):
        default = assigned(module, default.id) or default
    value = ast.unparse(default).replace("'", '"')
    if len(value) >= LONG_DEFAULT:
        value = "..."
    return f"{name}={value}"


def markdown(doc):
    """A docstring's paragraphs, with its arguments as a list and its examples as code."""
    return "\n\n".join(markdown_paragraph(paragraph) for paragraph in doc.split("\n\n"))


def markdown_paragraph(text):
    if text.startswith(">>>"):
        return f"```text\n{text}\n```"
    if text.startswith("    "):
        return f"```text\n{textwrap.dedent(text)}\n```"
    if text.startswith("Args:"):
        _, _, arguments = text.partition("\n")
        arguments = escaped(textwrap.dedent(arguments))
        return re.sub(r"^(\w[\w, ]*):", r"- `\1`:", arguments, flags=re.MULTILINE)  # "a, b: ..." starts a bullet.
    return escaped(text)


def escaped(text):
    """With a backslash before each * and < that is not in backticks."""

    def replacement(match):
        return match["code"] or "\\" + match["special"]

    return re.sub(r"(?P<code>`[^`]*`)|(?P<special>[*<])", replacement, text)


def links_to(listings):
    """A link to each entry's heading. GitHub gives the second heading with one name the suffix -1, and so on."""
    links = {}
    uses = Counter()
    for entry, listing in listings.items():
        slug = listing.name.lower().replace(".", "")
        anchor = slug if uses[slug] == 0 else f"{slug}-{uses[slug]}"
        uses[slug] += 1
        links[entry] = f"[`{entry.node.name}`](#{anchor})"
    return links


def result_arrow(module, function, links):
    """An arrow to the type that is returned, if that is one on this page or a collection of them."""
    returns = function.returns
    if decorated(function, "contextmanager"):
        returns = returns.slice  # It is annotated `Iterator[T]`, and `with` gives a T.
    on_page = [entry for entry in mentioned(module, returns) if entry in links]
    is_union = isinstance(returns, ast.BinOp)
    if len(on_page) != 1 or is_union:
        return ""
    link = links[on_page[0]]
    if isinstance(returns, ast.Subscript):
        collection = ast.unparse(returns.value).lower()
        if collection == "tuple" and "..." not in ast.unparse(returns.slice):  # several results, not a collection
            results = [link if mentioned(module, each) == on_page else ast.unparse(each) for each in returns.slice.elts]
            return f" → ({', '.join(results)})"
        return f" → {collection} of {link}"
    return f" → {link}"


def bullet(member, links):
    signature = member.name
    if member.is_method:
        signature += parameters(member.module, member.node)
    text = f"**`{signature}`**"
    if member.node:
        text += result_arrow(member.module, member.node, links)
    if member.doc:
        text += f": {markdown(member.doc)}"
    return "- " + textwrap.indent(text, "  ").lstrip()


def function_paragraphs(entry, name, links):
    yield f"`{name}{parameters(entry.module, entry.node)}`{result_arrow(entry.module, entry.node, links)}"
    yield markdown(ast.get_docstring(entry.node) or "")


def class_paragraphs(entry, name, links):
    is_exported = "." in name  # Users construct only the classes that they can import.
    init = constructor(entry) if is_exported else None
    if init:
        yield f"`{name}{parameters(init.module, init.node)}`"
    yield markdown(ast.get_docstring(entry.node) or "")

    parents = [links[base] for base in bases(entry) if base in links]
    base_names = [ast.unparse(base) for base in entry.node.bases]
    parents += [f"`{base_name}`" for base_name in base_names if base_name.endswith("Error")]
    if parents:
        yield f"It is a {' and a '.join(parents)}."

    # Attributes with no docstring share one line, and every other member has a bullet.
    bare_names = []
    bullets = []
    for member in members(entry, links):
        if member.doc or member.is_method:
            bullets.append(bullet(member, links))
        else:
            bare_names.append(f"`{member.name}`")
    if bare_names:
        yield f"Attributes: {', '.join(bare_names)}."
    yield "\n".join(bullets)


def index_table(sections, links):
    lines = ["| Section | Names |", "|---|---|"]
    for title, entries in sections.items():
        lines.append(f"| {title} | {', '.join(links[entry] for entry in entries)} |")
    return "\n".join(lines)


def module_summary(module):
    """The first paragraph of a module's docstring."""
    doc = ast.get_docstring(ast.Module(statements(module), [])) or ""
    first_paragraph, _, _ = doc.partition("\n\n")
    return markdown(first_paragraph)


def page():
    listings = collect()
    links = links_to(listings)
    sections = {}
    for entry, listing in listings.items():
        sections.setdefault(listing.section, []).append(entry)

    paragraphs = [HEAD.rstrip(), index_table(sections, links)]
    for title, entries in sections.items():
        paragraphs.append(f"## {title}")
        if title in MODULES:
            paragraphs.append(module_summary(title))
        for entry in entries:
            name = listings[entry].name
            paragraphs.append(f"### {name}")
            if entry.is_class:
                paragraphs += class_paragraphs(entry, name, links)
            else:
                paragraphs += function_paragraphs(entry, name, links)
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
