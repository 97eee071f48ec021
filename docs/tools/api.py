"""The reference of the Python API. It reads the source, so that it need not import torch."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from docstring_parser import DocstringStyle, parse

from docs.tools.markup import NOTICE, as_markdown

CHECKOUT = Path(__file__).resolve().parents[2]
Definition = ast.ClassDef | ast.FunctionDef
# A module without names stands for its `__all__`.
SECTIONS = {
    "Datasets": ["clipset", "clipset.pictures:draw_clip", "clipset.download.batch:download_videos"],
    "Training samples": ["clipset.samples"],
    "Cameras": [
        "clipset.cameras:invert,centres,relative_to_first,scale_world,pinhole,in_pixels",
        "clipset.cameras:project,unproject,depth_to_world",
        "clipset.images:resize_and_crop",
        "clipset.coverage:Viewpoints,coverage,is_related,pick_covering",
    ],
    "Rendered rooms": ["clipset.room:render_tour,Tour,Room"],
    "Annotating": [
        "annotate",
        "annotate.captions:load_captioner,sample_frames",
        "annotate.geometry.stereo:dense_depth",
    ],
    "Depth compression": ["fdcomp:save,load,dumps,loads,info,Info,Writer,concatenate,byte_ranges"],
    "Models": [
        "models.training.job:train",
        "models.training.options:TrainOptions",
        "models.generation.job:generate",
        "models.generation.options:GenerateOptions,FromClips,FromImage",
        "models.checkpoint:load_trained",
        "models.loading:load_published,start_from,start_from_scratch",
        "models.presets:model_settings",
        "models.any_settings:named_settings",
        "models.building:build_model",
        "models.batch:Batch,Views,Cameras",
        "models.cache3d:create_cache,Views",
        "models.cache3d.cache:Cache",
        "models.cache3d.mvsplat:load",
    ],
    "Scores": [
        "eval.table:make_table",
        "eval.video_metrics:evaluate_videos",
        "eval.camera_metrics:evaluate_cameras",
        "eval.consistency:evaluate_consistency",
        "eval.annotations:evaluate_annotations",
        "eval.rendering:evaluate_rendering",
        "eval.trajectory:evaluate_trajectory",
        "eval.compare:compare_runs",
    ],
    "Formats and model families": [
        "clipset.formats.interface:Format",
        "clipset.formats.reading:Source",
        "clipset.video.media:Media",
        "models.family:Family",
        "models.interface:FamilySettings,GenerativeModel",
    ],
}
# Their fields are a command's options, which the other page lists.
OPTIONS = {
    "ExportSettings": "export",
    "TrainOptions": "train",
    **dict.fromkeys(("Settings", "Placement"), "annotate"),
    **dict.fromkeys(("GenerateOptions", "FromClips", "FromImage"), "generate"),
}
# Members that c2v's packages share with one another, and that users have no need of.
INTERNAL = re.compile(
    r"\w+\._(?!_init__)|ClipSet\.(__init__|from_index|row_keys|reread_columns)"
    r"|Clip\.(__init__|layer_key|layer_with_axes|columns_for_batches|require_)"
)
INTRODUCTION = """\
# Python API

Bad input raises `clipset.InputError`, with a message that names the file and the cause.
A damaged depth file raises `fdcomp.FormatError`, and a failing bucket `clipset.StorageError`.
An annotation such as `Float[np.ndarray, 'T 4 4']` gives an array's type and shape, and
[Conventions](conventions.md) defines the axes and units. A `Location` is a path or a cloud URL."""


def api_page() -> str:
    parts = [NOTICE, INTRODUCTION]
    for title, entries in SECTIONS.items():
        parts.append(f"## {title}")
        for entry in entries:
            module, _, names = entry.partition(":")
            for name in names.split(",") if names else _public_names(module):
                if definition := _definition(module, name):
                    parts += [f"### {module}.{name}", *_describe(definition)]
    return "\n\n".join(filter(None, parts)) + "\n"


@cache
def _source(module: str) -> ast.Module:
    path = CHECKOUT / re.sub("^clipset", "datasets/clipset", module).replace(".", "/")
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_text(encoding="utf-8"))


def _public_names(module: str) -> list[str]:
    for node in _source(module).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return sorted(ast.literal_eval(node.value), key=lambda name: name[0].isupper())
    raise LookupError(f"{module} has no __all__")


def _definition(module: str, name: str) -> Definition | None:
    """Follows imports. It is None for a constant."""
    for node in reversed(_source(module).body):
        if isinstance(node, Definition) and node.name == name:
            return node
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return None
    for node in ast.walk(_source(module)):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return _definition(node.module, name)
    raise LookupError(f"{module} has no {name}")


def _describe(node: Definition) -> Iterator[str]:
    text = parse(ast.get_docstring(node) or "", DocstringStyle.GOOGLE)
    if isinstance(node, ast.FunctionDef):
        yield f"```python\ndef {_signature(node, width=80)}: ...\n```"
    yield as_markdown(text.description)
    yield "\n".join(f"- `{each.arg_name}`: {as_markdown(each.description)}" for each in text.params)
    if text.returns:
        yield f"Returns: {as_markdown(text.returns.description)}"
    if node.name in OPTIONS:
        command = OPTIONS[node.name]
        link = f"[`c2v {command}`](commands.md#c2v-{command})"
        names = (f"`{each.target.id}`" for each in node.body if isinstance(each, ast.AnnAssign))
        yield f"Its own fields are {', '.join(names)}. They are described under {link}."
    elif isinstance(node, ast.ClassDef):
        yield "\n".join(f"- `{code}` {as_markdown(said)}".strip() for code, said in _members(node))
    for example in text.examples:
        language = "pycon" if example.description.startswith(">>>") else "python"
        yield f"```{language}\n{example.description}\n```"


def _members(node: ast.ClassDef) -> Iterator[tuple[str, str | None]]:
    made = [each for each in node.body if getattr(each, "name", "") == "__init__"]
    for member, after in pairwise([*(made[0].body if made else ()), *node.body, None]):
        if isinstance(member, ast.AnnAssign):
            name = ast.unparse(member.target).removeprefix("self.")
            code = f"{name}: {ast.unparse(member.annotation)}"
            if member in node.body and member.value:
                code += f" = {ast.unparse(member.value)}"
            if not INTERNAL.match(f"{node.name}.{name}"):
                is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
                yield code, after.value.value if is_text else None
        elif isinstance(member, ast.FunctionDef):
            if INTERNAL.match(f"{node.name}.{member.name}"):
                continue
            decorators = " ".join(map(ast.unparse, member.decorator_list))
            said = parse(ast.get_docstring(member) or "", DocstringStyle.GOOGLE)
            if "property" in decorators:
                yield f"{member.name}: {ast.unparse(member.returns)}", said.short_description
            elif "overload" not in decorators:
                yield _signature(member).replace("__init__", node.name), said.short_description


def _signature(node: ast.FunctionDef, width: float = float("inf")) -> str:
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args)).replace("=", " = ")
    result = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    if len(node.name + arguments + result) > width:
        arguments = "\n    " + re.sub(r", (?=[*/]|\w+: )", ",\n    ", arguments) + ",\n"
    return f"{node.name}({arguments}){result}"
