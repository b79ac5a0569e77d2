"""One pair of scans: `register` and `apply`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Unpack, overload

import numpy as np

from ninefold import _core
from ninefold._images import from_core, take
from ninefold._libraries import units_of
from ninefold._masks import mask_for, take_mask
from ninefold._messages import errors_in_python, warn
from ninefold._options import (
    ApplyOptions,
    Options,
    apply_words,
    checked_progress,
    engine_near,
    to_flag,
    words_for,
)
from ninefold._realignment import FrameTransforms, Realignment
from ninefold._result import Result, Scans
from ninefold._transform import TransformLike, is_warped, to_transform
from ninefold._types import (
    AntsImage,
    FilePath,
    Image,
    ItkImage,
    Mask,
    NibabelImage,
    Pair,
    Progress,
    TensorImage,
    Volume,
)
from ninefold._warp import Chain, Warp, _mapping_of

if TYPE_CHECKING:
    from nibabel import Nifti1Image

Kind = TypeVar("Kind", bound=ItkImage | AntsImage | TensorImage)
FramesChain: TypeAlias = (
    Chain | Realignment | Sequence[TransformLike | Warp | Realignment | FrameTransforms]
)


def _to_link(transform: TransformLike, subject: str) -> "_core._FoundMatrix | str":
    """A file is left to be read with the call's images, which its format may depend on."""
    if isinstance(transform, str | os.PathLike):
        return os.fspath(transform)
    return to_transform(transform, subject)._found()


def _to_chain_link(transform: Any, subject: str) -> "_core._FoundWarp | _core._FoundMatrix | str":
    if isinstance(transform, Warp) or is_warped(transform):
        linear = None if isinstance(transform, Warp) else transform.transform._found()
        return _mapping_of(transform, subject), linear
    return _to_link(transform, subject)


def _to_frames_link(
    transform: Any,
) -> "list[list[list[float]]] | _core._FoundWarp | _core._FoundMatrix | str":
    each = transform.transforms if isinstance(transform, Realignment) else transform
    if isinstance(each, FrameTransforms):
        return [frame.lps.tolist() for frame in each]
    return _to_chain_link(transform, "transform")


def _links_of(transform: FramesChain) -> Sequence[Any]:
    def is_row(item: Any) -> bool:
        is_flat = isinstance(item, list | tuple) and all(map(np.isscalar, item))
        return is_flat or getattr(item, "ndim", None) == 1

    if isinstance(transform, FrameTransforms):
        return [transform]
    # A list is a chain, unless it holds the rows of one matrix. A rival is a named tuple.
    if isinstance(transform, list) or type(transform) is tuple:
        return [transform] if any(map(is_row, transform)) else transform
    return [] if transform is None else [transform]


def _inversions(inverse: Any, count: int) -> tuple[list[bool], bool]:
    """Whether each link is inverted, and whether the whole chain is."""
    if np.ndim(inverse) == 0:
        return [False] * count, to_flag(inverse, "inverse")
    if len(inverse) != count:
        raise _core.InputError(f"inverse has {len(inverse)} flags for {count} transforms")
    return [to_flag(flag, "each of inverse") for flag in inverse], False


def register(
    fixed: Image,
    moving: Image,
    *,
    fixed_mask: Mask | None = None,
    moving_mask: Mask | None = None,
    region: Mask | None = None,
    init: TransformLike | None = None,
    output: FilePath | None = None,
    landscape: bool = False,
    progress: Progress | None = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Finds the transform that aligns `moving` with `fixed`.

    An image is a path, an image of nibabel, SimpleITK, ITK, ANTsPy, MONAI or TorchIO, or (array,
    affine). A mask or region may also be a bare array. `output` is a folder for the command line's
    files. `landscape` keeps the search's scores for `save_report`. `progress(stage, fraction)`
    may raise to stop the run.
    """
    words, progress = words_for(options, "register"), checked_progress(progress)
    start = None if init is None else _to_link(init, "init")
    if isinstance(start, str):
        words.append(f"--init={start}")
        start = None
    with errors_in_python():
        units = units_of((fixed, moving, fixed_mask, moving_mask, region))
        scans = take(fixed, "fixed", units), take(moving, "moving", units)
        contents = [scan.whole() for scan in scans]
        engine = engine_near(contents, device, threads)
        masks = [
            mask_for(scan, mask, engine, words, units)
            for scan, mask in zip(scans, (fixed_mask, moving_mask))
        ]
        masks.append(take_mask(scans[0], region, "region", engine, words, units))
        found = _core.register(
            engine,
            contents[0],
            contents[1],
            masks[0].whole() if masks[0] else None,
            masks[1].whole() if masks[1] else None,
            masks[2].whole() if masks[2] else None,
            words,
            start,
            to_flag(landscape, "landscape"),
            None if output is None else os.fspath(output),
            progress,
        )
    result = Result(json.loads(found.json()), Scans(found, engine, scans[1].rebuild, units))
    warn(result.warnings, [*reversed(scans), *filter(None, masks)])
    return result


@overload
def apply(
    image: Image,
    reference: Image | None = None,
    transform: FramesChain = None,
    *,
    output: FilePath,
    **options: Unpack[ApplyOptions],
) -> Path: ...
@overload
def apply(
    image: FilePath | Pair,
    reference: Image | None = None,
    transform: FramesChain = None,
    *,
    output: None = None,
    **options: Unpack[ApplyOptions],
) -> Volume: ...
@overload
def apply(
    image: NibabelImage,
    reference: Image | None = None,
    transform: FramesChain = None,
    *,
    output: None = None,
    **options: Unpack[ApplyOptions],
) -> "Nifti1Image": ...
@overload
def apply(
    image: Kind,
    reference: Image | None = None,
    transform: FramesChain = None,
    *,
    output: None = None,
    **options: Unpack[ApplyOptions],
) -> Kind: ...
def apply(
    image: Image,
    reference: Image | None = None,
    transform: FramesChain = None,
    *,
    output: FilePath | None = None,
    **options: Unpack[ApplyOptions],
) -> Any:
    """Resamples `image` onto the grid of `reference`; with no transform, by the headers alone.

    With `output` it writes that file and returns its path. Otherwise it returns an image of the
    kind it was given, or a Volume for a path. A list of transforms is a chain, with the one nearest
    the reference first. `inverse` inverts the whole of it, or is a list with a flag for each link.
    An `output` in .dcm is a structure set or a dose, on the DICOM series `reference`.
    What `realign` returns is one link, which moves each frame by its own transform. Alone, it
    needs no reference.
    The other keywords are those of `ninefold apply`, as `ApplyOptions` lists them.
    """
    words, links = apply_words(options), _links_of(transform)
    each_inverse, inverse = _inversions(options.get("inverse", False), len(links))
    units = units_of((image, reference))
    units += [unit for link in links if isinstance(link, Result) for unit in link._units]
    with errors_in_python():
        moved = take(image, "image", units)
        target = None if reference is None else take(reference, "reference", units)
        content = moved.whole()
        resampled, notes = _core.apply(
            engine_near([content], options.get("device", "auto"), options.get("threads")),
            content,
            target.grid() if target else None,
            [(_to_frames_link(link), flag) for link, flag in zip(links, each_inverse)],
            inverse,
            words,
            None if output is None else os.fspath(output),
        )
    warn(notes, [moved, *filter(None, [target])])
    if resampled is None:
        return Path(os.fspath(output or "").removeprefix("dicom:"))
    return from_core(resampled, moved.rebuild)
